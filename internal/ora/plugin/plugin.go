// Package plugin is Ora's agent contract: start and stop, model discovery, the
// ACP relay and the Effects that bring Skills.
package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/companion/setup/onpath"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/ora"
)

// exitGrace bounds the way out, even if Ora has stopped reading. Ora allows 5 s.
const exitGrace = 4 * time.Second

// A method does at once what depends on the order of calls, and returns the
// rest of its work. It runs at the ordering point; the rest does not.
type (
	method func(p *plugin, params json.RawMessage) rest
	rest   = func() (any, error)
)

// methods serves every Ora: one ignores the names that it does not know.
var methods = map[string]method{
	"agent/start":         (*plugin).start,
	"agent/stop":          (*plugin).stop,
	"agent/list_models":   (*plugin).discover,
	"agent/discover":      (*plugin).discover,
	"effect/coordinate":   (*plugin).coordinate,
	"effect/reactivate":   (*plugin).reactivate,
	"effect/verify_ready": (*plugin).verifyReady,
}

// registration is the params of ora/register.
type registration struct {
	Resources []resource `json:"effectResources"`
	Emits     []string   `json:"emits"`
	Methods   []string   `json:"methods"`
}

type plugin struct {
	ctx      context.Context // ends on the way out
	log      *slog.Logger
	launcher *opencode.Launcher
	settings *savedSettings
	loop     *loop.Loop
	ora      *ora.Conn

	agent   *chat.Conn // nil unless started
	skills  *skills    // likewise
	models  *discovery.Service
	picker  picker
	stopped func() // waits for the last stop
}

// Serve speaks to Ora until it says to shut down, its input ends or ctx does.
// Every process that was started is gone when it returns.
func Serve(
	ctx context.Context, in io.Reader, out io.Writer, env environ.Env, spawner proctree.Spawner, log *slog.Logger,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &plugin{ctx: ctx, log: log, loop: loop.New(), stopped: func() {}}
	go func() {
		if err := onpath.Renew(env); err != nil {
			log.Warn("could not renew the terminal's copy of this program", "error", err)
		}
	}()
	p.ora = ora.NewConn(p.loop, in, out, log)
	p.settings = newSavedSettings(ctx, p.ora, env, log)
	p.launcher = generations.NewLauncher(env, spawner, func() string { return p.settings.first().CLIPath }, log)
	p.launcher.Settings = p.settings.current
	p.launcher.UsesProfile = func() bool { return p.settings.first().ShellEnvironment }
	p.models = probe.New(p.launcher)

	err := p.ora.Register(registration{
		Methods:   slices.Sorted(maps.Keys(methods)),
		Emits:     []string{ora.MethodACP},
		Resources: []resource{skillsResource},
	}, p)
	if err != nil {
		return err
	}
	select {
	case err = <-p.ora.Ended():
	case <-ctx.Done():
	}
	cancel()

	exit, done := context.WithTimeout(context.Background(), exitGrace)
	go func() {
		defer done()
		var stopped rest
		p.loop.Do(func() { stopped = p.stop(nil) })
		_, _ = stopped()
		p.ora.Close()
	}()
	<-exit.Done()
	return err
}

// Call implements [ora.Handler].
func (p *plugin) Call(name string, params json.RawMessage) rest {
	method, known := methods[name]
	if !known {
		return failed(acp.CodeMethodNotFound, "method not found: "+name)
	}
	return method(p, params)
}

// Relay implements [ora.Handler].
func (p *plugin) Relay(m acp.Message) {
	if m.Method() == acp.MethodSessionNew {
		p.settings.refresh()
	}
	if p.agent != nil {
		p.agent.Receive(m)
	} else if m.Kind() == acp.Request {
		// Only a request can be refused.
		_ = p.ora.Send(m.Fail(errors.New("the agent is not running: agent/start comes first")))
	}
}

func failed(code int64, message string) rest {
	return func() (any, error) { return nil, &acp.Error{Code: code, Message: message} }
}
