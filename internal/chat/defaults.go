package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	defaultsLimit = 10 * time.Second
	// firstRequestWait is what OpenCode gets to begin a turn's first request to the model.
	firstRequestWait = 5 * time.Second
	// noEffort leaves the effort to the provider.
	noEffort = "default"
)

// choice is how a session came by its model.
type choice struct {
	// unchosen is set for a new session, until the client chooses a model or an effort.
	unchosen bool
	// needsCheck is set while the model is a default that no prompt has used yet.
	needsCheck bool
	// free is set while it is a free hosted one that nobody has chosen.
	free bool
	// gone is a model that the user has chosen from a saved list, and OpenCode has refused.
	gone     string
	defaults opencode.Defaults
}

// defaultsToApply says what we choose for the client, since `opencode acp` does not.
type defaultsToApply int

const (
	none defaultsToApply = iota
	effortOnly
	modelAndEffort
	ifSessionHasNoModel // OpenCode would otherwise choose them unseen
	agentModelAndEffort
)

// chooseAtOpening gives a session its saved mode and its defaults, and returns the answer with those.
func (c *Chat) chooseAtOpening(ctx context.Context, a *agent, r *relay.Request, answer acp.Message) acp.Message {
	options := c.chooserFor(a, answer)
	if r.Calls(acp.MethodSessionNew) {
		// Until OpenCode says otherwise, its own provider is taken for the free one.
		c.conn.Do(func() {
			c.choice = choice{unchosen: true, needsCheck: true, defaults: opencode.Defaults{Keyless: true}}
		})
		options.applyDefaults(ctx, agentModelAndEffort)
		return options.amend(answer)
	}
	if !r.Restores() && !c.conn.config.View.Unattended {
		saved, err := c.record.Load(ctx)
		if err = cmp.Or(options.chooseMode(ctx, saved.Mode), err); err != nil {
			c.conn.Log.Warn("cannot restore a chat's mode", "error", err)
		}
	}
	options.applyDefaults(ctx, ifSessionHasNoModel)
	return options.amend(answer)
}

// setOption serves session/set_config_option and session/set_mode.
func (c *Chat) setOption(ctx context.Context, r *relay.Request, m acp.Message) (acp.Message, error) {
	set := schema.SetOption{ConfigID: m.Text("params", "configId"), Value: m.Text("params", "value")}
	var before schema.Session
	var isKept bool
	c.conn.Do(func() {
		if isKept = c.unopened != nil && !r.Restores() && set.ConfigID != ""; isKept {
			c.keepChoice(set)
		}
		before = schema.Session{SessionID: c.session.ID, Options: c.session.Options}
		if c.turn != nil && c.turn.kept != nil {
			c.turn.kept.Options = slices.DeleteFunc(c.turn.kept.Options, func(o schema.Option) bool {
				return o.ID == cmp.Or(set.ConfigID, before.Option(schema.CategoryMode).ID)
			})
		}
	})
	if isKept {
		return m.Reply(before), nil
	}
	if err := config.CheckFolder(ctx, c.state.Dir); err != nil {
		return m, err
	}
	a, err := route(r, m)
	if err != nil {
		return m, err
	}
	c.awaitFirstRequest(ctx, a)

	answer := r.Send(m)
	if answer.Err() != nil {
		return c.excuseRefusal(r, answer, set), nil
	}
	options := c.chooserFor(a, answer)
	options.applyDefaults(ctx, c.noteChoice(set, before))
	c.keepSavedMode(ctx, before)
	return options.amend(answer), nil
}

// awaitFirstRequest keeps a choice that is made just after a prompt from answering that prompt.
// OpenCode 2.2.5 looks up the model and the agent anew for each step.
func (c *Chat) awaitFirstRequest(ctx context.Context, a *agent) {
	c.await(ctx, firstRequestWait, func(c *Chat) bool { // The choice is made either way.
		return c.turn == nil || !c.turn.relayed.Sent() || c.state.Turn.Asked || !a.watcher.Connected
	})
}

// noteChoice takes in what the user has chosen, and returns the defaults that follow from it. It waits.
func (c *Chat) noteChoice(set schema.SetOption, before schema.Session) (follow defaultsToApply) {
	model := before.Option(schema.CategoryModel)
	isMode := set.ConfigID == before.Option(schema.CategoryMode).ID
	c.conn.Do(func() {
		switch value, _ := set.Value.(string); {
		case set.ConfigID == "":
		case isMode && c.choice.unchosen:
			follow = modelAndEffort
		case isMode:
			follow = ifSessionHasNoModel
		case set.ConfigID == model.ID:
			c.choice = choice{defaults: c.choice.defaults}
			if value != model.Current && slices.Contains(model.Values(), value) {
				follow = effortOnly
			}
		default:
			c.choice.unchosen = false
		}
	})
	return follow
}

