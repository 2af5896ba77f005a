// Package mend keeps a chat alive when its provider objects to something in it. OpenCode (1.19.5, 2.2.5)
// would send the same with every later prompt, and all would fail: anomalyco/opencode#21668.
//
// Providers often do not say what they object to, so the request is sent again with one change at a time,
// the least lossy first. A change that is taken then goes for the chat's later requests to that model.
// Only requests are changed, never the stored conversation.
package mend

import (
	"context"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// MostSteps is how many changes are tried for one request.
	MostSteps = 11
	// keptEnds is how many characters stay at each end of a text that is shortened.
	keptEnds = 300
)

// Chat is what a mend needs to know of one.
type Chat struct {
	Record record.Store
	// Prompt has the texts of the turn's prompt, which are never changed.
	Prompt []string
	// KeepsPrompts extends that to earlier prompts. A review that is asked again must still see all of its change.
	KeepsPrompts bool
	Log          *slog.Logger
}

// Answer returns what to send, and what to tell the user or nil.
func (c Chat) Answer(r opencode.ModelRequest) (opencode.Mend, *event.Notice) {
	body := rawjson.Value(r.Body)
	if r.Status == 0 {
		return c.withhold(body), nil
	}
	steps := c.plan(r)
	if r.Step >= min(len(steps), MostSteps) {
		return opencode.Mend{}, nil
	}
	step := steps[r.Step]
	if !r.Taken {
		body = rewrite(limit(body, step.Mend), func(p piece) rawjson.Value { return p.mended(step.Mend) })
		return opencode.Mend{Body: string(body)}, nil
	}
	if r.Needed {
		step.Model = body.Get("model").Text()
		c.remember(step.Mend)
	}
	title := lang.Sprintf("The provider refused a request, and took it with a change")
	return opencode.Mend{}, &event.Notice{Level: event.Warning, Title: title, Text: step.done}
}

// withhold makes the changes that earlier requests have needed.
func (c Chat) withhold(body rawjson.Value) opencode.Mend {
	stored, _ := c.Record.Load(context.Background()) // What cannot be read is found again.
	if stored.Mends == nil {
		return opencode.Mend{Clean: true}
	}
	model := body.Get("model").Text()
	mends := slices.DeleteFunc(slices.Clone(stored.Mends), func(m record.Mend) bool {
		return m.Model != model && !body.IsArray()
	})
	body = rewrite(limit(body, mends...), func(p piece) rawjson.Value {
		// What the user or a tool sends again gets another chance. Those pieces come first.
		if p.fresh && pardon(stored.Mends, p) {
			c.update(func(r *record.Record) { pardon(r.Mends, p) })
		}
		return p.mended(mends...)
	})
	return opencode.Mend{Body: string(body)}
}

// pardon takes a piece out of the mends, and reports whether it was in one.
func pardon(mends []record.Mend, p piece) (was bool) {
	id := p.id()
	for _, mend := range mends {
		was = was || mend.Pieces[id]
		delete(mend.Pieces, id)
	}
	return was
}

func (c Chat) remember(mend record.Mend) {
	c.update(func(r *record.Record) {
		for _, earlier := range r.Mends {
			if mend.Reasoning > 0 && earlier.Reasoning > 0 && earlier.Model == mend.Model {
				mend.Reasoning++
			}
		}
		r.Mends = append(r.Mends, mend)
	})
}

func (c Chat) update(change func(*record.Record)) {
	if err := c.Record.Change(change); err != nil {
		c.Log.Warn("what the provider refuses will have to be found again", "error", err)
	}
}

// limit lowers a request's limit on output, where a mend has found it too high.
func limit(body rawjson.Value, mends ...record.Mend) rawjson.Value {
	for _, mend := range mends {
		for _, key := range limitKeys {
			if mend.Limit > 0 && numberIn(body, key) >= mend.Refused {
				body = body.With(rawjson.Encode(mend.Limit), key)
			}
		}
	}
	return body
}

func numberIn(body rawjson.Value, key string) int {
	n, _ := strconv.Atoi(string(body.Get(key)))
	return n
}

// mended returns what is to stand in a piece's place, or nil. A later mend may name what an earlier one has made.
func (p piece) mended(mends ...record.Mend) rawjson.Value {
	var id string
	for _, mend := range mends {
		if id == "" {
			id = p.id()
		}
		switch {
		// Once, reasoning may have been stale. Twice, none is taken.
		case p.kind == reasoning && (mend.Reasoning > 1 || mend.Pieces[id]):
			return nil
		case !mend.Pieces[id]:
			continue
		case p.kind == attachment:
			return p.asText(diagnose.StandIn("an attachment", ""))
		case !mend.Shortens:
			p.Value = rawjson.Encode(diagnose.StandIn("a text", p.Text()))
		default:
			text := []rune(p.Text())
			kept := max(keptEnds, len(text)/8)
			p.Value = rawjson.Encode(string(text[:kept]) + "\n[Shortened to fit]\n" + string(text[len(text)-kept:]))
		}
		id = ""
	}
	return p.Value
}

// A step is a change to try, and what to say if it works.
type step struct {
	record.Mend
	done string
}

