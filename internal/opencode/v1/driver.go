package v1

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"net/url"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

type driver struct {
	launcher  *opencode.Launcher
	server    live.Server
	stateHome string
}

// Prepare names the port, because V1 never prints the one it picks, and two
// processes would collide on a port fixed in the user's config.
func (d *driver) Prepare(command *proctree.Command, options opencode.Options) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return lang.Errorf("finding a free port for OpenCode: %w", err)
	}
	defer free.Close()
	address := free.Addr().String()
	d.server = live.Server{Address: func() (string, error) { return address, nil }, Password: rand.Text()}

	d.server.Transport, _ = d.launcher.Spawner.(http.RoundTripper)
	d.stateHome = environ.Env(command.Env).StateHome()

	host, port, _ := net.SplitHostPort(address)
	command.Args = append(command.Args, "--hostname", host, "--port", port)
	command.Env = environ.Env(command.Env).Without("OPENCODE_SERVER_USERNAME").With("OPENCODE_SERVER_PASSWORD", d.server.Password)
	command.Env = environ.Env(command.Env).Without(questionVariable)
	if rawjson.Value(options.Initialize.Get("params", "clientCapabilities", "elicitation", "form")).IsObject() {
		command.Env = environ.Env(command.Env).With(questionVariable, "1")
	}
	if options.NoInstructions {
		return omitInstructions(command)
	}
	return nil
}

func (d *driver) DeleteSession(ctx context.Context, dir, session string) error {
	return d.server.Call(ctx, http.MethodDelete, "/session/"+url.PathEscape(session), dir, nil, nil)
}

func (d *driver) CheckChannel(ctx context.Context) error {
	return d.server.Call(ctx, http.MethodGet, "/global/health", "", nil, nil)
}

// Warm asks for what session/new would, and then for what the first prompt would: the tools, and
// the folder's "location services", such as its file index, which take most of that prompt's
// time (1.19.5). Listing files starts the set that prompts use; the /api routes would start a second.
func (d *driver) Warm(ctx context.Context, _ *opencode.Process, dir string) error {
	for _, route := range []string{"/config/providers", "/agent", "/command", "/skill", "/experimental/tool/ids", "/file?path=."} {
		if err := d.server.Call(ctx, http.MethodGet, route, dir, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

// AwaitTools need not wait: a prompt does.
func (*driver) AwaitTools(context.Context, string, string) {}

func (*driver) Stderr(string) bool { return false }

func (*driver) Load(context.Context, string) {}

func (*driver) Unsupported(context.Context, string, string) []string { return nil }
