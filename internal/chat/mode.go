package chat

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Modes returns the option that has OpenCode's primary agents. It wakes the session, so that the list is today's.
func (t *Turn) Modes(ctx context.Context) (option schema.Option, err error) {
	_, err = t.Process(ctx)
	t.do(func(c *Chat) { option = c.session.Option(schema.CategoryMode) })
	return option, err
}

// SetMode chooses one of [Turn.Modes], and keeps it for when the chat is opened again.
func (t *Turn) SetMode(ctx context.Context, mode string) error {
	options := t.chooser()
	before := options.state()
	if err := options.chooseMode(ctx, mode); err != nil {
		return err
	}
	set := schema.SetOption{ConfigID: before.Option(schema.CategoryMode).ID}
	options.applyDefaults(ctx, t.chat.noteChoice(set, before))
	options.publish()
	t.chat.saveMode(mode)
	return nil
}

// chooseMode also tells a client that knows only ACP's older way of showing modes.
func (c *chooser) chooseMode(ctx context.Context, mode string) error {
	err := c.choose(ctx, schema.CategoryMode, mode)
	if c.changed {
		c.chat.conn.Do(func() { c.chat.session.Inject(schema.ModeUpdate{Kind: acp.UpdateMode, Mode: mode}) })
	}
	return err
}

func (c *Chat) saveMode(mode string) {
	if err := c.record.Change(func(r *record.Record) { r.Mode = mode }); err != nil {
		c.conn.Log.Warn("a chat's mode may be lost when it is reopened", "error", err)
	}
}

// keepSavedMode keeps a saved mode from outlasting a choice in the editor's own picker.
func (c *Chat) keepSavedMode(ctx context.Context, before schema.Session) {
	var mode string
	c.conn.Do(func() { mode = c.chosen(schema.CategoryMode) })
	if mode == "" || mode == before.Option(schema.CategoryMode).Current {
		return
	}
	if saved, _ := c.record.Load(ctx); saved.Mode != "" { // One that cannot be read restores nothing.
		c.saveMode(mode)
	}
}

// showMode names a mode other than the default, which OpenCode lists first.
func (t *Turn) showMode() {
	t.do(func(c *Chat) {
		mode := c.chosen(schema.CategoryMode)
		title := lang.Sprintf("Agent: %s", termtext.Line(mode))
		if mode == planMode {
			title = lang.Sprintf("Plan mode: nothing is changed unless you allow it. `/build` switches back.")
		}
		if offered := c.session.Option(schema.CategoryMode).Values(); len(offered) > 0 && mode != offered[0] {
			c.emit(&event.Notice{Level: event.Mode, Title: title})
		}
	})
}

const planMode = "plan"

func (c *Chat) isPlanning() bool {
	wasPlanning := c.turn != nil && c.turn.kept != nil && c.turn.kept.Option(schema.CategoryMode).Current == planMode
	return wasPlanning || c.chosen(schema.CategoryMode) == planMode
}

// keepOptions is for one of OpenCode's commands. In 2.2.5, one that names an agent or a model leaves the session
// with those. Restore puts the user's back, unless they have chosen others meanwhile.
func (t *Turn) keepOptions() (restore func(context.Context)) {
	t.do(func(c *Chat) { t.kept = &schema.Session{Options: slices.Clone(c.session.Options)} })
	return func(ctx context.Context) {
		var kept schema.Session
		t.do(func(*Chat) { kept.Options = slices.Clone(t.kept.Options) })
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), opencode.StopLimit)
		defer cancel()
		options := t.chooser()
		for _, category := range []string{schema.CategoryMode, schema.CategoryModel, schema.CategoryEffort} {
			value, _ := kept.Option(category).Current.(string)
			if err := options.choose(ctx, category, value); err != nil {
				t.Log.Warn("a command has left the chat with its own agent or model", "error", err)
			}
		}
		options.publish()
	}
}

// IsPlanning reports whether the chat is in plan mode.
func (t *Turn) IsPlanning() (is bool) {
	t.do(func(c *Chat) { is = c.isPlanning() })
	return is
}
