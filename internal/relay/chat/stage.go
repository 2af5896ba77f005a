package chat

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// stage answers our commands, lists them, and carries attachments.
type stage struct {
	host      Host
	commands  []Command
	attachers []Attacher

	mu       sync.Mutex
	menus    map[string][]string // OpenCode's own commands, by session
	carrying map[acp.ID][]func() // what to tell attachers, by prompt
}

func newStage(host Host, features []Feature) *stage {
	s := &stage{host: host, commands: Commands(features...), menus: map[string][]string{}, carrying: map[acp.ID][]func(){}}
	for _, feature := range features {
		if feature.Attacher != nil {
			s.attachers = append(s.attachers, feature.Attacher)
		}
	}
	return s
}

func (*stage) Wants() []string {
	return []string{acp.MethodPrompt, acp.MethodSessionClose, acp.UpdateCommands}
}

func (s *stage) FromClient(m acp.Message, link *acp.Link) {
	session := s.host.Session(m.Session())
	if m.Method() != acp.MethodPrompt || m.Kind() != acp.Request || session.ID == "" {
		link.ToAgent(m)
		return
	}
	// Most prompts need nothing from us, and some are megabytes long.
	pending := slices.ContainsFunc(s.attachers, func(a Attacher) bool { return a.Pending(session.ID) })
	var prompt schema.Prompt
	if !pending && !mayBeCommand(m) || m.Decode(&prompt) != nil {
		link.ToAgent(m)
		return
	}

	text := typed(prompt)
	name, arguments := splitCommand(text)
	if command, ours := find(s.commands, name); ours {
		link.Defer(m, func(ctx context.Context) acp.Message {
			return s.run(ctx, command, m, newTurn(session, arguments, link))
		})
	} else if pending && !s.onMenu(session.ID, name) {
		link.Defer(m, func(ctx context.Context) acp.Message {
			attached, _ := s.attach(ctx, m, newTurn(session, text, link))
			return attached
		})
	} else {
		link.ToAgent(m)
	}
}

// mayBeCommand reports whether any text block begins with a slash.
func mayBeCommand(prompt acp.Message) bool {
	for block := range rawjson.Value(prompt.Body()).Get("prompt").Elements() {
		if opening := block.Get("text").Opening(256); strings.HasPrefix(strings.TrimSpace(strings.TrimPrefix(opening, "\ufeff")), "/") {
			return true
		}
	}
	return false
}

func (s *stage) FromAgent(m acp.Message, link *acp.Link) {
	switch {
	case m.Update() == acp.UpdateCommands:
		m = s.list(m)
	case m.Method() == acp.MethodSessionClose:
		s.mu.Lock()
		delete(s.menus, m.Session())
		s.mu.Unlock()
	case m.Kind() == acp.Response:
		s.mu.Lock()
		deliveries := s.carrying[m.ID()]
		delete(s.carrying, m.ID())
		s.mu.Unlock()
		if m.Err() == nil && m.Text("result", "stopReason") != schema.StopCancelled {
			for _, delivered := range deliveries {
				delivered()
			}
		}
	}
	link.ToClient(m)
}

func (s *stage) onMenu(session, name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// OpenCode always knows /compact, and does not always list it.
	return name == "compact" || name != "" && slices.Contains(s.menus[session], name)
}

// list adds our commands to OpenCode's.
func (s *stage) list(update acp.Message) acp.Message {
	path := []string{"params", "update", "availableCommands"}
	theirs := slices.Collect(rawjson.Value(update.Get(path...)).Elements())
	var menu []any
	var names []string
	for _, entry := range MakeRoom(theirs, nameOf, s.commands) {
		menu, names = append(menu, json.RawMessage(entry)), append(names, nameOf(entry))
	}
	s.mu.Lock()
	s.menus[update.Session()] = names
	s.mu.Unlock()
	if len(s.commands) == 0 {
		return update
	}
	for _, command := range s.commands {
		entry := schema.Command{Name: command.Name, Description: command.Description}
		if command.Hint != "" {
			entry.Input = &schema.CommandInput{Hint: command.Hint}
		}
		menu = append(menu, entry)
	}
	return update.With(menu, path...)
}

func nameOf(command rawjson.Value) string { return command.Get("name").Text() }

func (s *stage) run(ctx context.Context, command Command, prompt acp.Message, turn *Turn) acp.Message {
	err := command.Run(ctx, turn)
	turn.closeCard(err == nil && ctx.Err() == nil)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		// Older Oras show nothing of a prompt's error.
		turn.Say("`/" + command.Name + "`: " + err.Error())
	case turn.forward:
		turn.Text = ""
		if attached, ok := s.attach(ctx, prompt.With([]schema.Block{}, "params", "prompt"), turn); ok {
			return attached
		}
	}
	return prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})
}

// attach puts the attachers' texts before the prompt's own blocks. One that
// fails is left for the next prompt: the chat matters more.
func (s *stage) attach(ctx context.Context, prompt acp.Message, turn *Turn) (acp.Message, bool) {
	var blocks []any
	var deliveries []func()
	for _, attacher := range s.attachers {
		if !attacher.Pending(turn.Session.ID) {
			continue
		}
		text, delivered, err := attacher.Attach(ctx, turn)
		if err != nil {
			s.host.Launcher.Log.Warn("could not attach to a prompt", "error", err)
			continue
		}
		if text != "" {
			// V1 joins blocks with nothing between them.
			blocks = append(blocks, schema.Text(strings.TrimRight(text, "\n")+"\n\n"))
		}
		if delivered != nil {
			deliveries = append(deliveries, delivered)
		}
	}
	if len(blocks) == 0 && turn.forward || ctx.Err() != nil {
		return prompt, false
	}
	s.mu.Lock()
	s.carrying[prompt.ID()] = deliveries
	s.mu.Unlock()
	if len(blocks) == 0 {
		return prompt, true
	}
	for block := range rawjson.Value(prompt.Body()).Get("prompt").Elements() {
		blocks = append(blocks, json.RawMessage(block))
	}
	return prompt.With(blocks, "params", "prompt"), true
}
