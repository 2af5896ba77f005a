package cli

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/relay/bridge"
)

const (
	longestClientLine = 64 << 20
	acpStopGrace      = 3 * time.Second
)

func (a *app) acpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "acp",
		Short: "Be an ACP agent on stdin and stdout, for Zed or any other client",
		Long: `Be an ACP agent on stdin and stdout, for Zed or any other client.

This is 'opencode acp' with crash recovery, sleep and the chat's companions.
Put it in the client's settings. It logs to stderr.`,
		Example: `  "agent_servers": {"OpenCode": {"type": "custom", "command": "ora-opencode", "args": ["acp"]}}`,
		GroupID: groupAdapter,
		Args:    usage.Args,
		RunE:    func(command *cobra.Command, _ []string) error { return a.serveACP(command.Context()) },
	}
}

func (a *app) serveACP(ctx context.Context) error {
	if isTerminal(a.stdin) {
		return badInvocation{errors.New("acp speaks the Agent Client Protocol to an editor, which must start it. " +
			"To check your set-up, run 'ora-opencode doctor'")}
	}
	log := slog.New(slog.NewTextHandler(a.stderr, nil))
	if a.verbose {
		log = a.logger()
	}
	values, err := settings.Resolve(a.env, nil)
	if err != nil {
		log.Warn("a setting cannot be used", "error", err)
	}

	var writing sync.Mutex
	toClient := func(m acp.Message) {
		writing.Lock()
		defer writing.Unlock()
		_, _ = a.stdout.Write(m.Line()) // A client that has gone closes our input too.
	}
	agent := bridge.New(bridge.Config{Launcher: a.launcher(log), Settings: func() settings.Values { return values }}, toClient)
	defer stopAgent(agent)

	ended := make(chan error, 1)
	go func() {
		junk := func(text []byte) { log.Warn("dropped input that is no message", "bytes", len(text)) }
		ended <- acp.Reader{Limit: longestClientLine, Deliver: agent.Send, Refuse: toClient, Junk: junk}.Read(a.stdin)
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil
	}
}

// stopAgent does not wait for ever on a client that has stopped reading. The
// CLI is stopped all the same; only its last messages are lost.
func stopAgent(agent *bridge.Bridge) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		agent.Stop(acpStopGrace)
	}()
	select {
	case <-stopped:
	case <-time.After(acpStopGrace + time.Second):
	}
}
