// Package watchdog has the rules that end a turn which is getting nowhere. They read the chat's
// [event.State], at the ordering point.
package watchdog

import (
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// cardDelay is the silence after which the user is told what the turn waits for. Ora cancels after 45 s.
	cardDelay = 30 * time.Second
	// The wait is looked at this many times within that delay.
	checksPerDelay = 6
	shortestDelay  = 300 * time.Millisecond
	// stallsPerCall is how many times longer a model may take to write one tool call.
	stallsPerCall = 4
	// longestRetry is the most that a turn waits for a provider's next attempt.
	longestRetry = 3 * time.Minute
)

// Watchdog shows a silent turn as work in progress, so that the client does not take it for dead. It
// ends the turn once nothing has arrived for too long.
type Watchdog struct {
	session *relay.Session
	turn    *relay.Turn
	state   *event.State
	view    view.View

	stall, delay time.Duration
	timer        *loop.Timer
	// shown is when the client last saw work go on, and arrived when we did. Neither counts the
	// session's own text from ACP, which passes us by.
	shown, arrived time.Time

	id string
	// subject and since are what is shown to be waited for. While nothing is, subject is "".
	subject, title string
	since          time.Time
}

// Start watches the session's present turn. Stall is the silence that ends it, or 0 for never.
func Start(session *relay.Session, state *event.State, v view.View, stall time.Duration) *Watchdog {
	w := &Watchdog{session: session, turn: session.Turn, state: state, view: v, stall: stall, delay: cardDelay}
	w.id = event.NewID()
	if w.stall > 0 {
		w.delay = max(min(cardDelay, w.stall/4), shortestDelay)
	}
	w.shown = w.now()
	w.arrived = w.now()
	w.timer = session.Conn.After(w.delay/checksPerDelay, w.check)
	return w
}

func (w *Watchdog) now() time.Time { return w.session.Conn.Loop.Now() }

// Observe takes an event that has been applied.
func (w *Watchdog) Observe(e event.Event) {
	a := e.Head().Agent
	if !w.state.IsOfTurn(a) {
		return
	}
	isShown := a.IsSubagent() && w.state.Root.ShowsWork()
	switch e := e.(type) {
	case *event.Retry:
		w.observeRetry(e)
		return
	case *event.Call:
		if e.Change.Status == schema.StatusPending && !e.First {
			return
		}
		isShown = isShown || !a.IsSubagent()
	case *event.Text:
		isShown = isShown || !a.IsSubagent()
	case *event.Activity, *event.StepEnded, *event.Ended:
	case *event.Opened, *event.TurnStarted, *event.TurnEnded, *event.Found, *event.Started, *event.Work,
		*event.StepStarted, *event.RetryEnded, *event.Compaction, *event.Title,
		*event.Pause, *event.PermissionAsked, *event.PermissionAnswered, *event.Message, *event.Notice, *event.Progress:
		return
	}
	w.arrived = w.now()
	if isShown {
		w.shown = w.now()
	}
	if w.subject != "" && w.silence(w.shown) < w.delay {
		w.endWait(false)
	}
}

// observeRetry takes a retry for no sign of life, since OpenCode tries a silent provider again. Its
// pause is no silence either, and has a card of its own.
func (w *Watchdog) observeRetry(e *event.Retry) {
	pause := max(e.Next.Sub(w.now()), 0)
	w.arrived = w.arrived.Add(pause)
	if !e.Agent.IsSubagent() {
		w.endWait(true)
		w.shown = w.now().Add(pause)
	}
	failure := diagnose.Unreachable(e.Agent.Model, e.Attempt, view.Reason(e))
	if failure != nil && !e.Agent.IsSubagent() {
		w.turn.Abort(failure)
	} else if wait := pause.Round(time.Second); wait > longestRetry {
		w.turn.Abort(&event.Failure{
			What:   lang.Sprintf("the provider cannot be tried again for %s", wording.Duration(wait)),
			Words:  view.Reason(e),
			Remedy: lang.Sprintf("Send your message again later, or choose another model."),
		})
	}
}

// silence returns the time since a moment, or since the last text if that is later.
func (w *Watchdog) silence(since time.Time) time.Duration {
	return min(w.now().Sub(since), w.now().Sub(w.session.LastText))
}

func (w *Watchdog) check() {
	if w.turn.Cancelled() {
		return
	}
	w.timer = w.session.Conn.After(w.delay/checksPerDelay, w.check)

	state := w.state
	asking := w.session.Asking()
	subject, running, writing := w.awaited()
	limit := w.stall
	if writing { // OpenCode (1.19.5, 2.2.5) tells nothing of a call's arguments until all have come.
		limit *= stallsPerCall
	}
	if running || asking || !w.turn.Sent() && !state.Unanswered() {
		w.arrived = w.now()
	}
	if running && state.Root.ShowsWork() || asking {
		w.shown = w.now()
	}
	switch {
	case limit > 0 && w.silence(w.arrived) >= limit:
		w.turn.Abort(lang.Errorf("nothing has arrived for %s while waiting for %s. Send the prompt again, "+
			"choose another model, or allow more time with the setting stallMinutes (ORA_OPENCODE_STALL_MINUTES)",
			limit, subject))
	case w.silence(w.shown) >= w.delay:
		w.showWait(subject)
	default:
		w.endWait(false)
	}
}

// awaited says what the turn waits for, and whether any tool runs or any call is being
// written. A call that has started a subagent counts as whatever that subagent does.
func (w *Watchdog) awaited() (subject string, running, writing bool) {
	subject = "OpenCode"
	var written string
	agents := w.state.OfTurn()
	for _, a := range agents {
		if a.Model != "" {
			subject = termtext.Line(a.Model)
		}
		if a.Model != "" && a.IsSubagent() {
			subject = lang.Sprintf("%s in a subagent", subject)
		}
		hasSubagent := slices.ContainsFunc(agents, func(other *event.Agent) bool { return other.Parent == a })
		for _, call := range a.Calls {
			if !call.Running {
				writing = true
				written = max(written, call.Tool)
			} else if call.Kind != schema.KindSubagent || !hasSubagent {
				running = true
			}
		}
	}
	if writing {
		subject = lang.Sprintf("%s to finish a call of %s", subject, termtext.Line(written))
	}
	return subject, running, writing
}

func (w *Watchdog) showWait(subject string) {
	progress := &event.Progress{ID: w.id}
	if w.subject == "" {
		progress.Status = schema.StatusInProgress
		w.since = w.now().Add(-w.silence(w.shown))
	}
	w.subject = subject
	progress.Title = lang.Sprintf("Waiting %s for %s", w.now().Sub(w.since).Truncate(w.delay), subject)
	if progress.Title != w.title {
		w.title = progress.Title
		w.show(progress)
	}
}

func (w *Watchdog) endWait(failed bool) {
	if w.subject == "" {
		return
	}
	title := lang.Sprintf("Waited %s for %s", w.now().Sub(w.since).Truncate(time.Second), w.subject)
	progress := &event.Progress{ID: w.id, Status: schema.StatusCompleted, Title: title}
	if failed {
		progress.Status = schema.StatusFailed
	}
	w.subject = ""
	w.title = ""
	w.show(progress)
}

// show goes past the session's output, which may be what is slow.
func (w *Watchdog) show(progress *event.Progress) {
	progress.Agent = w.state.Root
	w.view.Show(progress)
}

// Stop ends the watch, and any wait that is shown.
func (w *Watchdog) Stop(failed bool) {
	w.timer.Stop()
	w.endWait(failed)
}
