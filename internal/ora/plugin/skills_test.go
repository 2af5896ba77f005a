package plugin

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// recorder is a turnstile whose turns never end.
type recorder struct {
	mu    sync.Mutex
	calls []string
}

func (r *recorder) note(call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call)
}

func (r *recorder) Hold()                             { r.note("hold") }
func (r *recorder) SkillsChanged()                    { r.note("changed") }
func (r *recorder) Release()                          { r.note("release") }
func (*recorder) AwaitTurns(ctx context.Context) bool { <-ctx.Done(); return false }

func (r *recorder) want(t *testing.T, calls string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.calls, " "); got != calls {
		t.Errorf("at %s the supervisor was told %q, want %q", time.Now().Format("04:05"), got, calls)
	}
	r.calls = nil
}

func TestTheDrainAndTheHoldAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, start := &recorder{}, time.Now()
		s := newSkills(agent, slog.New(slog.DiscardHandler))
		s.hold("t1")
		if s.drain(t.Context()); time.Since(start) != 25*time.Second {
			t.Errorf("the drain took %v", time.Since(start))
		}
		agent.want(t, "hold")
		time.Sleep(holdLimit)
		agent.want(t, "changed release")
		// The files may have changed only after the hold expired.
		s.reactivate("t1")
		s.reactivate("t1")
		agent.want(t, "changed release")
	})
}

func TestPromptsWaitForTheLastWorkspace(t *testing.T) {
	agent := &recorder{}
	s := newSkills(agent, slog.New(slog.DiscardHandler))
	s.hold("t1")
	s.hold("t2")
	s.reactivate("t1")
	agent.want(t, "hold hold changed")
	s.reactivate("t2")
	agent.want(t, "changed release")
}
