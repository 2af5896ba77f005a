package opencode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

const (
	inMemory = ":memory:"

	// probeGrace is how long a probe may take over its clean stop.
	probeGrace = time.Second
	// longestProbe is more than discovery lets a probe use its session.
	longestProbe = time.Minute
)

// probeRules is how a generation is probed.
type probeRules interface {
	// needsDatabase reports whether an empty database would hide models.
	needsDatabase(env environ.Env) bool
	// disabledServer is the config entry that switches an MCP server off.
	disabledServer() rawjson.Value
	// lacksModels reports whether session/new was refused for want of a model.
	lacksModels(refusal *acp.Error) bool
	// revisions is [Probe.Outlook], given the providers that are in play.
	revisions(providers []string) (listen time.Duration, likely bool)
	// deleteSession is for a CLI that cannot do that over ACP.
	deleteSession(ctx context.Context, dir, session string) error
}

// A Probe is a throwaway CLI that opens one session and leaves none behind. It
// loads the user's plugins, which may add models, but not their MCP servers.
type Probe struct {
	process *Process
	dir     string
	configs []document
	stores  bool      // its session reaches the user's database
	asked   time.Time // for its session
}

// Probe starts a probe in dir. Notify gets its notifications, and complain what
// it would pass over in silence, such as a broken config. Either may be nil.
func (l *Launcher) Probe(ctx context.Context, dir string, notify func(acp.Message), complain func(Complaint)) (*Probe, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return nil, err
	}
	gen := generationOf(cli)
	options := Options{Dir: dir, notify: notify}
	if complain != nil {
		gen.hearComplaints(&options, complain)
	}
	p := &Probe{dir: dir, configs: gen.layout(l.Env, dir).configs(l.Env), stores: gen.needsDatabase(l.Env)}
	if !p.stores {
		options.env = options.env.With("OPENCODE_DB", inMemory)
	}
	var servers []string
	for _, config := range p.configs {
		if config.path == inlineConfig && config.fault != "" {
			servers = nil // Nothing can be added to it, and the CLI has its own way with that.
			break
		}
		servers = append(servers, config.mcpServers...)
	}
	if len(servers) > 0 {
		options.Configure = func(config rawjson.Value) rawjson.Value { return withoutServers(config, servers, gen.disabledServer()) }
	}
	if p.process, err = l.Start(ctx, options); err != nil {
		return nil, err
	}
	return p, nil
}

func withoutServers(config rawjson.Value, names []string, disabled rawjson.Value) rawjson.Value {
	for _, name := range names {
		if nested := config.Get("mcp", "servers"); nested.Get(name).IsObject() {
			config = config.With(nested.Without(name), "mcp", "servers")
		}
		config = config.With(disabled, "mcp", name)
	}
	return config
}

func (p *Probe) marks() bool {
	return p.process.Offers("additionalDirectories") && p.process.Offers("list") && p.process.Offers("delete")
}

// NewSession returns the result of session/new. It is empty if the CLI has no
// model, and opens no session without one.
func (p *Probe) NewSession(ctx context.Context) (json.RawMessage, error) {
	params := rawjson.Encode(schema.InDir(p.dir, ""))
	if p.marks() {
		p.asked = time.Now()
		params = params.With(rawjson.Encode([]string{probeMark(p.asked)}), "additionalDirectories")
	}
	var result json.RawMessage
	err := p.process.Call(ctx, acp.MethodSessionNew, json.RawMessage(params), &result)
	refusal, refused := errors.AsType[*acp.Error](err)
	switch {
	case refused && p.process.gen.lacksModels(refusal):
		return json.RawMessage("{}"), nil
	case refused:
		return nil, fmt.Errorf("OpenCode could not open a session in %s%s: %w", p.dir, p.process.chatter.remark(), err)
	case err == nil && p.stores && !p.marks():
		p.process.SetAside(rawjson.Value(result).Get("sessionId").Text())
	}
	return result, err
}

// Outlook says how long the CLI may take to revise a list with these ids, and
// whether it is likely to.
func (p *Probe) Outlook(ids []string) (listen time.Duration, likely bool) {
	var providers []string
	for _, id := range ids {
		providers = append(providers, ProviderOf(id))
	}
	for _, config := range p.configs {
		providers = append(providers, config.providers...)
	}
	return p.process.gen.revisions(providers)
}

// ProviderOf returns the provider of a model's id.
func ProviderOf(model string) string {
	provider, _, _ := strings.Cut(model, "/")
	return provider
}

// Close deletes the session, if its id is not "", and returns once the CLI is
// gone. When ctx ends, the CLI is killed.
func (p *Probe) Close(ctx context.Context, session string) {
	defer context.AfterFunc(ctx, func() { p.process.Stop(0) })()
	err := p.delete(ctx, session)
	// Whatever a killed or unanswered probe has left goes too.
	for _, stray := range p.strays(ctx) {
		err = errors.Join(err, p.delete(ctx, stray))
	}
	if err != nil {
		p.process.launcher.Log.Warn("an empty probe session may be left in OpenCode's history", "error", err)
	}
	p.process.Stop(probeGrace)
	<-p.process.Done()
}

func (p *Probe) delete(ctx context.Context, session string) error {
	if session == "" || !p.stores && !p.process.Offers("delete") {
		return nil
	}
	return p.process.DeleteSession(ctx, p.dir, session)
}

// strays leaves out what another probe may still use: deleting a session that
// is being opened fails that probe.
func (p *Probe) strays(ctx context.Context) (sessions []string) {
	if !p.marks() {
		return nil
	}
	var newest sessionPage
	_ = p.process.Call(ctx, acp.MethodSessionList, map[string]string{"cwd": p.dir}, &newest) // The next probe looks again.
	for _, session := range newest.Sessions {
		if asked, ok := session.probedAt(); ok && (asked.Equal(p.asked) || time.Since(asked).Abs() > longestProbe) {
			sessions = append(sessions, session.ID)
		}
	}
	return sessions
}

// needsDatabase is true only for a login to OpenCode's console, which adds providers.
func (*v1) needsDatabase(env environ.Env) bool {
	console, _ := consoleLogin(env)
	return console != ""
}

func (*v1) disabledServer() rawjson.Value { return rawjson.Value(`{"enabled":false}`) }

func (*v1) lacksModels(*acp.Error) bool { return false }

func (*v1) revisions([]string) (time.Duration, bool) { return 0, false }

func (g *v1) deleteSession(ctx context.Context, dir, session string) error {
	return g.server.call(ctx, http.MethodDelete, "/session/"+url.PathEscape(session), dir, nil, nil)
}

func (*v2) needsDatabase(environ.Env) bool { return true }

// disabledServer is a whole entry, because V2 skips a partial one.
func (*v2) disabledServer() rawjson.Value {
	return rawjson.Value(`{"type":"local","command":["disabled"],"enabled":false}`)
}

func (*v2) lacksModels(refusal *acp.Error) bool {
	return strings.Contains(string(refusal.Data), "CatalogNotReady")
}

// revisions come from servers that V2 asks for their models in the background,
// giving each request a second.
func (*v2) revisions(providers []string) (time.Duration, bool) {
	return 1500 * time.Millisecond, slices.ContainsFunc(providers, func(provider string) bool {
		return provider == "lmstudio" || provider == "ollama" || provider == "vllm"
	})
}

func (*v2) deleteSession(context.Context, string, string) error { return errors.ErrUnsupported }
