// Package probe fills Ora's model picker: it is discovery, on OpenCode.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

const (
	stopGrace = time.Second
	// longestUse is more than discovery lets a probe use its session.
	longestUse = time.Minute
)

// New returns a service that probes the launcher's CLI. Close it when done.
func New(launcher *opencode.Launcher) *discovery.Service {
	return discovery.NewWithStore(Source{Launcher: launcher}, NewStore(launcher))
}

// Ask is one probe, for a command. It also returns the faults that OpenCode
// would not have mentioned by itself, even if it fails.
func Ask(ctx context.Context, launcher *opencode.Launcher, dir string) ([]discovery.Model, []config.Fault, error) {
	return List(ctx, launcher, dir, true)
}

// List is like [Ask], but unless it is to refresh, a list from the last five minutes will do.
func List(
	ctx context.Context, launcher *opencode.Launcher, dir string, refresh bool,
) ([]discovery.Model, []config.Fault, error) {
	var faults []config.Fault // not read until the probe is gone
	service := discovery.NewWithStore(Source{launcher, &faults}, freshOnly{NewStore(launcher)})
	result, err := service.Discover(ctx, discovery.Request{Dir: dir, Refresh: refresh})
	service.Close(context.WithoutCancel(ctx))
	return result.Models, faults, err
}

// freshOnly is a store for a command, which is gone before a probe could check an old list.
type freshOnly struct{ discovery.Store }

func (s freshOnly) Load(dir string, inputs discovery.Inputs) (discovery.Saved, bool) {
	saved, ok := s.Store.Load(dir, inputs)
	return saved, ok && saved.Fresh()
}

// Source is the launcher's CLI as a [discovery.Source].
type Source struct {
	Launcher *opencode.Launcher
	faults   *[]config.Fault // if set, gets what the CLI would pass over in silence
}

// Inputs returns the fingerprints of what decides a probe's answer in dir.
func (s Source) Inputs(ctx context.Context, dir string) (discovery.Inputs, error) {
	keys, err := s.Launcher.ListKeys(ctx, dir)
	return discovery.Inputs{Models: keys.Models, Commands: keys.Commands}, err
}

// Open starts a probe in dir.
func (s Source) Open(ctx context.Context, dir string, notify func(acp.Message)) (discovery.Agent, error) {
	l := s.Launcher
	l.Log.Debug("asking OpenCode for its models", "workspace", dir)
	snapshot, err := opencode.ReadConfig(ctx, l, dir, config.Keep)
	if err != nil {
		return nil, err
	}
	rules := l.GenerationOf(snapshot.CLI).Probe
	p := &probe{dir: dir, faults: s.faults, documents: snapshot.Documents, stores: rules.NeedsDatabase(snapshot.Env)}
	options := opencode.Options{Dir: dir, NoHistory: !p.stores, NoMCP: true, NoPrompts: true, Watched: true}
	options.Notify = func(m acp.Message) { notify(p.reviseDefault(m)) }
	if p.process, err = l.Start(ctx, options); err != nil {
		return nil, err
	}
	return p, nil
}

// A probe is a throwaway CLI that opens one session and leaves none behind. It
// loads the user's plugins, which may add models, but not their MCP servers.
// It is a [discovery.Agent].
type probe struct {
	process   *opencode.Process
	dir       string
	faults    *[]config.Fault // as in Source
	documents []config.Document
	stores    bool      // its session reaches the user's database
	asked     time.Time // for its session
	defaults  atomic.Pointer[opencode.Defaults]
}

// canMark reports whether a session can be [session.Marked], and be
// found and deleted by that.
func (p *probe) canMark() bool {
	return p.process.Offers("additionalDirectories") && p.process.Offers("list") && p.process.Offers("delete")
}

