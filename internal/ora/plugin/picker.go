package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

type discoverParams struct {
	Cwd             string  `json:"cwd"`
	IncludeCommands bool    `json:"includeCommands"`
	Deadline        float64 `json:"deadline"` // in Unix milliseconds
	Skills          struct {
		Revision json.RawMessage `json:"revision"`
		Folders  []string        `json:"directories"`
	} `json:"skills"`
}

func (p *plugin) discover(params json.RawMessage) rest {
	var asked discoverParams
	err := json.Unmarshal(params, &asked)
	if strings.TrimSpace(asked.Cwd) == "" {
		return failed(acp.CodeInvalidParams, "cwd must name the workspace's folder")
	}
	if err != nil {
		return failed(acp.CodeInvalidParams, "includeCommands must be a boolean, and deadline a number")
	}
	p.settings.refresh()
	models := p.models
	return func() (any, error) {
		ctx := p.ctx
		if asked.Deadline > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, time.UnixMilli(int64(asked.Deadline)))
			defer cancel()
		}
		result, err := models.Discover(ctx, discovery.Request{Dir: asked.Cwd, Commands: asked.IncludeCommands, Revision: string(asked.Skills.Revision)})
		if result.Commands != nil {
			ours := chat.Commands(companion.Features(p.launcher, p.settings.current)...)
			result.Commands = withOwnCommands(result.Commands, chat.BesideSkills(ours, asked.Cwd, asked.Skills.Folders))
		}
		if err == nil {
			p.loop.Do(func() { p.served(asked.Cwd, result.Models) })
		}
		return result, withCode(err)
	}
}

func withOwnCommands(theirs []discovery.Command, ours []chat.Command) []discovery.Command {
	return chat.Menu(theirs, func(c discovery.Command) string { return c.Name }, ours, func(c chat.Command) discovery.Command {
		return discovery.Command{Name: c.Name, Description: c.Description, InputHint: c.Hint}
	})
}

// picker is the list that Ora was last given.
type picker struct {
	dir    string
	models []discovery.Model
	served time.Time
}

// served takes an open picker for the sign that a chat is coming.
func (p *plugin) served(dir string, models []discovery.Model) {
	p.picker = picker{dir, models, p.loop.Now()}
	if p.agent != nil && len(models) > 0 {
		p.agent.Warm(dir)
	}
}

// goneModel has a model that the user has chosen, and OpenCode has refused.
var goneModel relay.Slot[string]

// checkChoice is for a saved list that has offered a model which has since gone. It has the next
// turn say so, since Ora shows no reason for a refused choice, and would go on with another model.
func (p *plugin) checkChoice(r *relay.Request) {
	if !r.Calls(acp.MethodSetConfigOption, acp.MethodPrompt) {
		return
	}
	s := r.Session
	option, gone := s.Option(schema.CategoryModel), goneModel.In(s)
	switch {
	case r.Calls(acp.MethodSetConfigOption):
		set := schema.Read[schema.SetOption](r.Body())
		r.OnAnswer(func(answer *relay.Output) {
			if model, _ := set.Value.(string); set.ConfigID == option.ID {
				*gone = ""
				if answer.Err() != nil && r.Cause() == nil && !slices.Contains(s.Option(schema.CategoryModel).Values(), model) {
					*gone, answer.Message = model, answer.Reply(schema.Session{SessionID: s.ID, Options: s.Options})
					p.mendList(s)
				}
			}
		})
	case *gone != "":
		r.Refuse(present.Failure{
			What:   lang.Sprintf("%s is no longer on offer, so your message was not sent", wording.Code(termtext.Line(*gone))),
			Remedy: lang.Sprintf("The list of models is being renewed. Choose another, or send your message again to use %s.", wording.Code(fmt.Sprint(option.Current))),
		})
		*gone = ""
	case s.Dir == p.picker.dir && option.ID != "" && s.Attached.After(p.picker.served):
		// Ora may pass over a choice that the chat does not offer. An older chat may only lack a new model.
		offered := option.Values()
		missing := slices.DeleteFunc(probe.IDs(p.picker.models), func(id string) bool { return slices.Contains(offered, id) })
		p.picker = picker{}
		if len(missing) > 0 {
			present.Notice(s, schema.StatusFailed, lang.Sprintf("This chat uses %s. The picker listed models that are gone", option.Current), strings.Join(missing, "\n"))
			p.mendList(s)
		}
	}
}

func (p *plugin) mendList(s *relay.Session) {
	models, dir := p.models, s.Dir
	p.picker = picker{}
	s.Conn.Go(func(ctx context.Context) {
		_, _ = models.Discover(ctx, discovery.Request{Dir: dir, Refresh: true}) // If it fails, the next request asks again.
	})
}
