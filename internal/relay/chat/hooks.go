package chat

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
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
	replay    replay
}

// outcome is what becomes of a prompt: an answer, or the prompt to pass on.
type outcome struct {
	acp.Message
	deliveries []func()
}

// menuWait is ample for the menu that follows the opening of a session.
const menuWait = 5 * time.Second

// awaitMenu keeps a chat's first command from overtaking the menu, which may have one of
// the user's by that name.
func (d *dispatcher) awaitMenu(r *relay.Request) {
	s := r.Session
	if !r.IsPrompt() || s.Listed || s.Commands != nil || !mayBeCommand(r.Message) {
		return
	}
	name, _ := splitCommand(typed(schema.Read[schema.Prompt](r.Body())))
	if i := index(d.commands, name); i >= 0 && d.commands[i].Yields {
		r.Await(menuWait, func() bool { return s.Listed }, nil)
	}
}

func (d *dispatcher) prompt(r *relay.Request) {
	s := r.Session
	if !r.IsPrompt() || !s.IsOpen() {
		return
	}
	turn := &Turn{Session: SessionOf(s), Conn: s.Conn, request: r, turn: s.Turn, card: present.NewCard(), replay: &d.replay}
	prompt, menu := r.Message, s.Commands
	params := s.Params
	commands := d.commands
	if s.Turn.Workflow {
		commands = withoutShortNames(commands)
	}
	r.Work(0, func(ctx context.Context) func() {
		if mayBeCommand(prompt) {
			commands = BesideSkills(commands, turn.Session.Dir, skillFolders(params))
		}
		result := d.serve(ctx, prompt, turn, commands, menu)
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
func (d *dispatcher) serve(ctx context.Context, m acp.Message, turn *Turn, commands []Command, menu []string) outcome {
	// Most prompts need nothing from us, and some are megabytes long.
	pending := slices.ContainsFunc(d.attachers, func(a Attacher) bool { return a.Pending(turn.Session.ID) })
	var prompt schema.Prompt
	if !pending && !mayBeCommand(m) || m.Decode(&prompt) != nil {
		return outcome{Message: m}
	}
	turn.Text = typed(prompt)
	name, arguments := splitCommand(turn.Text)
	if command, ours := find(commands, menu, name); ours {
		turn.Text, turn.command = arguments, true
		return d.run(ctx, command, m, turn)
	}
	if isOpenCodes(name, menu) {
		return outcome{Message: m}
	}
	blocks, deliveries := d.attach(ctx, turn)
	if len(blocks) > 0 {
		m = m.With(slices.Concat(blocks, schema.Read[schema.RawPrompt](m.Body()).Blocks), "params", "prompt")
	}
	return outcome{m, deliveries}
}

const compact = "compact"

// isOpenCodes reports whether name is a command of OpenCode's. It always knows /compact,
// and does not always list it.
func isOpenCodes(name string, menu []string) bool {
	return name == compact || name != "" && slices.Contains(menu, name)
}

// mayBeCommand reports whether any text block begins with a slash.
func mayBeCommand(prompt acp.Message) bool {
	for block := range rawjson.Value(prompt.Body()).Get("prompt").Elements() {
		opening := block.Get("text").Opening(256)
		if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(strings.TrimPrefix(opening, "\ufeff"))); first == '/' || first == '／' {
			return true
		}
	}
	return false
}

func typed(prompt schema.Prompt) string {
	return strings.TrimSpace(strings.TrimPrefix(prompt.Text(), "\ufeff"))
}

// splitCommand splits "/name rest". Without a slash, name is "".
func splitCommand(text string) (name, rest string) {
	name = text
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		name, rest = text[:end], strings.TrimSpace(text[end:])
	}
	// An input method makes the slash and the colon full-width.
	if name, slashed := strings.CutPrefix(width.Fold.String(name), "/"); slashed {
		return name, rest
	}
	return "", text
}

func (d *dispatcher) run(ctx context.Context, command Command, prompt acp.Message, turn *Turn) outcome {
	turn.Do(func(s *relay.Session) { present.Suggest(s, command.title(turn.Text)) })
	err := command.Run(ctx, turn)
	turn.closeCard(err == nil && ctx.Err() == nil)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		turn.Say("`/" + command.Name + "`: " + wordsOf(err))
	case turn.forward:
		if forwarded := d.forward(ctx, prompt, turn); forwarded.Kind() != 0 {
			return forwarded
		}
	}
	return outcome{Message: prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})}
}

// forward returns the prompt that a command has made, or nothing if that is empty.
func (d *dispatcher) forward(ctx context.Context, prompt acp.Message, turn *Turn) outcome {
	var blocks []json.RawMessage
	var deliveries []func()
	turn.Text, turn.command = turn.prompt, false
	if name, _ := splitCommand(turn.Text); name != compact {
		blocks, deliveries = d.attach(ctx, turn)
	}
	if turn.Text != "" {
		blocks = append(blocks, json.RawMessage(rawjson.Encode(schema.Text(turn.Text))))
	}
	if blocks == nil {
		return outcome{}
	}
	for _, block := range schema.Read[schema.RawPrompt](prompt.Body()).Blocks {
		if rawjson.Value(block).Get("type").Text() != "text" {
			blocks = append(blocks, block)
		}
	}
	return outcome{prompt.With(blocks, "params", "prompt"), deliveries}
}

// title names a chat that begins with the command, such as "Rescue: mend the build".
func (c Command) title(arguments string) string {
	if arguments == "" {
		summary, _, _ := strings.Cut(c.Description, " · ") // Its usage may follow.
		return summary
	}
	name := c.Name[strings.LastIndexByte(c.Name, ':')+1:]
	return strings.ToUpper(name[:1]) + name[1:] + ": " + arguments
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
	name := func(entry json.RawMessage) string { return schema.Read[schema.Command](entry).Name }
	dir := o.Session.Dir
	folders := skillFolders(o.Session.Params)
	o.Work(0, func(context.Context) func() {
		ours := BesideSkills(d.commands, dir, folders)
		return func() { o.Set("availableCommands", Menu(theirs, name, ours, Command.entry)) }
	})
}

func (c Command) entry() json.RawMessage {
	entry := schema.Command{Name: c.Name, Description: c.Description}
	if c.Hint != "" {
		entry.Input = &schema.CommandInput{Hint: c.Hint}
	}
	return json.RawMessage(rawjson.Encode(entry))
}

// wordsOf returns why a command has failed. OpenCode's refusal of a folder has been explained.
func wordsOf(err error) string {
	if refusal, ok := errors.AsType[*acp.Error](err); ok && schema.Read[schema.ErrorData](refusal.Data).Words != "" {
		return wording.Prose(schema.Read[schema.ErrorData](refusal.Data).Words)
	}
	return lang.Text(err)
}
