package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// checkModel keeps a prompt from going, without a word, to a model that the user has not chosen.
func (t *Turn) checkModel(ctx context.Context) error {
	var chosen choice
	var model string
	t.do(func(c *Chat) {
		chosen = c.choice
		model = c.chosen(schema.CategoryModel)
	})
	launcher := t.agent.Launcher
	switch named := chosen.defaults.Named(); {
	case chosen.needsCheck && named != "" && named != model:
		return t.requireNamedModel(ctx, named)
	case !chosen.defaults.IsFree(model) || model == named:
		t.do(func(c *Chat) { c.choice.needsCheck = false })
	case !t.chat.conn.config.View.Unattended:
		if launcher.FirstTime("free model", t.Session.ID) {
			t.emit(&event.Notice{Level: event.Remark, Title: lang.Sprintf(
				"This chat is on %s, a free hosted model whose provider may keep what it is sent. "+
					"`/login` shows how to use a provider of your own.", wording.Code(termtext.Line(model)))})
		}
	case chosen.needsCheck:
		return &event.Failure{
			What: lang.Sprintf("nothing was sent, because no provider is logged in and no model is chosen"),
			Remedy: lang.Sprintf("To use a free hosted model, whose provider may keep what it is sent, "+
				"pass `--model %s` or make it the default with `setup --model %[1]s`. Or log in:", model),
			Command: launcher.LoginLine(),
		}
	}
	return nil
}

// requireNamedModel is for a session that lacks the model which its config names. OpenCode
// (1.19.5, 2.2.5) then picks another, of any provider.
func (t *Turn) requireNamedModel(ctx context.Context, named string) error {
	a := t.agent
	isOffered := t.chat.await(ctx, a.Generation.Probe.Lateness, func(c *Chat) bool { // A local server may be late.
		return slices.Contains(c.session.Option(schema.CategoryModel).Values(), named)
	})
	if chooser := t.chooser(); isOffered && chooser.choose(ctx, schema.CategoryModel, named) == nil {
		chooser.publish()
		t.do(func(c *Chat) {
			c.choice.needsCheck = false
			c.choice.free = false
		})
		return nil
	}

	a.retire("it would not notice a login or a mended config")
	place, _ := config.Read(ctx, a.Launcher.Workspace(a.CLI, t.Session.Dir), func(s config.Snapshot) string {
		written, path := s.DefaultModel()
		if !strings.HasPrefix(written, named) {
			return "" // An agent names it.
		}
		return config.Place(path, "model")
	})
	return &event.Failure{
		What: lang.Sprintf("nothing was sent, because your config names the model %s, which is not on offer",
			wording.Code(termtext.Line(named))),
		Words:   place,
		Remedy:  lang.Sprintf("Choose another model, correct its name, or log in to its provider:"),
		Command: a.Launcher.LoginLine(),
	}
}

// Picker is a client's list of models, which may have been saved some time ago. Its methods run at the ordering point.
type Picker interface {
	// Take returns the models that it showed for dir before a moment, once.
	Take(dir string, before time.Time) []string
	// Renew has the list for dir asked for anew.
	Renew(dir string)
}

// excuseRefusal is for a model that the picker has offered, and that has since gone. It has the next
// turn say so, since Ora shows no reason for a refused choice, and would go on with another model. It waits.
func (c *Chat) excuseRefusal(r *relay.Request, refusal acp.Message, set schema.SetOption) acp.Message {
	picker := c.conn.config.Picker
	model, _ := set.Value.(string)
	c.conn.Do(func() {
		option := c.session.Option(schema.CategoryModel)
		isGone := set.ConfigID == option.ID && r.Cause() == nil && !slices.Contains(option.Values(), model)
		if picker != nil && isGone && !r.Restores() {
			c.choice.gone = model
			refusal = refusal.Reply(schema.Session{SessionID: c.session.ID, Options: c.session.Options})
			picker.Renew(c.session.Dir)
		}
	})
	return refusal
}

// checkPicker tells the user of models that the picker has offered, and that the chat does not.
func (t *Turn) checkPicker() (err error) {
	t.do(func(c *Chat) {
		picker := c.conn.config.Picker
		option := c.session.Option(schema.CategoryModel)
		if gone := c.choice.gone; gone != "" {
			c.choice.gone = ""
			err = &event.Failure{
				What: lang.Sprintf("%s is no longer on offer, so your message was not sent",
					wording.Code(termtext.Line(gone))),
				Remedy: lang.Sprintf(
					"The list of models is being renewed. Choose another, or send your message again to use %s.",
					wording.Code(fmt.Sprint(option.Current))),
			}
		}
		if err != nil || picker == nil || option.ID == "" {
			return
		}
		// Ora may pass over a choice that the chat does not offer. An older chat may only lack a new model.
		offered := option.Values()
		listed := picker.Take(c.session.Dir, c.session.Attached)
		if missing := record.Without(listed, offered...); len(missing) > 0 {
			title := lang.Sprintf("This chat uses %s. The picker listed models that are gone", option.Current)
			c.emit(&event.Notice{Level: event.Warning, Title: title, Text: strings.Join(missing, "\n")})
			picker.Renew(c.session.Dir)
		}
	})
	return err
}
