package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	defaultsLimit = 10 * time.Second
	// noEffort leaves the effort to the provider.
	noEffort = "default"
	// FreeProvider hosts a few models for people without a login, and may keep what they send.
	FreeProvider = "opencode"
)

// Defaults is what `opencode run` goes by when it is given no model. `opencode acp` (1.19.5,
// 2.2.5) leaves the agent's model and variant out of account, and on 1.x takes a model's
// first variant: anomalyco/opencode#46311, anomalyco/opencode#41628.
type Defaults struct {
	// Agent is the one that was asked about, or else the default one.
	Agent string `json:"agent"`
	// Model and Variant are the agent's own, if it has any.
	Model   string `json:"model"`
	Variant string `json:"variant"`
	// Fallback is the model of an agent that has none.
	Fallback string `json:"fallback"`
	// Configured is set if that is named by a config, or was chosen in OpenCode's terminal.
	Configured bool `json:"-"`
	// Own is the best model of a provider that the user has a key or a login for, or "".
	Own string `json:"own"`
	// Keyless is set if the user has no key for [FreeProvider].
	Keyless bool `json:"keyless"`
	// Undecided is set for a session that has no model, and gets its agent's at each step.
	Undecided bool `json:"undecided"`
}

// ModelAmong returns the default model, or "" if that is not among the options. Left to itself,
// OpenCode (1.19.5, 2.2.5) may take a free model although the user has a provider of their own.
func (d Defaults) ModelAmong(options schema.Session) string {
	candidates := []string{d.Model, d.Fallback, d.Own}
	if !d.Configured && d.IsFree(d.Fallback) {
		candidates = []string{d.Model, d.Own, d.Fallback}
	}
	for _, model := range candidates {
		if slices.Contains(options.Option(schema.CategoryModel).Values(), model) {
			return model
		}
	}
	return ""
}

// IsFree reports whether a model is one of the free hosted ones.
func (d Defaults) IsFree(model string) bool { return d.Keyless && ProviderOf(model) == FreeProvider }

// Named returns the model that the user's config names for the agent, or "".
func (d Defaults) Named() string {
	if d.Configured {
		return cmp.Or(d.Model, d.Fallback)
	}
	return d.Model
}

// choice is how a session came by its model.
type choice struct {
	// unchosen is set for a new session, until the client chooses a model or an effort.
	unchosen bool
	// needsCheck is set while the model is a default that no prompt has used yet.
	needsCheck bool
	defaults   Defaults
}

var choices relay.Slot[choice]

// followDefaults chooses for the client what it has not chosen itself, whenever a session
// is opened or given another agent or model.
func (p *Process) followDefaults(r *relay.Request) {
	var set schema.SetOption
	switch {
	case r.Calls(acp.MethodSetConfigOption):
		set = schema.Read[schema.SetOption](r.Body())
	case !r.Opens():
		return
	}
	before := schema.Session{Options: r.Session.Options}
	r.OnAnswer(func(answer *relay.Output) {
		id := cmp.Or(schema.Read[schema.SessionRef](answer.Body()).SessionID, r.Session.ID)
		if s := r.Session.Conn.Session(id); s != nil && answer.Err() == nil {
			if set.ConfigID != "" && set.ConfigID == before.Option(schema.CategoryModel).ID {
				choices.In(s).needsCheck = false
				s.FreeByDefault = false
			}
			p.settle(s, answer, occasionOf(r, &choices.In(s).unchosen, set, before))
		}
	})
}

// occasion says which defaults apply.
type occasion int

const (
	forNothing occasion = iota
	forEffort
	forModel     // and effort
	forUndecided // the same, if OpenCode would otherwise choose them unseen
	forAgent     // and model and effort
)

