package v2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// spellOutCommand shows what V2's slash commands do. Left to itself, V2 ends the
// turn at once and runs the command unseen, where a permission request hangs the
// session. So a command goes to V2 as the ordinary prompt that it stands for.
func (d *driver) spellOutCommand(r *relay.Request) {
	prompt, ok := opencode.Slashed(r)
	if !ok {
		return
	}
	prompt.Resolve(settleTime, func(listed bool) {
		if listed {
			d.spellOut(r, prompt)
		}
	})
}

func (d *driver) spellOut(r *relay.Request, prompt opencode.SlashPrompt) {
	s, params := r.Session, rawjson.Value(r.Session.Params)
	card, prepared := present.NewCard(), false
	card.Draw(s, schema.ToolCall{Status: schema.StatusInProgress, Title: "Preparing /" + prompt.Name})
	r.OnAnswer(func(*relay.Output) {
		if !prepared {
			card.Draw(s, schema.ToolCall{Status: schema.StatusFailed})
		}
	})
	r.Work(0, func(ctx context.Context) func() {
		meaning, err := rehearse(ctx, d.launcher, params, prompt.Name, prompt.Text)
		if err == nil {
			err = choose(ctx, s, meaning.choices)
		}
		return func() {
			if err != nil {
				// Older Oras show nothing of a prompt's error.
				reason := fmt.Sprintf("`/%s` cannot run in this chat: %v. Ask in your own words, or run it in OpenCode's terminal.", prompt.Name, err)
				s.Update(schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text(reason)})
				r.Answer(r.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
				return
			}
			prepared = true
			card.Draw(s, schema.ToolCall{Status: schema.StatusCompleted})
			if strings.HasPrefix(meaning.text, "/") {
				meaning.text = opencode.WordGuard + meaning.text
			}
			r.Message = prompt.WithText(meaning.text)
		}
	})
}

// choose gives the session a command's own agent and model. As in V2's terminal,
// they stay chosen.
func choose(ctx context.Context, s *relay.Session, choices []schema.Option) error {
	for _, choice := range choices {
		now := schema.OptionsUpdate{Kind: acp.UpdateOptions}
		if err := s.Call(ctx, acp.MethodSetConfigOption, schema.SetOption{SessionID: s.ID, ConfigID: choice.ID, Value: choice.Current}, &now); err != nil {
			return fmt.Errorf("it needs the %s %v, which cannot be chosen here", choice.ID, choice.Current)
		}
		s.Conn.Do(func() { s.Update(now) })
	}
	return nil
}

// showCompaction returns the hook that gives a compaction a card. Replayed history
// has only the ends of compactions, and gets none.
func showCompaction() func(*relay.Output) {
	running := relay.Slot[*present.Card]{PerProcess: true}
	return func(o *relay.Output) {
		if o.Update() != acp.UpdateSessionInfo {
			return
		}
		mark, card := schema.ReadUpdate[sessionInfo](o.Body()).Meta.Compaction, running.In(o.Session)
		switch {
		case mark.Status == "started":
			*card = present.NewCard()
			(*card).Draw(o.Session, schema.ToolCall{Status: schema.StatusInProgress, Title: "Compacting the conversation"})
		case mark.Status != "" && *card != nil:
			end := schema.ToolCall{Status: schema.StatusCompleted}
			if mark.Status != "completed" {
				end = schema.ToolCall{Status: schema.StatusFailed, Content: present.Markdown(mark.Error.Message)}
			}
			(*card).Draw(o.Session, end)
			*card = nil
		}
	}
}

const (
	rehearsalLimit = 2 * time.Minute
	// lateCommandWait is for the commands that V2's first menu may lack: those of
	// configs and MCP servers.
	lateCommandWait = 15 * time.Second

	// dummy names two things that the rehearsal's config adds: an agent, and a
	// command that switches the session to noModel, which does not exist.
	dummy   = product.Name + "-rehearsal"
	noModel = dummy + "/none"
)

var errNoPrompt = errors.New("OpenCode 2.x runs it in the background, as a subtask or a goal, " +
	"where its output and its permission requests would not reach you")

// meaning is what a slash command stands for.
type meaning struct {
	text    string
	choices []schema.Option // its own model, effort and agent, if any
}

// A rehearsal learns what a command stands for. V2 has no way to ask, and its
// commands come from itself, configs, Markdown files, plugins and MCP servers.
// So the command is run, in a throwaway V2 that stores nothing, allows no tool
// and has chosen a model that does not exist, and the prompt is read back. Only
// a command that names its own model starts a request, which is cut short.
type rehearsal struct {
	process *opencode.Process
	setup   rawjson.Value
	session string
	name    string // of the command
	loaded  func() // is called when V2 knows the command

	mu   sync.Mutex
	said []string // the user's messages, as session/load replays them
}