// NewSession returns the result of session/new. It is empty if the CLI has no
// model, and opens no session without one.
func (p *probe) NewSession(ctx context.Context) (json.RawMessage, error) {
	params := schema.InDir(p.dir, "")
	if p.canMark() {
		p.asked = time.Now()
		params = session.Marked(p.dir, p.asked)
	}
	result, err := p.process.Open(ctx, params)
	if rejection := p.checkConfig(ctx); rejection != nil {
		_ = p.delete(ctx, schema.Read[schema.SessionRef](result).SessionID) // Close looks for it again.
		return nil, rejection
	}
	refusal, refused := errors.AsType[*acp.Error](err)
	if refused && p.process.Generation.Probe.NoModels.In(string(refusal.Data)) {
		return json.RawMessage("{}"), nil
	}
	if _, explained := errors.AsType[*opencode.ConfigError](err); refused || explained {
		return nil, lang.Errorf("OpenCode could not open a session in %s%s: %w", p.dir, p.process.Remark(), err)
	}
	var opened schema.SessionRef
	if p.stores && !p.canMark() && json.Unmarshal(result, &opened) == nil {
		session.SetAside(p.process.Launcher, opened.SessionID)
	}
	if err == nil {
		result = p.learnDefault(ctx, result)
	}
	return result, err
}

// checkConfig fails for a list that OpenCode has made from a part of the config only. The picker
// would offer its default, which then counts as the user's choice. A command names the faults instead.
func (p *probe) checkConfig(ctx context.Context) error {
	if p.faults == nil {
		return p.process.CheckConfig(ctx, p.dir)
	}
	faults, err := p.process.Backend.Faults(ctx, p.dir)
	*p.faults = append(*p.faults, faults...)
	return err
}

// Outlook says how long the CLI may take to revise its first list, and whether
// it is likely to.
func (p *probe) Outlook(first []discovery.Model) discovery.Outlook {
	rules := p.process.Generation.Probe
	likely := slices.ContainsFunc(rules.LateProviders, func(late string) bool {
		return slices.ContainsFunc(first, func(m discovery.Model) bool { return opencode.ProviderOf(m.ID) == late }) ||
			slices.ContainsFunc(p.documents, func(d config.Document) bool { return slices.Contains(d.Providers, late) })
	})
	return discovery.Outlook{Listen: rules.Lateness, Doubtful: likely}
}

// Close deletes the session, if its id is not "", and returns once the CLI is
// gone. When ctx ends, the CLI is killed.
func (p *probe) Close(ctx context.Context, id string) {
	defer context.AfterFunc(ctx, func() { p.process.Stop(0) })()
	err := p.delete(ctx, id)
	for _, stray := range p.strays(ctx) {
		err = errors.Join(err, p.delete(ctx, stray))
	}
	if err != nil {
		p.process.Launcher.Log.Warn("an empty probe session may be left in OpenCode's history", "error", err)
	}
	p.process.Close(stopGrace)
}

func (p *probe) delete(ctx context.Context, id string) error {
	if id == "" || !p.stores && !p.process.Offers("delete") {
		return nil
	}
	return session.Delete(ctx, p.process, p.dir, id)
}

// strays returns the sessions that killed probes have left, and our own if its id
// never came. It leaves out those that another probe may still use: deleting a
// session that is being opened fails that probe.
func (p *probe) strays(ctx context.Context) (ids []string) {
	if !p.canMark() {
		return nil
	}
	newest, _ := session.List(ctx, p.process, p.dir, "") // The next probe looks again.
	for _, listed := range newest.Sessions {
		if asked, ok := listed.ProbedAt(); ok && (asked.Equal(p.asked) || time.Since(asked).Abs() > longestUse) {
			ids = append(ids, listed.ID)
		}
	}
	return ids
}

// IDs returns the models' ids.
func IDs(models []discovery.Model) []string {
	ids := make([]string, len(models))
	for i, model := range models {
		ids[i] = model.ID
	}
	return ids
}

// Default returns the id of the model that a new session gets, or "" if there is none.
func Default(models []discovery.Model) string {
	if len(models) == 0 {
		return ""
	}
	return models[max(0, slices.IndexFunc(models, func(m discovery.Model) bool { return m.Default }))].ID
}