func occasionOf(r *relay.Request, unchosen *bool, set schema.SetOption, before schema.Session) occasion {
	model, mode := before.Option(schema.CategoryModel), before.Option(schema.CategoryMode)
	switch {
	case r.Calls(acp.MethodSessionNew):
		*unchosen = true
		return forAgent
	case r.Opens():
		return forUndecided
	case set.ConfigID == mode.ID && *unchosen:
		return forModel
	case set.ConfigID == mode.ID:
		return forUndecided
	}
	*unchosen = false
	if value, _ := set.Value.(string); set.ConfigID == model.ID && value != model.Current && slices.Contains(model.Values(), value) {
		return forEffort
	}
	return forNothing
}

func (p *Process) settle(s *relay.Session, answer *relay.Output, why occasion) {
	c, dir := chooser{process: p, session: s.ID, options: answer.Get("result", "configOptions")}, s.Dir
	if why == forNothing || c.options == nil {
		return
	}
	state := choices.In(s)
	if why == forAgent {
		// Until OpenCode says otherwise, its own provider is taken for the free one.
		state.needsCheck = true
		state.defaults = Defaults{Keyless: true}
	}
	answer.Work(defaultsLimit, func(ctx context.Context) func() {
		if err := c.chooseDefaults(ctx, dir, why); err != nil {
			s.Conn.Log.Info("could not apply OpenCode's defaults", "error", err)
		}
		return func() {
			if c.defaults != nil {
				state.defaults = *c.defaults
				state.needsCheck = state.needsCheck || why == forUndecided && c.defaults.Undecided
			}
			if state.needsCheck {
				model, _ := c.state().Option(schema.CategoryModel).Current.(string)
				s.FreeByDefault = state.defaults.IsFree(model) && model != state.defaults.Named()
			}
			if c.changed {
				s.Options, answer.Message = c.state().Options, answer.With(c.options, "result", "configOptions")
				// OpenCode may have told the client of a state in between, which would outlast the answer.
				s.Relay(schema.OptionsUpdate{Kind: acp.UpdateOptions, Options: c.options})
			}
		}
	})
}

// chooser sets the options of a session, past the relay.
type chooser struct {
	process  *Process
	session  string
	options  json.RawMessage
	changed  bool
	defaults *Defaults // nil until OpenCode has told them
}

func (c *chooser) state() schema.Session {
	return schema.Session{Options: schema.Read[[]schema.Option](c.options)}
}

func (c *chooser) chooseDefaults(ctx context.Context, dir string, why occasion) error {
	state := c.state()
	agent, _ := state.Option(schema.CategoryMode).Current.(string)
	if why == forAgent {
		agent = ""
	}
	defaults, err := c.process.Driver.Defaults(ctx, dir, c.session, agent)
	if err != nil {
		return err
	}
	c.defaults = &defaults
	if why == forUndecided && !defaults.Undecided {
		return nil
	}
	model, effort := defaults.ModelAmong(state), noEffort
	if why == forEffort || model == "" {
		model, _ = state.Option(schema.CategoryModel).Current.(string)
	}
	if err := cmp.Or(c.choose(ctx, schema.CategoryMode, defaults.Agent), c.choose(ctx, schema.CategoryModel, model)); err != nil {
		return err
	}
	if model == defaults.Model && slices.Contains(c.state().Option(schema.CategoryEffort).Values(), defaults.Variant) {
		effort = defaults.Variant
	}
	return c.choose(ctx, schema.CategoryEffort, effort)
}

// choose does nothing if the value is chosen already, or not on offer.
func (c *chooser) choose(ctx context.Context, category, value string) error {
	option := c.state().Option(category)
	if option.Current == value || !slices.Contains(option.Values(), value) {
		return nil
	}
	var result schema.OptionsUpdate
	err := c.process.Call(ctx, acp.MethodSetConfigOption, schema.SetOption{SessionID: c.session, ConfigID: option.ID, Value: value}, &result)
	if err == nil && result.Options != nil {
		c.options, c.changed = result.Options, true
	}
	return err
}
