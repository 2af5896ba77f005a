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
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/ora"
	"github.com/ora-space/opencode-agent/internal/relay/bridge"
)

// exitGrace bounds the way out, even if Ora has stopped reading. Ora allows 5 s.
const exitGrace = 4 * time.Second

// A method does at once what depends on the order of calls, and returns the
// rest of its work. It runs under the plugin's lock; the rest does not.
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

type plugin struct {
	ctx      context.Context // ends on the way out
	log      *slog.Logger
	launcher *opencode.Launcher
	settings *savedSettings
	guard    *ora.Guard
	pacer    *ora.Pacer

	mu      sync.Mutex
	agent   *bridge.Bridge // nil unless started
	skills  *skills        // likewise
	models  *discovery.Service
	stopped func() // waits for the last stop
}

// Serve speaks to Ora until it says to shut down, its input ends or ctx does.
// Every process that was started is gone when it returns.
func Serve(ctx context.Context, in io.Reader, out io.Writer, env environ.Env, log *slog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn := ora.NewConn(in, out, log)
	p := &plugin{ctx: ctx, log: log, settings: newSavedSettings(ctx, conn, env, log), stopped: func() {}}
	p.launcher = generations.NewLauncher(env, func() string { return p.settings.first().CLIPath }, log)
	p.models = probe.New(p.launcher, log)
	p.pacer = ora.NewPacer(conn.Relay)
	p.guard = ora.NewGuard(p.pacer.Send, p.toAgent, log)

	err := conn.Register(map[string]any{
		"methods":         slices.Sorted(maps.Keys(methods)),
		"emits":           []string{ora.MethodACP},
		"effectResources": []any{skillsResource},
	}, p)
	if err != nil {
		return err
	}
	select {
	case err = <-conn.Ended():
	case <-ctx.Done():
	}
	cancel()

	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = p.Call("agent/stop", nil)()
		conn.Close()
	}()
	select {
	case <-done:
	case <-time.After(exitGrace):
	}
	return err
}

// Call implements [ora.Handler].
func (p *plugin) Call(name string, params json.RawMessage) rest {
	method, known := methods[name]
	if !known {
		return failed(acp.CodeMethodNotFound, "method not found: "+name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return method(p, params)
}

// Relay implements [ora.Handler].
func (p *plugin) Relay(m acp.Message) {
	switch m.Method() {
	case acp.MethodCancel:
		p.pacer.Cancelled(m.Session())
	case acp.MethodPrompt:
		p.pacer.Prompted(m.Session())
	case acp.MethodSessionNew:
		p.settings.refresh()
	}
	p.guard.FromOra(m)
}

func (p *plugin) toAgent(m acp.Message) {
	p.mu.Lock()
	agent := p.agent
	p.mu.Unlock()
	if agent != nil {
		agent.Send(m)
	} else if m.Kind() == acp.Request {
		p.guard.FromAgent(m.Fail(errors.New("the agent is not running: agent/start comes first")))
	}
}

func failed(code int64, message string) rest {
	return func() (any, error) { return nil, &acp.Error{Code: code, Message: message} }
}
