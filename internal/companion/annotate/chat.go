package annotate

import (
	"context"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
)

const commandName = "annotate"

// Companion returns /annotate, and the attacher of what it stages.
func Companion() chat.Companion { return annotator{readResponses}.companion() }

// Attachments is [Companion] without the command, for a client with no chat.
func Attachments() chat.Companion { return chat.Companion{Attach: annotator{readResponses}.attach} }

func (a annotator) companion() chat.Companion {
	return chat.Companion{Attach: a.attach, Attached: attached, Commands: []chat.Command{{
		Name:        commandName,
		Description: lang.Sprintf("Comment on words of an earlier response; goes with your next message"),
		Hint:        `"span" comment`,
		Run:         a.run,
	}}}
}

func (a annotator) run(ctx context.Context, turn *chat.Turn) error {
	store := Store{turn.Record}
	switch word := strings.ToLower(turn.Text); word {
	case "":
		list, err := a.current(ctx, turn)
		if err == nil {
			turn.Say(overview(list))
		}
		return err
	case "undo", "clear", "send":
		list, err := store.List()
		switch {
		case err != nil:
			return err
		case len(list) == 0:
			turn.Say(overview(nil))
		case word == "undo":
			return remove(turn, store, list[len(list)-1:], len(list)-1)
		case word == "clear":
			return remove(turn, store, list, 0)
		default:
			turn.Forward("")
		}
		return nil
	}
	return a.stage(ctx, turn, store)
}

func remove(turn *chat.Turn, store Store, annotations []Annotation, left int) error {
	if err := store.Remove(annotations...); err != nil {
		return err
	}
	turn.Say(lang.Sprintf("Removed %s, which leaves %d staged:\n\n%s",
		wording.Count(len(annotations), "annotation"), left, listing(annotations)))
	return nil
}

func (a annotator) stage(ctx context.Context, turn *chat.Turn, store Store) error {
	parser, err := newPairParser(turn.Text)
	if err != nil {
		return err
	}
	responses, err := a.responses(ctx, turn)
	if err != nil {
		return lang.Errorf("%w. Nothing was staged: try again", err)
	}
	if len(responses) == 0 {
		return lang.Errorf("this chat has no response to annotate yet")
	}

	var annotations []Annotation
	var faults []string
	for _, p := range parser.pairs(responses) {
		switch {
		case !p.found:
			faults = append(faults, notFound(responses, p.quotation))
		case p.comment == "":
			faults = append(faults,
				lang.Sprintf("%s has no comment. Write one after the closing quote.", quoted(p.quotation)))
		default:
			annotations = append(annotations, responses.Annotate(p.place.response, p.place.span, p.comment))
		}
	}
	if len(faults) > 0 {
		turn.Say(strings.Join(faults, "\n\n") + "\n\n" + lang.Sprintf("Nothing was staged."))
		return nil
	}

	if _, err := prune(turn, responses); err != nil {
		return err
	}
	if err := store.Add(annotations...); err != nil {
		return err
	}
	list, err := store.List()
	if err != nil {
		return err
	}
	turn.Say(overview(list))
	for _, aside := range parser.asides {
		turn.Say(lang.Sprintf("%s was read as part of a comment. If it is a span, begin a line with it.",
			quoted(aside)))
	}
	return nil
}

func notFound(responses Responses, quotation string) string {
	text := lang.Sprintf("%s was not found in any response.", quoted(quotation))
	if near, found := responses.nearest(quotation); found {
		text += lang.Sprintf(" The nearest passage is in response %d:\n\n> %s",
			near.response, quoted(responses.passage(near)))
	}
	return text
}

func overview(list []Annotation) string {
	if len(list) == 0 {
		return lang.Sprintf("Nothing is staged. To comment on words of an earlier response, write %s.", example)
	}
	return lang.Sprintf("%s will go with your next message:\n\n%s\n\nOr write `/annotate send`, `undo` or `clear`.",
		wording.Count(len(list), "annotation"), listing(list))
}

func listing(list []Annotation) string {
	lines := make([]string, len(list))
	for i, a := range list {
		lines[i] = lang.Sprintf("%d. %s (response %d) → %s", i+1, quoted(a.Span), a.Response, literal(a.Comment))
	}
	return strings.Join(lines, "\n")
}

func quoted(text string) string { return "“" + literal(text) + "”" }

// literal returns Markdown that shows text as it is, within a line.
func literal(text string) string {
	return wording.Cell(wording.Plain(termtext.Line(text)))
}

// annotator is the command, and the attacher.
type annotator struct {
	responses func(ctx context.Context, turn *chat.Turn) (Responses, error)
}

func readResponses(ctx context.Context, turn *chat.Turn) (Responses, error) {
	process, err := turn.Process(ctx)
	if err != nil {
		return nil, err
	}
	history, err := process.History(ctx, turn.Session.Dir, turn.Session.ID)
	return ResponsesIn(Store{turn.Record}.WithReports(history)), err
}

func (a annotator) attach(ctx context.Context, turn *chat.Turn, r record.Record) (string, func(*record.Record)) {
	if r.Annotations == nil || strings.HasPrefix(turn.Text, header) || looksLikeCommand(turn.Text) {
		return "", nil
	}
	annotations, err := a.current(ctx, turn)
	if err != nil {
		turn.Log.Warn("could not attach to a prompt", "error", err)
	}
	if len(annotations) == 0 || err != nil {
		return "", nil
	}
	return attachment(annotations), func(r *record.Record) { unstage(r, annotations) }
}

// looksLikeCommand tells /review from /etc/hosts without the session's menu,
// which may come after the first prompt.
func looksLikeCommand(text string) bool {
	for first := range strings.FieldsSeq(text) {
		return strings.LastIndexByte(first, '/') == 0 && len(first) > 1
	}
	return false
}

// current returns the annotations that are staged and not stale.
func (a annotator) current(ctx context.Context, turn *chat.Turn) ([]Annotation, error) {
	if list, err := (Store{turn.Record}).List(); len(list) == 0 {
		return nil, err
	}
	responses, err := a.responses(ctx, turn)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		// Held back, they would be stale after the next response, and lost.
		turn.Log.Warn("cannot tell whether annotations are stale, so they count as fresh", "error", err)
	}
	return prune(turn, responses)
}

// prune is [Store.Prune] that tells the user what it has dropped.
func prune(turn *chat.Turn, responses Responses) ([]Annotation, error) {
	fresh, stale, err := Store{turn.Record}.Prune(responses)
	var lines []string
	for _, a := range stale {
		lines = append(lines, "“"+a.Span+"” → "+termtext.Line(a.Comment))
	}
	if lines != nil {
		turn.Warn(lang.Sprintf("A newer response made %s stale. Dropped, not sent:",
			wording.Count(len(stale), "annotation")), strings.Join(lines, "\n"))
	}
	return fresh, err
}