// plan returns the steps for a refused request. It is the same each time that it is asked.
func (c Chat) plan(r opencode.ModelRequest) (steps []step) {
	if diagnose.IsAboutAccount(r.Words) {
		return nil
	}
	all := c.changeable(r)
	try := func(pieces []piece, shortens bool, done string) {
		mend := record.Mend{Pieces: map[string]bool{}, Shortens: shortens}
		for _, p := range pieces {
			mend.Pieces[p.id()] = true
			if p.kind == reasoning {
				mend.Reasoning = 1
			}
		}
		isPlanned := func(s step) bool { return s.Shortens == shortens && maps.Equal(s.Pieces, mend.Pieces) }
		if len(pieces) > 0 && !slices.ContainsFunc(steps, isPlanned) {
			steps = append(steps, step{mend, done})
		}
	}
	where := func(holds func(piece) bool) []piece {
		return slices.DeleteFunc(slices.Clone(all), func(p piece) bool { return !holds(p) })
	}
	unanswered := where(func(p piece) bool { return p.kind == prompt && p.fresh && !r.Summary })
	leaveOutPrompts := func() {
		done := lang.Sprintf("The model no longer gets an earlier message of yours, which was never answered.")
		for _, p := range unanswered[:min(2, len(unanswered))] {
			try([]piece{p}, false, done)
		}
		try(unanswered, false, done)
	}
	if !r.Summary && diagnose.IsOverflow(r.Status, r.Words) { // OpenCode has the conversation summarised.
		leaveOutPrompts()
		return steps
	}

	if asked, lower := lowerLimit(r); lower > 0 {
		steps = append(steps, step{record.Mend{Limit: lower, Refused: asked}, lang.Sprintf(
			"Answers are limited to %d tokens. Set `limit.output` for this model in OpenCode's config.", lower)})
	}
	try(where(func(p piece) bool { return p.kind == reasoning }), false,
		lang.Sprintf("The model no longer gets its earlier reasoning."))
	try(where(func(p piece) bool { return p.kind == attachment && p.fresh }), false,
		lang.Sprintf("The model does not get the latest attachments."))
	try(where(func(p piece) bool { return p.kind == attachment }), false,
		lang.Sprintf("The model no longer gets this chat's attachments."))
	shortened := lang.Sprintf("Long texts in the conversation were shortened. Use `/compact`, " +
		"and lower `limit.context` for this model in OpenCode's config.")
	long := where(func(p piece) bool { return len([]rune(p.Text())) > 4*keptEnds })
	try(oldestHalf(long), true, shortened)
	leaveOutPrompts()
	try(long, true, shortened)
	try(where(func(p piece) bool { return p.kind == result && p.fresh }), false,
		lang.Sprintf("The model does not get the latest results of its tools."))
	try(latestReply(all), false, lang.Sprintf("The model no longer gets its latest reply."))
	return steps
}

// changeable returns a request's pieces, newest first, without the prompt that is being answered.
func (c Chat) changeable(r opencode.ModelRequest) []piece {
	pieces := piecesOf(rawjson.Value(r.Body))
	// A command's prompt is not what the user has typed.
	latest := slices.IndexFunc(pieces, func(p piece) bool { return p.kind == prompt && !isNote(p) })
	if latest < 0 || r.Summary {
		return pieces
	}
	answered := pieces[latest].Text()
	return slices.DeleteFunc(pieces, func(p piece) bool {
		isCurrent := p.Text() == answered || slices.Contains(c.Prompt, p.Text())
		return p.kind == prompt && (c.KeepsPrompts || isCurrent || isNote(p))
	})
}

// isNote reports whether a text in the user's role is OpenCode's, or ours.
func isNote(p piece) bool {
	return strings.HasPrefix(p.Text(), "<system-") || diagnose.IsStandIn(p.Text())
}

// latestReply returns the texts since the last prompt that was answered.
func latestReply(pieces []piece) (reply []piece) {
	for _, p := range pieces {
		if p.kind == prompt && !p.fresh && reply != nil {
			break
		}
		if (p.kind == answer || p.kind == result) && p.Text() != "" {
			reply = append(reply, p)
		}
	}
	return reply
}

// oldestHalf returns the oldest answers and results that make up half of all.
func oldestHalf(pieces []piece) (half []piece) {
	pieces = slices.DeleteFunc(slices.Clone(pieces), func(p piece) bool { return p.kind == prompt || p.fresh })
	rest := 0
	for _, p := range pieces {
		rest += len(p.Value)
	}
	for _, p := range slices.Backward(pieces) {
		if rest > 0 {
			half = append(half, p)
		}
		rest -= 2 * len(p.Value)
	}
	return half
}

var number = regexp.MustCompile(`\b\d{4,6}\b`)

// lowerLimit returns a request's limit on output, and one that is worth a try or 0. A provider that
// refuses a limit usually names its own, in whatever language.
func lowerLimit(r opencode.ModelRequest) (asked, lower int) {
	const widelyAllowed = 8192
	for _, key := range limitKeys {
		asked = max(asked, numberIn(rawjson.Value(r.Body), key))
	}
	for _, digits := range number.FindAllString(r.Words, -1) {
		named, _ := strconv.Atoi(digits)
		isRound := named%1000 == 0 || (named+1)%1024 <= 1 // Any other is likely the error's code.
		if named < asked && isRound && diagnose.IsAboutOutputLimit(r.Words) {
			lower = max(lower, named)
		}
	}
	if lower == 0 && asked > widelyAllowed {
		lower = widelyAllowed
	}
	return asked, lower
}
