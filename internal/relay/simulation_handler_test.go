package relay

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// handler does, at random, all that the real one may do to a message.
type handler struct {
	w *world
	// finished ends a turn's wait for its background work, by the id of its prompt.
	finished map[int]context.CancelCauseFunc
}

var errFinished = errors.New("the background work has finished")

func (h *handler) Request(r *Request) Serve {
	if !r.IsPrompt() && h.w.rand.IntN(3) == 0 {
		return nil
	}
	m := r.Message
	return func(ctx context.Context) (acp.Message, error) {
		h.delay(ctx)
		isCommand := r.IsPrompt() && h.w.rand.IntN(15) == 0
		if isCommand && h.w.rand.IntN(2) == 0 {
			r.Session.Conn.Do(r.Release)
			h.delay(ctx)
		}
		if !isCommand || h.w.rand.IntN(2) == 0 {
			if _, err := r.Route(m); err != nil {
				return r.Send(m), nil
			}
		}
		h.delay(ctx)
		if isCommand {
			return m.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}), nil
		}
		return h.send(ctx, r, m)
	}
}

// send keeps a turn open until the work that its agent does in the background has finished.
func (h *handler) send(ctx context.Context, r *Request, m acp.Message) (acp.Message, error) {
	waiting, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	h.finished[serialOf(m.ID())] = finish
	defer delete(h.finished, serialOf(m.ID()))

	answer := r.Send(m)
	if schema.Read[stamp](answer.Get("result", "stamp")).Background {
		h.w.note("turns that wait for background work")
		defer h.w.AfterFunc(10*time.Minute, func() { finish(errors.New("it has stalled")) })()
		h.w.Wait(waiting.Done())
		if cause := context.Cause(waiting); !errors.Is(cause, errFinished) {
			return answer, cause
		}
	}
	h.delay(ctx)
	return answer, nil
}

// delay takes some time now and then. Like a slow disk, it may take no notice of ctx.
func (h *handler) delay(ctx context.Context) {
	if h.w.rand.IntN(10) > 0 {
		return
	}
	wait := time.Duration(h.w.rand.IntN(1000)) * time.Millisecond
	if h.w.fault("deaf handlers", 1) {
		ctx = context.WithoutCancel(ctx)
		wait = 2 * cancelGrace
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h.w.AfterFunc(wait, cancel)
	h.w.Wait(ctx.Done())
}

func (h *handler) Output(o *Output) {
	h.interfere(o.Session)
	if said := schema.Read[stamp](o.Get("params", "stamp")); said.Last && h.finished[said.Turn] != nil {
		h.finished[said.Turn](errFinished)
	}
	switch h.w.rand.IntN(15) {
	case 0:
		o.Work(time.Second, func(context.Context) func() { return nil }, nil)
	case 1:
		after := h.w.serial + h.w.rand.IntN(5)
		o.Await(time.Second/2, func() bool { return h.w.serial > after }, nil)
	}
}

func (*handler) Finish(_ *Request, answer acp.Message) acp.Message { return answer }
func (*handler) Detach(*Session)                                   {}

func (h *handler) interfere(s *Session) {
	switch {
	case h.w.fault("work between turns", 1):
		s.SetBusy(true)
		s.Conn.After(time.Second, func() { s.SetBusy(false) })
	case h.w.fault("events", 5):
		s.Interject().Then(func(o *Output) { o.Work(time.Second, func(context.Context) func() { return nil }, nil) })
	case s.Turn != nil && h.w.fault("aborts", 1):
		s.Turn.Abort(errors.New("the handler ended the turn"))
	case h.w.fault("wishes to pause", 3):
		s.Interject().Then(func(*Output) { h.pause(s.Turn) })
	case h.w.fault("own permissions", 1):
		answers := 0
		request := schema.Permission{SessionID: s.ID, Options: []schema.PermissionOption{schema.AllowOnce}}
		withdraw := s.Ask(acp.MethodRequestPermission, request, func(json.RawMessage) {
			if answers++; answers > 1 {
				h.w.failf("a permission request of ours was answered twice")
			}
		})
		s.Conn.After(50*time.Millisecond, withdraw)
	}
}

// pause has the client's next prompt go on with the turn, or replace it. The turn ends if none comes.
func (h *handler) pause(turn *Turn) {
	if !turn.CanPause() {
		return
	}
	h.w.note("paused turns")
	h.w.client.paused[serialOf(turn.prompt.ID())] = true
	expiry := h.w.conn.After(time.Minute, func() { turn.Abort(errors.New("nobody has answered")) })
	turn.Pause(func(prompt acp.Message) bool {
		expiry.Stop()
		if h.w.rand.IntN(4) == 0 {
			h.w.note("prompts that replace a paused turn")
			turn.Abort(errors.New("another prompt has come"))
			return false
		}
		h.w.note("resumed turns")
		h.w.client.calls[serialOf(prompt.ID())].reached = true // No agent may get it now.
		return true
	})
}
