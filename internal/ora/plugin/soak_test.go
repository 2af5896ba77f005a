package plugin_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

var (
	soakTurns = flag.Int("soak.turns", 200, "how many turns TestSoak runs")
	soakSeed  = flag.Uint64("soak.seed", 1, "the seed of TestSoak's choices")
)

const (
	soakSessions = 20
	gaugeFile    = "SOAK_GAUGE_FILE"
)

// gaugedAdapter is the adapter, which on request keeps a file up to date with
// its goroutines and (on Linux) descriptors.
func gaugedAdapter() int {
	if path := os.Getenv(gaugeFile); path != "" {
		go func() {
			for range time.Tick(20 * time.Millisecond) {
				descriptors, _ := os.ReadDir("/proc/self/fd")
				_ = os.WriteFile(path, fmt.Appendln(nil, runtime.NumGoroutine(), len(descriptors)), 0o600)
			}
		}()
	}
	return cli.Main()
}

func readGauge(path string) (goroutines, descriptors int) {
	content, _ := os.ReadFile(path)
	_, _ = fmt.Sscan(string(content), &goroutines, &descriptors) // Half written, it reads as 0.
	return goroutines, descriptors
}

// TestSoak relies on the simulator to fail a request that is answered twice,
// late or never.
func TestSoak(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	gauge := filepath.Join(r.Root, "gauge")
	r.Setenv(gaugeFile, gauge)
	r.Host.DrainRate = 2000
	ora := r.Start()
	var chats []*testenv.Chat
	for range soakSessions {
		chats = append(chats, ora.Chat())
	}
	var goroutines, descriptors int
	testenv.Eventually(t, "the gauge is read", func() bool {
		goroutines, descriptors = readGauge(gauge)
		return goroutines > 0
	})

	s := &soak{t: t, ora: ora}
	var users sync.WaitGroup
	for i, chat := range chats {
		users.Go(func() {
			random := rand.New(rand.NewPCG(*soakSeed, uint64(i)))
			for turn := range *soakTurns / soakSessions {
				s.turn(chat, random, fmt.Sprintf("<%d.%d>", i, turn))
			}
		})
	}
	users.Wait()

	for _, chat := range chats {
		testenv.Eventually(t, "the chat works after any back-off", func() bool {
			turn, err := chat.Prompt(testenv.Context(t), "still here")
			return err == nil && turn.Text == "still here"
		})
	}
	testenv.Eventually(t, "goroutines and descriptors are back to where they began", func() bool {
		nowGoroutines, nowDescriptors := readGauge(gauge)
		return nowGoroutines > 0 && nowGoroutines <= goroutines && nowDescriptors <= descriptors
	})
	launches, prompts := r.launches(), map[string]bool{}
	for i, launch := range launches {
		if i < len(launches)-1 {
			r.awaitGone(launch.PID)
		}
		for _, pid := range launch.Children {
			if i < len(launches)-1 {
				r.awaitGone(pid)
			}
		}
		for _, m := range launch.Received {
			if m.Method == "session/prompt" && prompts[string(m.ID)] {
				t.Errorf("prompt %s was sent twice", m.ID)
			}
			prompts[string(m.ID)] = prompts[string(m.ID)] || m.Method == "session/prompt"
		}
	}
	t.Logf("%d finished, %d cancelled, %d failed in a crash; %d skill changes, %d CLIs; %d goroutines and %d descriptors before and after",
		s.finished.Load(), s.cancelled.Load(), s.failed.Load(), s.skillChanges.Load(), len(launches), goroutines, descriptors)
	if s.finished.Load() < int64(*soakTurns/4) || len(launches) < 3 {
		t.Error("the soak did too little to show anything")
	}
}

type soak struct {
	t   *testing.T
	ora *testenv.Ora

	finished, cancelled, failed, skillChanges atomic.Int64
}

func (s *soak) turn(chat *testenv.Chat, random *rand.Rand, mark string) {
	ctx := testenv.Context(s.t)
	steps, want := []fakecli.Step{fakecli.Say(mark)}, mark
	roll := random.IntN(100)
	switch {
	case roll < 2:
		steps = append(steps, fakecli.SpawnSetsidChild(), fakecli.Kill(9))
	case roll < 4:
		s.skillChanges.Add(1)
		if err := errors.Join(s.ora.Coordinate(ctx, mark), s.ora.Reactivate(ctx, mark)); err != nil {
			s.t.Errorf("changing skills: %v", err)
		}
	case roll < 20:
		steps = append(steps, fakecli.AwaitCancel("end_turn"))
	case roll < 40:
		steps, want = append(steps, fakecli.AskPermission()), mark+"permission: once"
	case roll < 50:
		steps = append(steps, fakecli.ToolCalls(100))
	}

	running := chat.Begin(fakecli.Script(steps...))
	wait := running.Wait
	if 4 <= roll && roll < 20 {
		if wait = running.Cancel; roll%2 == 0 {
			_ = running.Await(ctx, func(turn sim.Turn) bool { return turn.Text != "" }) // A crash may come first.
		}
	}
	switch turn, err := wait(ctx); {
	case sim.Code(err) == -32603 && strings.Contains(err.Error(), "OpenCode ended unexpectedly"):
		s.failed.Add(1)
	case err == nil && turn.StopReason == "cancelled" && 4 <= roll && roll < 20:
		s.cancelled.Add(1)
	case err == nil && turn.StopReason == "end_turn" && turn.Text == want:
		s.finished.Add(1)
	default:
		s.t.Errorf("turn %s (roll %d) ended %q with %q: %v", mark, roll, turn.StopReason, turn.Text, err)
	}
}