// rehearse runs text, which calls the command name, in a session like the one
// that setup opened.
func rehearse(ctx context.Context, l *opencode.Launcher, setup rawjson.Value, name, text string) (meaning, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, rehearsalLimit, errors.New("OpenCode took too long to prepare it"))
	defer cancel()
	loading, loaded := context.WithCancel(ctx)
	defer loaded()
	r := &rehearsal{setup: setup.Without("sessionId"), name: name, loaded: loaded}
	needsMCP := strings.Contains(name, ":") // An MCP server's prompts are named server:prompt.
	if !needsMCP {
		r.setup = r.setup.With(rawjson.Value("[]"), "mcpServers")
	}
	var err error
	r.process, err = l.Start(ctx, opencode.Options{
		Dir: schema.Read[schema.OpenSession](json.RawMessage(setup)).Cwd, NoHistory: true, NoMCP: !needsMCP, Notify: r.notify,
		Configure: func(config rawjson.Value) rawjson.Value {
			return config.
				With(rawjson.Value(`{"*":"deny"}`), "permission").
				With(rawjson.Value(`{"mode":"primary"}`), "agent", dummy).
				With(rawjson.Encode(dummy), "default_agent").
				With(rawjson.Value(`{"template":"`+dummy+`","model":"`+noModel+`"}`), "command", dummy)
		},
	})
	if err != nil {
		return meaning{}, err
	}
	defer r.process.Stop(0)
	found, err := r.run(ctx, loading.Done(), text)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return found, err
}

func (r *rehearsal) run(ctx context.Context, loaded <-chan struct{}, text string) (meaning, error) {
	var session schema.Session
	if err := r.process.Call(ctx, acp.MethodSessionNew, json.RawMessage(r.setup), &session); err != nil {
		return meaning{}, fmt.Errorf("OpenCode could not open a session to prepare it in (%w)", err)
	}
	r.session = session.SessionID
	r.setup = r.setup.With(rawjson.Encode(r.session), "sessionId")
	select {
	case <-loaded: // Until then V2 would take the command for text.
	case <-time.After(lateCommandWait):
		return meaning{}, errors.New("OpenCode did not load it in time")
	}
	for _, command := range []string{"/" + dummy, text} {
		if err := r.say(ctx, command); err != nil {
			return meaning{}, fmt.Errorf("OpenCode could not prepare it (%w)", err)
		}
	}
	// Closing is the only way to interrupt what runs outside a turn.
	_ = r.process.Call(ctx, acp.MethodSessionClose, schema.SessionRef{SessionID: session.SessionID}, nil)
	var found meaning
	var err error
	if found.text, err = r.readBack(ctx, &session); err != nil {
		return found, err
	}
	found.choices = slices.DeleteFunc(session.Options, func(o schema.Option) bool { return o.Current == noModel || o.Current == dummy })
	if found.text == "" {
		// The prompt may still be queued, and only a turn stores it. This one fails for want of a model.
		if r.say(ctx, "/"+dummy) == nil {
			_ = r.say(ctx, "")
		}
		if found.text, err = r.readBack(ctx, nil); err == nil && found.text == "" {
			err = errNoPrompt
		}
	}
	return found, err
}

func (r *rehearsal) say(ctx context.Context, text string) error {
	prompt := schema.Prompt{SessionID: r.session, Blocks: []schema.Block{schema.Text(text)}}
	return r.process.Call(ctx, acp.MethodPrompt, prompt, nil)
}

// readBack loads the session, and returns what the command has said in it.
func (r *rehearsal) readBack(ctx context.Context, result any) (string, error) {
	err := r.process.Call(ctx, acp.MethodSessionLoad, json.RawMessage(r.setup), result)
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.TrimFunc(strings.Join(r.said, "\n\n"), opencode.IsBlank), err
}

func (r *rehearsal) notify(m acp.Message) {
	commands := schema.ReadUpdate[schema.CommandsUpdate[schema.Command]](m.Body()).Commands
	lists := func(name string) bool {
		return slices.ContainsFunc(commands, func(c schema.Command) bool { return c.Name == name })
	}
	if lists(dummy) && lists(r.name) {
		r.loaded()
	}
	if text := schema.ReadUpdate[schema.Chunk](m.Body()).Content.Text; m.Update() == acp.UpdateUserMessage && text != dummy {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.said = append(r.said, text)
	}
}
