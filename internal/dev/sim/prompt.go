package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Running is a prompt that has been sent.
type Running struct {
	session *Session
	prompt  []any
	life    context.Context // ends early if the host gives the turn up
	abort   context.CancelCauseFunc
	done    chan struct{}
	err     error // set before done is closed

	// Host.mu guards the rest.
	turn           Turn
	text, thoughts strings.Builder
	cardIndex      map[string]int
	busyTools      map[string]bool
	lastActive     time.Time
	asking         context.Context // ends when this attempt is cancelled or over
	stopAsking     context.CancelFunc
	cancelLimit    *time.Timer // set once the user has cancelled
}

// Prompt sends text, one content block for each string, and waits for the
// turn's end. With an error it still returns what was shown.
func (s *Session) Prompt(ctx context.Context, texts ...string) (Turn, error) {
	return s.Begin(texts...).Wait(ctx)
}

// Begin sends a prompt and lets it run in the background.
func (s *Session) Begin(texts ...string) *Running {
	var blocks []any
	for _, text := range texts {
		blocks = append(blocks, textBlock{Type: "text", Text: text})
	}
	return s.BeginBlocks(blocks...)
}

// BeginBlocks is like Begin, for content blocks of any type.
func (s *Session) BeginBlocks(blocks ...any) *Running {
	r := &Running{session: s, prompt: blocks, done: make(chan struct{}), cardIndex: map[string]int{}}
	r.life, r.abort = context.WithCancelCause(context.Background())
	c, err := r.attempt()
	go func() {
		if err == nil {
			c, err = r.follow(c)
		}
		r.finish(c, err)
	}()
	return r
}

// Wait waits for the turn's end.
func (r *Running) Wait(ctx context.Context) (Turn, error) {
	select {
	case <-r.done:
		return r.Turn(), r.err
	case <-ctx.Done():
		return r.Turn(), fmt.Errorf("session/prompt: %w", context.Cause(ctx))
	}
}

// Await waits until the turn satisfies a condition. It fails if the turn ends
// without doing so.
func (r *Running) Await(ctx context.Context, holds func(Turn) bool) error {
	var held bool
	err := r.session.host.Await(ctx, func() bool {
		over := isClosed(r.done)
		held = holds(r.Turn())
		return held || over
	})
	if err != nil || held {
		return err
	}
	return cmp.Or(r.err, fmt.Errorf("the turn ended first, with %s", r.Turn().StopReason))
}

// Cancel presses Stop and waits for the turn's end, which is due within 5 s.
func (r *Running) Cancel(ctx context.Context) (Turn, error) {
	r.session.host.change(func() {
		if !isClosed(r.done) && r.asking != nil {
			r.cancel()
		}
	})
	return r.Wait(ctx)
}

// cancel ends the turn for good. The caller holds Host.mu.
func (r *Running) cancel() {
	if r.cancelLimit != nil {
		return
	}
	r.interrupt()
	limit := r.session.host.config.scaled(cancelLimit)
	r.cancelLimit = time.AfterFunc(limit, func() {
		r.session.host.catchUp(r.life)
		r.abort(fmt.Errorf("%w %v after session/cancel", ErrTimeout, limit))
	})
}

// interrupt ends the present attempt. The caller holds Host.mu.
func (r *Running) interrupt() {
	h := r.session.host
	h.post(h.acp, message{Method: "session/cancel", Params: sessionParams{r.session.ID}})
	r.stopAsking()
}

var stopReasons = []string{"end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"}

// attempt sends the prompt, for the first time or again.
func (r *Running) attempt() (c *call, err error) {
	s := r.session
	h := r.session.host
	c = &call{method: "session/prompt", params: promptParams{SessionID: s.ID, Prompt: r.prompt}}
	c.onAnswer = func() {
		s.enqueue()
		s.turn = nil
		r.stopAsking()
		switch reason := asObject(c.result).text("stopReason"); {
		case r.life.Err() != nil:
			c.err = context.Cause(r.life)
		case c.err == nil && !slices.Contains(stopReasons, reason):
			c.err = fmt.Errorf("stopReason %q is unknown", reason)
		default:
			r.turn.StopReason = reason
		}
	}
	h.change(func() {
		if s.turn != nil {
			err = errors.New("a session takes one prompt at a time")
			return
		}
		s.turn = r
		r.busyTools = map[string]bool{}
		r.asking, r.stopAsking = context.WithCancel(r.life)
		r.turn.Attempts++
		r.turn.StopReason = ""
		r.touch()
		h.begin(h.acp, c)
	})
	return c, err
}

// follow runs the inactivity clock: silence makes Ora cancel and resend.
func (r *Running) follow(c *call) (last *call, err error) {
	h := r.session.host
	windows := h.config.inactivityWindows()
	for i := 0; ; i++ {
		err := h.awaitAnswer(r.life, c, windows[i], r.quietSince)
		if err == nil {
			return c, c.err
		}
		if !errors.Is(err, ErrTimeout) || r.life.Err() != nil {
			return c, err
		}
		h.change(r.interrupt)
		silence := fmt.Errorf("%w after %v of silence", ErrTimeout, windows[i])
		if h.awaitAnswer(r.life, c, h.config.scaled(cancelLimit), nil) != nil || r.Turn().StopReason != "cancelled" {
			return c, silence
		}
		if read(h, func() bool { return r.cancelLimit != nil }) {
			return c, nil
		}
		if i == len(windows)-1 {
			return c, silence
		}
		if c, err = r.attempt(); err != nil {
			return c, err
		}
	}
}

func (r *Running) finish(c *call, err error) {
	s := r.session
	h := r.session.host
	h.change(func() {
		if s.turn == r {
			s.turn = nil
		}
		if r.cancelLimit != nil {
			r.cancelLimit.Stop()
		}
		h.acp.abandon(c)
		if h.agent.CanClose && (errors.Is(err, ErrTimeout) || errors.Is(err, ErrOverflow)) {
			// Ora detaches such a session, and does not wait for the answer.
			h.begin(h.acp, &call{method: "session/close", params: sessionParams{s.ID}})
		}
		if err != nil {
			r.turn.StopReason = ""
			r.err = fmt.Errorf("session/prompt: %w", err)
		}
		r.turn.messages = append(r.turn.messages, lastWord(c, err))
		r.abort(nil)
		close(r.done)
	})
}

// lastWord returns the answer to a prompt as the window gets it.
func lastWord(c *call, err error) []byte {
	if err == nil {
		return slices.Concat([]byte(`{"result":`), c.result, []byte("}"))
	}
	refusal, _ := errors.AsType[*Error](err)
	answer, _ := json.Marshal(message{Error: cmp.Or(refusal, &Error{})}) // It has nothing but numbers and text.
	return answer
}
