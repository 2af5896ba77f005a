package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/companion"
	"github.com/ora-space/opencode-agent/internal/ora"
	"github.com/ora-space/opencode-agent/internal/ora/plugin"
)

func (a *app) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: lang.Sprintf("Be Ora's plugin, on stdin and stdout"),
		Long: lang.Sprintf(`Be Ora's plugin, on stdin and stdout.

Ora runs this command itself, through the package's main.js. It speaks Ora's
binary frames, and logs to stderr.`),
		Example: "  ora-opencode serve --parent 4242",
		Args:    usage.Args,
	}
	parent := command.Flags().Int("parent", 0,
		lang.Sprintf("shut down when the parent process, whose `pid` this is, has gone"))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if isTerminal(a.stdin) {
			return badInvocation{errors.New(
				"serve is the OpenCode plugin for Ora, which starts it and speaks to it in binary frames. " +
					"To check your set-up, run: " + self.Command("doctor"))}
		}
		ctx, cancel := context.WithCancel(command.Context())
		defer cancel()
		if *parent != 0 {
			// Killing Deno alone closes nothing of ours.
			go func() {
				proctree.AwaitParent(ctx, *parent)
				cancel()
			}()
		}
		stderr := outbox.NewLog(a.stderr)
		defer stderr.Flush()
		log := ora.NewLogger(stderr)
		slog.SetDefault(log)
		if err := plugin.Serve(ctx, a.stdin, a.stdout, a.env, a.processes(), log); err != nil {
			log.Error("the connection to Ora broke", "error", err)
			return errReported
		}
		return nil
	}
	return command
}

const (
	longestClientLine = 64 << 20
	acpStopGrace      = 3 * time.Second
)

func (a *app) acpCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "acp",
		Short: lang.Sprintf("Be an ACP agent on stdin and stdout, for Zed or any other client"),
		Long: lang.Sprintf(`Be an ACP agent on stdin and stdout, for Zed or any other client.

This is 'opencode acp' with crash recovery, sleep and the chat's companions.
Put it in the client's settings. It logs to stderr.`),
		Example: `  "agent_servers": {"OpenCode": {"type": "custom", "command": "ora-opencode", "args": ["acp"]}}`,
		Args:    usage.Args,
	}
	login := command.Flags().Bool("login", false,
		lang.Sprintf("log in to a provider instead, as 'ora-opencode login' does"))
	cwd := command.Flags().String("cwd", "", lang.Sprintf("start OpenCode in this `folder`"))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *login {
			return a.login(command.Context(), nil)
		}
		return a.serveACP(command.Context(), *cwd)
	}
	return command
}

func (a *app) serveACP(ctx context.Context, dir string) error {
	if isTerminal(a.stdin) {
		return badInvocation{errors.New("acp speaks the Agent Client Protocol to an editor, which must start it. " +
			"To check your set-up, run: " + self.Command("doctor"))}
	}
	stderr := outbox.NewLog(a.stderr)
	level := slog.LevelInfo
	defer stderr.Flush()
	if a.verbose {
		level = slog.LevelDebug
	}
	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	values, err := settings.Resolve(a.env, nil)
	if err != nil {
		log.Warn("a setting cannot be used", "error", err)
	}

	order := loop.New()
	client := lineClient{outbox.New(order, a.stdout)}
	launcher := a.newLauncher(values, log)
	conn := companion.NewConn(chat.Config{
		Loop:     order,
		Log:      log,
		Outbox:   client,
		View:     view.Editor,
		Launcher: launcher,
		Settings: func() settings.Values { return values },
	}, func() string { return dir })

	ended := make(chan error, 1)
	go func() {
		ended <- acp.Reader{
			Limit:   longestClientLine,
			Deliver: func(m acp.Message) { order.Do(func() { conn.Receive(m) }) },
			Refuse:  func(m acp.Message) { order.Do(func() { client.out.Put(m.Line()) }) },
			Junk:    func(text []byte) { log.Warn("dropped input that is no message", "bytes", len(text)) },
		}.Read(a.stdin)
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = nil
	}

	// A client that has stopped reading loses only the last messages.
	flushed, cancel := context.WithTimeout(context.Background(), acpStopGrace+time.Second)
	defer cancel()
	order.Do(func() { conn.Stop(acpStopGrace) })
	conn.Wait()
	_ = order.Await(flushed, func() bool { return client.Backlog() == 0 })
	return err
}

// lineClient is a client that reads one message a line.
type lineClient struct{ out *outbox.Outbox }

func (c lineClient) Send(m acp.Message) error {
	c.out.Put(m.Line())
	return nil
}

func (c lineClient) Backlog() int { return c.out.Len() }