// chooser sets the options of a session, past the relay.
type chooser struct {
	chat    *Chat
	agent   *agent
	options json.RawMessage
	changed bool
}

// chooserFor begins with the options in an answer.
func (c *Chat) chooserFor(a *agent, answer acp.Message) *chooser {
	return &chooser{chat: c, agent: a, options: answer.Get("result", "configOptions")}
}

// chooser begins with the session's present options, or with none once the turn has ended.
func (t *Turn) chooser() *chooser {
	var options []schema.Option
	t.do(func(c *Chat) { options = c.session.Options })
	return &chooser{chat: t.chat, agent: t.agent, options: json.RawMessage(rawjson.Encode(options))}
}

func (c *chooser) state() schema.Session {
	return schema.Session{Options: schema.Read[[]schema.Option](c.options)}
}

func (c *chooser) current(category string) string {
	value, _ := c.state().Option(category).Current.(string)
	return value
}

// choose does nothing if the value is chosen already, or not on offer.
func (c *chooser) choose(ctx context.Context, category, value string) error {
	option := c.state().Option(category)
	if option.Current == value || !slices.Contains(option.Values(), value) {
		return nil
	}
	var result schema.OptionsUpdate
	set := schema.SetOption{SessionID: c.chat.state.ID, ConfigID: option.ID, Value: value}
	err := c.agent.Call(ctx, acp.MethodSetConfigOption, set, &result)
	if err == nil && result.Options != nil {
		c.options = schema.WithChoice(result.Options, option.ID, value)
		c.changed = true
	}
	return err
}

// publish tells the client of what has been chosen. OpenCode may have told it of a state in between.
func (c *chooser) publish() {
	if !c.changed {
		return
	}
	s := c.chat.session
	c.chat.conn.Do(func() {
		s.Options = c.state().Options
		s.Inject(schema.OptionsUpdate{Kind: acp.UpdateOptions, Options: c.options})
	})
}

// amend publishes, and returns the answer from which the options came with the present ones.
func (c *chooser) amend(answer acp.Message) acp.Message {
	c.publish()
	if !c.changed {
		return answer
	}
	return answer.With(c.options, "result", "configOptions")
}

func (c *chooser) applyDefaults(ctx context.Context, which defaultsToApply) {
	if which == none || c.options == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, defaultsLimit)
	defer cancel()
	chat := c.chat
	agent := c.current(schema.CategoryMode)
	if which == agentModelAndEffort {
		agent = ""
	}
	defaults, err := c.agent.Backend.Defaults(ctx, opencode.Session{ID: chat.state.ID, Dir: chat.state.Dir}, agent)
	isKnown := err == nil
	if isKnown && (which != ifSessionHasNoModel || defaults.Undecided) {
		err = c.chooseDefaults(ctx, defaults, which)
	}
	if err != nil {
		chat.conn.Log.Info("could not apply OpenCode's defaults", "error", err)
	}

	model := c.current(schema.CategoryModel)
	chat.conn.Do(func() {
		choice := &chat.choice
		if isKnown {
			choice.defaults = defaults
			choice.needsCheck = choice.needsCheck || which == ifSessionHasNoModel && defaults.Undecided
		}
		if choice.needsCheck {
			choice.free = choice.defaults.IsFree(model) && model != choice.defaults.Named()
		}
	})
}

func (c *chooser) chooseDefaults(ctx context.Context, defaults opencode.Defaults, which defaultsToApply) error {
	model := defaults.ModelAmong(c.state())
	if which == effortOnly || model == "" {
		model = c.current(schema.CategoryModel)
	}
	err := cmp.Or(c.choose(ctx, schema.CategoryMode, defaults.Agent), c.choose(ctx, schema.CategoryModel, model))
	if err != nil {
		return err
	}
	effort := noEffort
	if model == defaults.Model && slices.Contains(c.state().Option(schema.CategoryEffort).Values(), defaults.Variant) {
		effort = defaults.Variant
	}
	return c.choose(ctx, schema.CategoryEffort, effort)
}
