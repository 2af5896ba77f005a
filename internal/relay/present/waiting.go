package present

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// cardDelay is the silence after which the card shows. Ora cancels after 45 s.
	cardDelay = 30 * time.Second
	// The wait is looked at this many times within that delay.
	checksPerDelay = 6
	shortestDelay  = 300 * time.Millisecond
	// stallsPerCall is how many times longer a model may take to write one tool call.
	stallsPerCall = 4
)

// Waiting returns the feature that shows a silent turn on a card, so that the client
// does not take it for dead, and ends it once nothing has arrived for as long as
// stall says. With 0 it never does.
func Waiting(stall func() time.Duration) relay.Feature {
	var slot relay.Slot[*wait] // nil between turns
	return relay.Feature{
		Request: func(r *relay.Request) {
			if !r.IsPrompt() {
				return
			}
			w, current := newWait(r.Session, stall()), slot.In(r.Session)
			*current = w
			r.OnAnswer(func(answer *relay.Output) {
				*current = nil
				w.timer.Stop()
				w.closeCard(w.turn.Cancelled() || answer.Err() != nil)
			})
		},
		Output: func(o *relay.Output) {
			if w := *slot.In(o.Session); w != nil {
				w.see(o)
			}
		},
		Event: func(s *relay.Session, e *relay.Event) {
			if w := *slot.In(s); w != nil && !e.Subagent.Background {
				w.hear(e)
			}
		},
	}
}

// wait is what a turn is waiting for.
type wait struct {
	session      *relay.Session
	turn         *relay.Turn
	stall, delay time.Duration
	timer        *loop.Timer

	// shown is when the client last saw work go on, and arrived when we did. Neither
	// counts the session's own text, which passes no hook.
	shown, arrived time.Time
	// calls has the tool calls that have not ended. The session's own are told both
	// by ACP and by events, either of which may be missing.
	calls map[callKey]call
	// models has the model that each session is asking. The session itself is "".
	models map[string]string
	// parents has the parent of each subagent that is at work.
	parents map[string]string

	card *Card
	// subject and since are what the card is open for. While it is closed, subject is "".
	subject, title string
	since          time.Time
}

type callKey struct{ session, id string }

type call struct {
	tool    string
	running bool // or else the model is still writing it
}

func newWait(s *relay.Session, stall time.Duration) *wait {
	now := s.Conn.Loop.Now()
	w := &wait{
		session: s, turn: s.Turn, stall: stall, delay: cardDelay, shown: now, arrived: now, card: NewCard(),
		calls: map[callKey]call{}, models: map[string]string{}, parents: map[string]string{},
	}
	if stall > 0 {
		w.delay = max(min(cardDelay, stall/4), shortestDelay)
	}
	w.timer = s.Conn.After(w.delay/checksPerDelay, w.check)
	return w
}

func (w *wait) now() time.Time { return w.session.Conn.Loop.Now() }

// see takes what the client is about to.
func (w *wait) see(o *relay.Output) {
	card, ok := o.ToolCall()
	if !ok {
		return
	}
	key := callKey{id: card.ID}
	known, seen := w.calls[key]
	if card.Status == schema.StatusPending && o.Update() == acp.UpdateToolProgress || card.Status == "" && !seen {
		return
	}
	w.note(key, cmp.Or(known.tool, card.Name, card.Title), card.Status)
	w.shown, w.arrived = w.now(), w.now()
	w.closeCard(false)
}

func (w *wait) note(key callKey, tool, status string) {
	switch status {
	case schema.StatusPending, schema.StatusInProgress:
		w.calls[key] = call{tool, status == schema.StatusInProgress}
	case schema.StatusCompleted, schema.StatusFailed:
		delete(w.calls, key)
	}
}

