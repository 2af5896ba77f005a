package opencode

import (
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

// v1 is OpenCode 1.x: one process that also serves HTTP, and stops cleanly when
// its stdin closes.
type v1 struct {
	server v1Server
}

// prepare names the port, because V1 never prints the one it picks, and two
// processes would collide on a port fixed in the user's config.
func (g *v1) prepare(command *proctree.Command) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("finding a free port for OpenCode: %w", err)
	}
	defer free.Close()
	g.server = v1Server{address: free.Addr().String(), password: rand.Text()}

	host, port, _ := net.SplitHostPort(g.server.address)
	command.Args = append(command.Args, "--hostname", host, "--port", port)
	command.Env = environ.Env(command.Env).Without("OPENCODE_SERVER_USERNAME").With("OPENCODE_SERVER_PASSWORD", g.server.password)
	// Its question tool would wait for ever: the question never leaves the CLI.
	command.Env = environ.Env(command.Env).Without("OPENCODE_ENABLE_QUESTION_TOOL")
	return nil
}

func (g *v1) stages(p *Process) []acp.Stage {
	sessions := newRoster()
	return []acp.Stage{
		sessions,
		v1Config{p, g.server, sessions},
		v1Commands{sessions},
		newV1Subagents(p, &g.server, sessions),
	}
}

func (*v1) longestMessage() int { return maxQueued }

func (*v1) takeInSkills() bool { return false }

func (*v1) opensDatabase(tables []string) bool {
	return len(tables) == 0 || slices.Contains(tables, "session")
}

func (*v1) foreignDatabase(lastWords string) bool {
	return strings.Contains(lastWords, "has no session table")
}
