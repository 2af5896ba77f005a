package relay

import (
	"context"
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// feature does, at random, all that real features may do to a message.
type feature struct{ w *world }

func (f *feature) hooks() Feature {
	return Feature{
		Request: func(r *Request) {
			if r.IsPrompt() && f.w.rand.IntN(15) == 0 {
				r.Release()
				r.Work(0, func(context.Context) func() {
					return func() { r.Answer(r.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})) }
				})
				return
			}
			f.delay(&r.Envelope)
			r.OnAnswer(func(answer *Output) { f.delay(&answer.Envelope) })
		},
		Output: func(o *Output) {
			f.interfere(o.Session)
			f.delay(&o.Envelope)
		},
	}
}

func (f *feature) agentHooks() Feature {
	return Feature{Request: func(r *Request) {
		if serialOf(r.ID()) != 0 { // The relay's own calls may not be made to wait.
			f.delay(&r.Envelope)
		}
	}}
}

func (f *feature) delay(e *Envelope) {
	switch f.w.rand.IntN(15) {
	case 0:
		e.Work(time.Duration(f.w.rand.IntN(2))*time.Second, func(context.Context) func() { return nil })
	case 1:
		after := f.w.serial + f.w.rand.IntN(5)
		e.Await(time.Second/2, func() bool { return f.w.serial > after }, nil)
	}
}

func (f *feature) interfere(s *Session) {
	switch {
	case f.w.fault("background work", 1):
		s.Conn.After(time.Second, s.KeepAwake())
	case s.Turn != nil && f.w.fault("aborts", 1):
		s.Turn.Abort(errors.New("a feature ended the turn"))
	case f.w.fault("own permissions", 1):
		answers := 0
		withdraw := s.Ask(schema.ToolCall{ID: "own"}, []schema.PermissionOption{schema.AllowOnce}, func(string) {
			if answers++; answers > 1 {
				f.w.failf("a feature's permission request was answered twice")
			}
		})
		s.Conn.After(50*time.Millisecond, withdraw)
	}
}