func (w *wait) hear(e *relay.Event) {
	who := e.Subagent.Session
	switch e.Kind {
	case relay.EventRetry:
		// OpenCode tries a silent provider again, so a retry is no sign of life. Its
		// pause is no silence either, and has a card of its own.
		pause := max(e.Next.Sub(w.now()), 0)
		w.arrived = w.arrived.Add(pause)
		w.forgetCalls(who)
		if who == "" {
			w.closeCard(true)
			w.shown = w.now().Add(pause)
		}
		return
	case relay.EventAttempt:
		return
	case relay.EventRequest:
		w.models[who] = e.Text
		w.forgetCalls(who)
		return
	case relay.EventStarted:
		w.parents[who] = e.Subagent.Parent
	case relay.EventFinished:
		delete(w.parents, who)
		fallthrough
	case relay.EventStep:
		delete(w.models, who)
		w.forgetCalls(who)
	case relay.EventActivity:
		w.note(callKey{who, e.Call}, e.Tool, e.Status)
	}
	w.arrived = w.now()
	if who != "" && w.clientSeesWork() {
		w.shown = w.now()
	}
	if w.subject != "" && w.silence(w.shown) < w.delay {
		w.closeCard(false)
	}
}

func (w *wait) forgetCalls(session string) {
	maps.DeleteFunc(w.calls, func(key callKey, _ call) bool { return key.session == session })
}

// clientSeesWork reports whether one of the session's own cards is in progress.
func (w *wait) clientSeesWork() bool {
	for key, c := range w.calls {
		if key.session == "" && c.running {
			return true
		}
	}
	return false
}

// silence returns the time since a moment, or since the last text if that is later.
func (w *wait) silence(since time.Time) time.Duration {
	return min(w.now().Sub(since), w.now().Sub(w.session.LastText))
}

func (w *wait) check() {
	if w.turn.Cancelled() {
		return
	}
	w.timer = w.session.Conn.After(w.delay/checksPerDelay, w.check)

	subject, running, writing := w.awaited()
	limit := w.stall
	if writing { // Neither 1.19.5 nor 2.2.5 tells of a call's arguments until all have come.
		limit *= stallsPerCall
	}
	if running || w.session.Asking() || !w.turn.Sent() && len(w.models) == 0 {
		w.arrived = w.now()
	}
	if running && w.clientSeesWork() || w.session.Asking() {
		w.shown = w.now()
	}
	switch {
	case limit > 0 && w.silence(w.arrived) >= limit:
		w.turn.Abort(lang.Errorf("nothing has arrived for %s while waiting for %s. Send the prompt again, choose another model, "+
			"or allow more time with the setting stallMinutes (ORA_OPENCODE_STALL_MINUTES)", limit, subject))
	case w.silence(w.shown) >= w.delay:
		w.showCard(subject)
	default:
		w.closeCard(false)
	}
}

// awaited says what the turn waits for, and whether any tool runs or any call is being
// written. A call that has started a subagent counts as whatever that subagent does.
func (w *wait) awaited() (subject string, running, writing bool) {
	subject = "OpenCode"
	for _, who := range slices.Sorted(maps.Keys(w.models)) {
		subject = termtext.Line(w.models[who])
		if who != "" {
			subject = lang.Sprintf("%s in a subagent", subject)
		}
	}
	parents, tool := slices.Collect(maps.Values(w.parents)), ""
	for key, c := range w.calls {
		if !c.running {
			writing, tool = true, max(tool, c.tool)
		} else if c.tool != "task" && c.tool != "subagent" || !slices.Contains(parents, cmp.Or(key.session, w.session.ID)) {
			running = true
		}
	}
	if writing {
		subject = lang.Sprintf("%s to finish a call of %s", subject, termtext.Line(tool))
	}
	return subject, running, writing
}

func (w *wait) showCard(subject string) {
	var fields schema.ToolCall
	if w.subject == "" {
		fields.Status, w.since = schema.StatusInProgress, w.now().Add(-w.silence(w.shown))
	}
	w.subject, fields.Title = subject, lang.Sprintf("Waiting %s for %s", w.waited(w.delay), subject)
	if fields.Title != w.title {
		w.title = fields.Title
		w.card.Draw(w.session, fields)
	}
}

func (w *wait) closeCard(failed bool) {
	if w.subject == "" {
		return
	}
	fields := schema.ToolCall{Status: schema.StatusCompleted, Title: lang.Sprintf("Waited %s for %s", w.waited(time.Second), w.subject)}
	if failed {
		fields.Status = schema.StatusFailed
	}
	w.subject, w.title = "", ""
	w.card.Draw(w.session, fields)
}

func (w *wait) waited(unit time.Duration) time.Duration {
	return w.now().Sub(w.since).Truncate(unit)
}
