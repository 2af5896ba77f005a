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
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// askLimit bounds a wait for the plugin.
const askLimit = 15 * time.Second

type backend struct {
	*opencode.Process
	watcher *live.Watcher
	server  live.Server
	logged  faultLog
	// channel is the folder that we share with our plugin, or "" if the process has none.
	channel string
}

func newBackend(p *opencode.Process, command *proctree.Command) (_ opencode.Backend, err error) {
	b := &backend{Process: p, watcher: p.Options.Watcher}
	options := p.Options
	p.FilterStderr = b.filterStderr
	command.StopWithSignal = true
	command.Env = command.Env.With(printLogs, "1")
	if level := strings.ToUpper(b.Launcher.UserEnv().Get("OPENCODE_LOG_LEVEL")); level == "ERROR" {
		command.Env = command.Env.With("OPENCODE_LOG_LEVEL", "WARN") // Faults are warnings.
	}
	if options.NoPrompts || options.NoTools {
		command.Env = withoutToolWork(command.Env)
	}
	if options.NoInstructions {
		if command.Env, err = withoutPlugin(command.Env, "opencode.config.instruction"); err != nil {
			return nil, err
		}
	}
	if !options.Watched {
		return b, nil
	}
	if p.NoGate = b.addPlugin(command); p.NoGate != nil {
		b.Launcher.Log.Warn("OpenCode starts without our plugin", "error", p.NoGate)
	}
	return b, nil
}

// withoutPlugin switches off the built-in plugins whose ids match a pattern.
func withoutPlugin(env environ.Env, pattern string) (environ.Env, error) {
	return config.AppendInline(env, "plugins", "-"+pattern)
}

// withoutToolWork switches off parts of a start that add no model and no command: git's
// branches, which the first session waits for, the browser, and indexing and watching files.
func withoutToolWork(env environ.Env) environ.Env {
	for _, pattern := range []string{"opencode.vcs.*", "opencode.browser"} {
		// A config that cannot be edited only makes the start slower.
		if edited, err := withoutPlugin(env, pattern); err == nil {
			env = edited
		}
	}
	return env.With("OPENCODE_DISABLE_FFF", "1").With("OPENCODE_FILEWATCHER_DISABLE", "1")
}

// Open implements [opencode.Backend].
func (b *backend) Open(ctx context.Context, r *opencode.Request) (acp.Message, error) {
	b.carryOver(ctx, r.Dir)
	var reopens bool
	if r.Root != nil {
		b.watcher.Do(func() {
			// A turn that waits for the user's answer goes on as it was.
			if reopens = treeOf(r.Root).turn == nil; reopens {
				treeOf(r.Root).reopen()
			}
		})
	}
	if reopens {
		defer b.watcher.Do(func() { treeOf(r.Root).withACP = false })
	}
	answer := r.Send(r.Message)
	if refusal, refused := errors.AsType[*acp.Error](answer.Err()); refused {
		return answer, b.explain(ctx, r.Dir, refusal)
	}
	return answer, nil
}

// Reply implements [opencode.Backend].
func (b *backend) Reply(ctx context.Context, s opencode.Session, request, option, reason string) error {
	return b.call(ctx, "/permission", permissionReply{s.ID, request, option, reason}, nil)
}

// Interrupt implements [opencode.Backend].
func (b *backend) Interrupt(ctx context.Context, s opencode.Session) error {
	return b.call(ctx, "/interrupt", sessionRef{s.ID}, nil)
}

// Delete implements [opencode.Backend].
func (b *backend) Delete(ctx context.Context, s opencode.Session) error {
	return b.Call(ctx, acp.MethodSessionDelete, schema.SessionRef{SessionID: s.ID}, nil)
}

// Ping implements [opencode.Backend].
func (b *backend) Ping(ctx context.Context) error { return b.call(ctx, "/state", nil, nil) }

// Warm opens a session and deletes it, since nothing else loads a folder before our plugin is
// there. The session has a probe's mark, so that one which a kill leaves is cleared like a probe's.
func (b *backend) Warm(ctx context.Context, dir string) error {
	opened, err := b.Process.Open(ctx, session.Marked(dir, time.Now()))
	if err != nil {
		return err
	}
	return b.Delete(ctx, opencode.Session{ID: schema.Read[schema.SessionRef](opened).SessionID})
}
