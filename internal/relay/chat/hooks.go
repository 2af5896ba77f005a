package chat

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// deliveryLimit is how long a turn's answer waits for attachers to note that their
// text has arrived, so that the next prompt does not carry it again.
const deliveryLimit = 2 * time.Second

// dispatcher answers our commands, lists them, and carries attachments.
type dispatcher struct {
	commands  []Command
	attachers []Attacher
}

// outcome is what becomes of a prompt: an answer, or the prompt to pass on.
type outcome struct {
	acp.Message
	deliveries []func()
}

func (d *dispatcher) prompt(r *relay.Request) {
	s := r.Session
	if !r.IsPrompt() || !s.IsOpen() {
		return
	}
	turn := &Turn{Session: SessionOf(s), Conn: s.Conn, request: r, turn: s.Turn, card: present.NewCard()}
	prompt, menu := r.Message, s.Commands
	r.Work(0, func(ctx context.Context) func() {
		result := d.serve(ctx, prompt, turn, menu)
		return func() {
			if result.Kind() == acp.Response {
				r.Answer(result.Message)
				return
			}
			r.Message = result.Message
			r.OnAnswer(confirm(result.deliveries))
		}
	})
}

// confirm returns the hook that tells attachers of a turn that has ended well.
func confirm(deliveries []func()) func(*relay.Output) {
	return func(answer *relay.Output) {
		if len(deliveries) == 0 || answer.Err() != nil || schema.Read[schema.TurnEnd](answer.Body()).StopReason == schema.StopCancelled {
			return
		}
		answer.Work(deliveryLimit, func(context.Context) func() {
			for _, delivered := range deliveries {
				delivered()
			}
			return nil
		})
	}
}

// serve decides what becomes of a prompt. Menu has the agent's own commands.
func (d *dispatcher) serve(ctx context.Context, m acp.Message, turn *Turn, menu []string) outcome {
	// Most prompts need nothing from us, and some are megabytes long.
	pending := slices.ContainsFunc(d.attachers, func(a Attacher) bool { return a.Pending(turn.Session.ID) })
	var prompt schema.Prompt
	if !pending && !mayBeCommand(m) || m.Decode(&prompt) != nil {
		return outcome{Message: m}
	}
	turn.Text = typed(prompt)
	name, arguments := splitCommand(turn.Text)
	if i := index(d.commands, name); i >= 0 {
		turn.Text = arguments
		return d.run(ctx, d.commands[i], m, turn)
	}
	// OpenCode always knows /compact, and does not always list it.
	if name == "compact" || name != "" && slices.Contains(menu, name) {
		return outcome{Message: m}
	}
	blocks, deliveries := d.attach(ctx, turn)
	if len(blocks) > 0 {
		m = m.With(slices.Concat(blocks, schema.Read[schema.RawPrompt](m.Body()).Blocks), "params", "prompt")
	}
	return outcome{m, deliveries}
}

// mayBeCommand reports whether any text block begins with a slash.
func mayBeCommand(prompt acp.Message) bool {
	for block := range rawjson.Value(prompt.Body()).Get("prompt").Elements() {
		opening := block.Get("text").Opening(256)
		if strings.HasPrefix(strings.TrimSpace(strings.TrimPrefix(opening, "\ufeff")), "/") {
			return true
		}
	}
	return false
}

// typed returns what the user wrote in a prompt, without the list of skills
// that Ora may add as a block of its own.
func typed(prompt schema.Prompt) string {
	var texts []string
	for _, block := range prompt.Blocks {
		if block.Type == "text" && !strings.HasPrefix(strings.TrimSpace(block.Text), "<available_skills") {
			texts = append(texts, block.Text)
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(strings.Join(texts, "\n"), "\ufeff"))
}

// splitCommand splits "/name rest". Without a slash, name is "".
func splitCommand(text string) (name, rest string) {
	name, slashed := strings.CutPrefix(text, "/")
	if !slashed {
		return "", text
	}
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		return name[:end], strings.TrimSpace(name[end:])
	}
	return name, ""
}

func (d *dispatcher) run(ctx context.Context, command Command, prompt acp.Message, turn *Turn) outcome {
	err := command.Run(ctx, turn)
	turn.closeCard(err == nil && ctx.Err() == nil)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		// Older Oras show nothing of a prompt's error.
		turn.Say("`/" + command.Name + "`: " + err.Error())
	case turn.forward:
		turn.Text = ""
		if blocks, deliveries := d.attach(ctx, turn); len(blocks) > 0 {
			return outcome{prompt.With(blocks, "params", "prompt"), deliveries}
		}
	}
	return outcome{Message: prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})}
}

// attach collects the attachers' texts. One that fails is left for the next
// prompt: the chat matters more.
func (d *dispatcher) attach(ctx context.Context, turn *Turn) (blocks []json.RawMessage, deliveries []func()) {
	for _, attacher := range d.attachers {
		if !attacher.Pending(turn.Session.ID) {
			continue
		}
		text, delivered, err := attacher.Attach(ctx, turn)
		if err != nil {
			turn.Conn.Log.Warn("could not attach to a prompt", "error", err)
			continue
		}
		if text != "" { // V1 joins blocks with nothing between them.
			blocks = append(blocks, json.RawMessage(rawjson.Encode(schema.Text(paragraph(text)))))
		}
		if delivered != nil {
			deliveries = append(deliveries, delivered)
		}
	}
	return blocks, deliveries
}

// extendMenu adds our commands to OpenCode's.
func (d *dispatcher) extendMenu(o *relay.Output) {
	if o.Update() != acp.UpdateCommands || len(d.commands) == 0 {
		return
	}
	theirs := schema.ReadUpdate[schema.CommandsUpdate[json.RawMessage]](o.Body()).Commands
	menu := MakeRoom(theirs, func(entry json.RawMessage) string { return schema.Read[schema.Command](entry).Name }, d.commands)
	for _, command := range d.commands {
		entry := schema.Command{Name: command.Name, Description: command.Description}
		if command.Hint != "" {
			entry.Input = &schema.CommandInput{Hint: command.Hint}
		}
		menu = append(menu, json.RawMessage(rawjson.Encode(entry)))
	}
	o.Message = o.With(menu, "params", "update", "availableCommands")
}
