package v2

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

type driver struct {
	launcher *opencode.Launcher
	cli      locate.CLI
	server   live.Server
	logged   faultLog
	// channel is the folder that we share with our plugin, or "" if the process has none.
	channel string
	// noInstructions is that of [opencode.Options].
	noInstructions bool

	clientWantsUpdates bool // see childUpdates
}

func newDriver(l *opencode.Launcher, cli locate.CLI) opencode.Driver {
	return &driver{launcher: l, cli: cli}
}

func (d *driver) Prepare(command *proctree.Command, options opencode.Options) (err error) {
	command.StopWithSignal = true
	command.Env = environ.Env(command.Env).With(printLogs, "1")
	if level := strings.ToUpper(d.launcher.Env.Get("OPENCODE_LOG_LEVEL")); level == "ERROR" {
		command.Env = environ.Env(command.Env).With("OPENCODE_LOG_LEVEL", "WARN") // Faults are warnings.
	}
	d.noInstructions = options.NoInstructions
	if options.NoPrompts {
		command.Env = withoutPromptWork(command.Env)
	}
	if options.NoInstructions {
		if command.Env, err = withoutPlugin(command.Env, "opencode.config.instruction"); err != nil {
			return err
		}
	}
	if !options.Watched {
		return nil
	}
	if err := d.addPlugin(command, options); err != nil {
		d.launcher.Log.Warn("OpenCode starts without our plugin", "error", err)
	}
	return nil
}

// withoutPlugin switches off the built-in plugins whose ids match a pattern.
func withoutPlugin(env environ.Env, pattern string) (environ.Env, error) {
	return config.AppendInline(env, "plugins", "-"+pattern)
}

// withoutPromptWork switches off parts of a start that add no model and no command: git's
// branches, which the first session waits for, the browser, and indexing and watching files.
func withoutPromptWork(env environ.Env) environ.Env {
	for _, pattern := range []string{"opencode.vcs.*", "opencode.browser"} {
		// A config that cannot be edited only makes the start slower.
		if edited, err := withoutPlugin(env, pattern); err == nil {
			env = edited
		}
	}
	return env.With("OPENCODE_DISABLE_FFF", "1").With("OPENCODE_FILEWATCHER_DISABLE", "1")
}

// Initialize asks for child updates, and notes whether the client did too.
func (d *driver) Initialize(request acp.Message) acp.Message {
	capability := []string{"params", "clientCapabilities", "_meta", childUpdates}
	d.clientWantsUpdates = string(request.Get(capability...)) == "true"
	return request.With(true, capability...)
}

// DeleteSession is never needed: V2 offers session/delete.
func (*driver) DeleteSession(context.Context, string, string) error { return errors.ErrUnsupported }

// Warm opens a session and deletes it, since nothing else loads a folder before our plugin is
// there. The session has a probe's mark, so that one which a kill leaves is cleared like a probe's.
func (*driver) Warm(ctx context.Context, p *opencode.Process, dir string) error {
	var opened schema.SessionRef
	if err := p.Call(ctx, acp.MethodSessionNew, session.Marked(dir, time.Now()), &opened); err != nil {
		return err
	}
	return p.DeleteSession(ctx, dir, opened.SessionID)
}
