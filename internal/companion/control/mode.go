package control

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// modes switches a chat between OpenCode's primary agents. It keeps each choice in a file,
// because 1.x forgets one that no prompt has used.
type modes struct{ stateDir string }

type savedMode struct {
	Agent string `json:"agent"`
}

func (m modes) file(session string) state.File[savedMode] {
	return state.File[savedMode]{Path: filepath.Join(m.stateDir, "modes", fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(session)))), Format: 1}
}

func (m modes) save(session, agent string) error {
	return m.file(session).Update(func(saved *savedMode) error {
		saved.Agent = agent
		return nil
	})
}

func (m modes) switchTo(agent string) func(context.Context, *chat.Turn) error {
	return func(ctx context.Context, turn *chat.Turn) error { return m.choose(ctx, turn, agent, turn.Text) }
}

func (m modes) agent(ctx context.Context, turn *chat.Turn) error {
	if name := strings.Fields(turn.Text); len(name) > 0 {
		return m.choose(ctx, turn, name[0], strings.TrimSpace(turn.Text[len(name[0]):]))
	}
	option, err := agentsOf(ctx, turn)
	if err != nil {
		return err
	}
	var lines []string
	for _, choice := range option.Offered() {
		line := "- " + wording.Code(termtext.Line(choice.Value))
		if choice.Value == option.Current {
			line += " **" + lang.Sprintf("(current)") + "**"
		}
		lines = append(lines, line+" "+wording.Plain(termtext.Brief(choice.Description, 200)))
	}
	turn.Say(strings.Join(lines, "\n") + "\n\n" + lang.Sprintf("Switch with `/agent NAME`."))
	return nil
}

// agentsOf wakes the session, so that the list is today's.
func agentsOf(ctx context.Context, turn *chat.Turn) (option schema.Option, err error) {
	err = turn.UseAgent(ctx, func(relay.Agent) error {
		turn.Do(func(s *relay.Session) { option = s.Option(schema.CategoryMode) })
		return nil
	})
	return option, err
}

func (m modes) choose(ctx context.Context, turn *chat.Turn, name, prompt string) error {
	option, err := agentsOf(ctx, turn)
	if err != nil {
		return err
	}
	offered := option.Values()
	i := slices.IndexFunc(offered, func(agent string) bool {
		return strings.EqualFold(agent, strings.Trim(name, `"'“”‘’＂＇「」`))
	})
	if i < 0 {
		return lang.Errorf("there is no agent %s: choose from %s", wording.Code(termtext.Brief(name, 80)), wording.Plain(strings.Join(offered, ", ")))
	}
	done := make(chan error, 1)
	turn.Do(func(s *relay.Session) { set(s, option.ID, offered[i], func(err error) { done <- err }) })
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return err
	}
	if err := m.save(turn.Session.ID, offered[i]); err != nil {
		turn.Conn.Log.Warn("a chat's mode may be lost when it is reopened", "error", err)
	}
	switch {
	case prompt != "":
		turn.Forward(prompt)
	case offered[i] == "plan":
		turn.Say(lang.Sprintf("**Plan mode.** The model's editing tools are off. Shell commands, MCP tools and subagents are not, and can still change files. `/build` switches back."))
	case offered[i] == "build":
		turn.Say(lang.Sprintf("**Build mode.** The model can edit files."))
	default:
		turn.Say(lang.Sprintf("The agent is now %s.", wording.Code(offered[i])))
	}
	return nil
}

// set chooses an agent, and tells the client's picker.
func set(s *relay.Session, option, agent string, done func(error)) {
	s.Call(acp.MethodSetConfigOption, schema.SetOption{SessionID: s.ID, ConfigID: option, Value: agent}, func(answer acp.Message) {
		if options := schema.Read[schema.OptionsUpdate](answer.Body()).Options; options != nil {
			s.Update(schema.OptionsUpdate{Kind: acp.UpdateOptions, Options: options})
			s.Update(schema.ModeUpdate{Kind: acp.UpdateMode, Mode: agent})
		}
		done(answer.Err())
	})
}

func (m modes) request(r *relay.Request) {
	s := r.Session
	switch {
	case r.IsPrompt():
		r.Await(relay.StartLimit, func() bool { return !*restoring.In(s) }, func() { showMode(s) })
	case r.Calls(acp.MethodSessionLoad, acp.MethodSessionResume):
		r.OnAnswer(m.restore)
	case r.Calls(acp.MethodSetConfigOption, acp.MethodSetMode):
		before := s.Option(schema.CategoryMode).Current
		r.OnAnswer(func(answer *relay.Output) {
			if agent, _ := s.Option(schema.CategoryMode).Current.(string); agent != "" && agent != before {
				answer.Work(0, func(context.Context) func() {
					if m.file(s.ID).Exists() {
						_ = m.save(s.ID, agent) // The editor's own picker has shown the choice.
					}
					return nil
				})
			}
		})
	case r.Calls(acp.MethodSessionDelete):
		s.Conn.Go(func(context.Context) { _ = os.Remove(m.file(s.ID).Path) })
	}
}

// restoring is set while a saved mode is being chosen.
var restoring relay.Slot[bool]

func (m modes) restore(answer *relay.Output) {
	s := answer.Session
	if answer.Err() != nil {
		return
	}
	answer.Work(0, func(context.Context) func() {
		saved, err := m.file(s.ID).LoadOrZero()
		return func() {
			if err != nil {
				s.Conn.Log.Warn("cannot restore a chat's mode", "error", err)
			}
			if option := s.Option(schema.CategoryMode); saved.Agent != option.Current && slices.Contains(option.Values(), saved.Agent) {
				*restoring.In(s) = true
				set(s, option.ID, saved.Agent, func(error) { *restoring.In(s) = false }) // If it fails, each turn shows the mode that it has.
			}
		}
	})
}

// showMode names a mode other than the default, which OpenCode lists first. Ora shows it nowhere else.
func showMode(s *relay.Session) {
	option := s.Option(schema.CategoryMode)
	agent, _ := option.Current.(string)
	switch offered := option.Values(); {
	case s.Conn.Kind() != relay.Ora || len(offered) == 0 || agent == offered[0]:
	case agent == "plan":
		present.NewCard().Draw(s, schema.ToolCall{Kind: "switch_mode", Status: schema.StatusCompleted, Title: lang.Sprintf("Plan mode: no edits, but commands can still write")})
	default:
		present.NewCard().Draw(s, schema.ToolCall{Kind: "switch_mode", Status: schema.StatusCompleted, Title: lang.Sprintf("Agent: %s", termtext.Line(agent))})
	}
}
