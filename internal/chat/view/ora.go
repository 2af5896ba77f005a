package view

import (
	"encoding/json"
	"sync/atomic"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
)

// Ora is Ora's window.
var Ora = Client{New: newOra, HidesErrors: true, GrantsAll: true, ShortMenu: true}

type ora struct {
	window
	// drawn is replaced, not changed, so that the ordering point never waits for a comparison.
	drawn atomic.Pointer[drawnDiffs]
	open  openCards
	send  func(acp.Message)
	// Ora discards what comes between turns, so that is held for the next.
	inTurn   bool
	held     []acp.Message
	heldSize int
}

func newOra(screen Screen) View {
	v := &ora{window: newWindow(screen), send: screen.Send}
	v.Send = v.sendOrHold
	v.toPanel = func(a *event.Agent, card string, update rawjson.Value) {
		v.Send(acp.NewNotification(schema.MethodSubagentUpdate, schema.SubagentUpdate{
			SessionID: v.State.ID,
			Subagent:  a.Session,
			Call:      card,
			Name:      a.Label(),
			Update:    json.RawMessage(update),
		}))
	}
	return v
}

// Show implements [View].
func (v *ora) Show(e event.Event) {
	_, starts := e.(*event.TurnStarted)
	_, ends := e.(*event.TurnEnded)
	pause, isPause := e.(*event.Pause)
	pauses := isPause && pause.Markdown != ""
	switch {
	case starts:
		v.inTurn = true
		v.open = nil
		v.showHeld()
	case pauses:
		v.open.markUnfinished(v.send)
	case isPause:
		v.inTurn = true
		v.open.showAgain(v.send)
		v.showHeld()
	}
	v.window.Show(e)
	if ends || pauses {
		v.inTurn = false
		v.drawn.Store(nil)
	}
}

func (v *ora) sendOrHold(m acp.Message) {
	if v.inTurn || m.Update() == acp.UpdateSessionInfo || v.IsReplaying() {
		v.send(m)
		v.open.note(m)
		return
	}
	if v.heldSize < maxHeld {
		v.held = append(v.held, m)
		v.heldSize += len(m.Bytes())
	}
}

func (v *ora) showHeld() {
	if v.held == nil {
		return
	}
	v.showNotice(&event.Notice{Title: lang.Sprintf("Since your last message")})
	hasText := false
	for _, m := range v.held {
		hasText = hasText || m.Update() == acp.UpdateAgentMessage
		if v.workflow && m.Update() == acp.UpdateAgentMessage { // A program reads this turn's text as its answer.
			m = set(m, "sessionUpdate", acp.UpdateAgentThought)
		}
		v.sendOrHold(m)
	}
	if v.heldSize >= maxHeld {
		title := lang.Sprintf("The rest is not shown, because it was more than %d MiB", maxHeld>>20)
		v.showNotice(&event.Notice{Level: event.Warning, Title: title})
	}
	if hasText { // The card also keeps Ora from joining that text to the coming answer.
		v.showNotice(&event.Notice{Title: lang.Sprintf("The answer to your message follows")})
	}
	v.held = nil
	v.heldSize = 0
}
