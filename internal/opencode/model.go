package opencode

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// checkModel keeps a prompt from going, without a word, to a model that the user has not chosen.
func (p *Process) checkModel(r *relay.Request, child *relay.Child) {
	if !r.IsPrompt() {
		return
	}
	s := r.Session
	state := choices.In(s)
	named := state.defaults.Named()
	model, _ := s.Option(schema.CategoryModel).Current.(string)
	switch {
	case state.needsCheck && named != "" && named != model:
		p.requireNamedModel(r, child, named)
	case !state.defaults.IsFree(model) || model == named:
		state.needsCheck = false
	case s.Conn.Kind() != relay.Terminal:
		p.tellOfFreeModel(r, model)
	case state.needsCheck:
		r.Refuse(present.Failure{
			What: lang.Sprintf("nothing was sent, because no provider is logged in and no model is chosen"),
			Remedy: lang.Sprintf("To use a free hosted model, whose provider may keep what it is sent, "+
				"pass `--model %s` or make it the default with `setup --model %[1]s`. Or log in:", model),
			Command: p.Launcher.LoginLine(),
		})
	}
}

// requireNamedModel is for a session that lacks the model which its config names. OpenCode
// (1.19.5, 2.2.5) then picks another, of any provider.
func (p *Process) requireNamedModel(r *relay.Request, child *relay.Child, named string) {
	s := r.Session
	isOffered := func() bool { return slices.Contains(s.Option(schema.CategoryModel).Values(), named) }
	lateList, _ := p.Generation.Probe.Revisions(nil) // A local server's models may still be coming.
	r.Await(lateList, isOffered, func() {
		dir := s.Dir
		offered := isOffered()
		c := chooser{process: p, session: s.ID, options: json.RawMessage(rawjson.Encode(s.Options))}
		r.Work(0, func(ctx context.Context) func() {
			if offered && c.choose(ctx, schema.CategoryModel, named) == nil {
				return func() {
					choices.In(s).needsCheck = false
					s.FreeByDefault = false
					s.Relay(schema.OptionsUpdate{Kind: acp.UpdateOptions, Options: c.options})
				}
			}
			failure := p.missingModel(ctx, dir, named)
			return func() {
				r.Refuse(failure)
				child.Retire("it would not notice a login or a mended config")
			}
		})
	})
}

func (p *Process) missingModel(ctx context.Context, dir, model string) present.Failure {
	place, _ := config.Read(ctx, p.Launcher.Workspace(p.CLI, dir), func(s config.Snapshot) string {
		written, path := s.DefaultModel()
		if !strings.HasPrefix(written, model) {
			return "" // An agent names it.
		}
		return config.Place(path, "model")
	})
	return present.Failure{
		What: lang.Sprintf("nothing was sent, because your config names the model %s, which is not on offer",
			wording.Code(termtext.Line(model))),
		Words:   place,
		Remedy:  lang.Sprintf("Choose another model, correct its name, or log in to its provider:"),
		Command: p.Launcher.LoginLine(),
	}
}

func (p *Process) tellOfFreeModel(r *relay.Request, model string) {
	session := r.Session.ID
	r.Work(0, func(context.Context) func() {
		if !p.Launcher.firstTime("free model", session) {
			return nil
		}
		return func() {
			present.Remark(r, lang.Sprintf("This chat is on %s, a free hosted model whose provider may keep what it is sent. "+
				"`/login` shows how to use a provider of your own.", wording.Code(termtext.Line(model))))
		}
	})
}
