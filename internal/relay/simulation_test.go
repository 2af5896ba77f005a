package relay

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"hash/fnv"
	"io"
	"iter"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
)

// The simulation runs a Conn and real outboxes between a made-up client and made-up
// agents. One goroutine does everything, and one seed decides every choice: who acts
// next, when background work ends, when time passes, and what goes wrong.

var (
	turnsFlag = flag.Int("turns", 4000, "how many turns to simulate")
	seedFlag  = flag.Uint64("seed", 0, "replay this seed alone, and print all that happens")
)

const turnsPerSeed = 50

func TestSimulation(t *testing.T) {
	if *seedFlag != 0 {
		if err := newWorld(*seedFlag, t.Output()).run(); err != nil {
			t.Fatal(err)
		}
		return
	}
	seen := map[string]int{}
	for seed := uint64(1); seen["turns"] < *turnsFlag; seed++ {
		w := newWorld(seed, nil)
		w.seen = seen
		if err := w.run(); err != nil {
			t.Fatalf("%v\nTo replay: go test ./internal/relay -run 'TestSimulation$' -v -seed %d", err, seed)
		}
	}
	t.Log(seen)
	// A simulation that no longer gets into trouble would pass for no reason.
	for _, what := range []string{
		"finished turns", "cancelled turns", "failed turns", "crashes", "failed starts", "resumes", "sleeps",
		"skill changes", "slow writes", "ignored cancels", "permissions", "withdrawn permissions",
		"stuck starts", "stuck resumes", "pings of a frozen process", "turns that wait for background work", "deaf handlers",
		"paused turns", "resumed turns", "prompts that replace a paused turn",
	} {
		if seen[what] == 0 {
			t.Errorf("the simulation had no %s", what)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	trace := func(seed uint64) uint64 {
		hash := fnv.New64()
		if err := newWorld(seed, hash).run(); err != nil {
			t.Fatal(err)
		}
		return hash.Sum64()
	}
	if first, again, other := trace(7), trace(7), trace(8); first != again || first == other {
		t.Errorf("seed 7 gave the traces %x and %x, and seed 8 gave %x", first, again, other)
	}
}

func TestTheSimulationNoticesAnOutboxThatReorders(t *testing.T) {
	w := newWorld(1, nil)
	w.reorder = true
	if err := w.run(); err == nil {
		t.Error("it passed")
	}
}

// world is one run of the simulation, and the loop's Scheduler.
type world struct {
	rand    *rand.Rand
	trace   io.Writer // nil for none
	seen    map[string]int
	failure error
	reorder bool // breaks the outboxes

	now     time.Time
	timers  []*timer // the earliest first
	tasks   []*task  // background work that can run
	parked  []*task  // and that which waits
	current *task

	conn   *Conn
	client *client
	agents []*agent

	// faults is the chance of each fault at each opportunity. It differs from seed
	// to seed, and is 0 once the run winds down.
	faults float64
	config int // a change of it calls for a new process
	serial int
}

type timer struct {
	due  time.Time
	fire func()
}

func newWorld(seed uint64, trace io.Writer) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), trace: trace, seen: map[string]int{}, now: time.Unix(0, 0)}
	w.faults = pick(w, []float64{0.002, 0.01, 0.05})
	l := loop.On(w)
	w.client = newClient(w, l)
	w.conn = New(Config{
		Loop: l, Log: slog.New(logWatcher{w}), Client: w.client, Handler: &handler{w, map[int]context.CancelCauseFunc{}},
		Start:       w.startAgent,
		Fingerprint: func(context.Context, string) string { return strconv.Itoa(w.config) },
		Idle:        func() time.Duration { return time.Minute },
	})
	return w
}

func (w *world) run() error {
	for w.client.turns < turnsPerSeed && w.failure == nil {
		w.step(w.client.act)
	}
	if w.rand.IntN(4) > 0 { // Otherwise it is stopped in the thick of things.
		w.windDown()
	}
	w.conn.Do(func() { w.conn.Stop(time.Second) })
	w.until("the connection stops", func() bool { return w.conn.stopped() && w.client.done() })
	w.until("all background work ends", func() bool { return len(w.tasks)+len(w.parked) == 0 })
	for _, a := range w.agents {
		w.failf("agent %d is still running", a.id)
	}
	return w.failure
}

// windDown shows that nothing is stuck and nothing leaks, without the help of Stop.
func (w *world) windDown() {
	w.faults = 0
	w.conn.Do(func() { w.conn.HoldPrompts(false) })
	w.until("every request is answered", w.client.done)
	for len(w.client.chats) > 0 && w.failure == nil {
		w.client.close(w.client.chats[0])
		w.until("the session is closed", w.client.done)
	}
	w.until("the table is empty", func() bool {
		c := w.conn
		return len(c.sessions)+len(c.active)+len(c.requests)+len(c.asks)+c.working == 0
	})
	w.until("the agents sleep", func() bool { return len(w.agents) == 0 })
}

func (w *world) until(what string, holds func() bool) {
	for deadline := w.now.Add(time.Hour); !holds() && w.failure == nil; {
		w.step(func() { w.advance(time.Second) })
		if w.now.After(deadline) {
			w.failf("an hour was not enough for this: %s", what)
		}
	}
}

// step lets one party take one step.
func (w *world) step(user func()) {
	w.unpark()
	switch n := w.rand.IntN(20); {
	case n < 10 && len(w.tasks) > 0:
		w.current = take(w, &w.tasks)
		w.current.resume()
	case n < 15 && len(w.agents) > 0:
		pick(w, w.agents).act()
	case n < 17:
		w.client.answerPermission()
	case n < 19:
		user()
	default:
		w.disturb()
	}
	w.advance(time.Duration(w.rand.IntN(10)) * time.Millisecond)
	if err := w.conn.checkInvariants(); err != nil {
		w.failf("%v", err)
	}
}

func (w *world) disturb() {
	c := w.conn
	switch {
	case c.held && w.rand.IntN(3) == 0:
		w.note("skill changes")
		c.Do(func() {
			for _, a := range c.Agents() {
				a.(*agent).child.Retire("the skills changed")
			}
			c.HoldPrompts(false)
		})
	case w.fault("holds", 1):
		c.Do(func() { c.HoldPrompts(true) })
	case w.fault("config changes", 1):
		w.config++
	case w.fault("pauses", 1):
		w.advance(pick(w, []time.Duration{5 * time.Second, 30 * time.Second, 4 * time.Minute}))
	}
}

func (w *world) advance(d time.Duration) {
	end := w.now.Add(d)
	for len(w.timers) > 0 && !w.timers[0].due.After(end) {
		next := w.timers[0]
		w.timers, w.now = w.timers[1:], next.due
		next.fire()
	}
	w.now = end
}

func (w *world) Now() time.Time { return w.now }

// task is background work, as a coroutine.
type task struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	awaits <-chan struct{}
}

func (w *world) Go(work func()) {
	t := &task{}
	t.resume, _ = iter.Pull(func(yield func(struct{}) bool) { // Run sees each to its end.
		t.yield = yield
		work()
	})
	w.tasks = append(w.tasks, t)
}

func (w *world) Wait(done <-chan struct{}) {
	t := w.current
	t.awaits = done
	w.parked = append(w.parked, t)
	t.yield(struct{}{})
}

func (w *world) unpark() {
	w.parked = slices.DeleteFunc(w.parked, func(t *task) bool {
		select {
		case <-t.awaits:
			w.tasks = append(w.tasks, t)
			return true
		default:
			return false
		}
	})
}

func (w *world) AfterFunc(d time.Duration, fire func()) (stop func() bool) {
	t := &timer{w.now.Add(max(d, 0)), fire}
	w.timers = append(w.timers, t)
	slices.SortStableFunc(w.timers, func(a, b *timer) int { return a.due.Compare(b.due) })
	return func() bool {
		// A real timer may have fired already, and be waiting for the loop.
		if w.rand.IntN(4) > 0 {
			w.timers = remove(w.timers, t)
		}
		return true
	}
}

// fault reports whether something goes wrong now. Weight is 1 for a fault of the usual frequency.
func (w *world) fault(what string, weight float64) bool {
	happens := w.rand.Float64() < w.faults*weight
	if happens {
		w.note(what)
	}
	return happens
}

// next numbers messages, so that their order can be checked.
func (w *world) next() int {
	w.serial++
	return w.serial
}

func (w *world) note(what string) {
	w.seen[what]++
	w.tracef("(%s)", what)
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%8.3f %s\n", float64(w.now.UnixMilli())/1000, fmt.Sprintf(format, args...))
	}
}

func (w *world) failf(format string, args ...any) {
	w.tracef("FAIL: "+format, args...)
	w.failure = cmp.Or(w.failure, fmt.Errorf(format, args...))
}

func pick[T any](w *world, list []T) T { return list[w.rand.IntN(len(list))] }

func take[T any](w *world, list *[]T) T {
	i := w.rand.IntN(len(*list))
	item := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return item
}

// pipe is a peer that is sometimes slow to read: it takes only part of a write, and
// the rest whenever the outbox's background write gets its turn.
type pipe struct {
	w       *world
	partial []byte
	deliver func(acp.Message)
}

func (w *world) newOutbox(l *loop.Loop, deliver func(acp.Message)) *outbox.Outbox {
	return outbox.New(l, &pipe{w: w, deliver: deliver})
}

func (p *pipe) TryWrite(b []byte) int {
	if p.w.rand.IntN(8) == 0 {
		p.w.seen["slow writes"]++
		b = b[:p.w.rand.IntN(len(b))]
	}
	n, _ := p.Write(b)
	return n
}

func (p *pipe) Write(b []byte) (int, error) {
	lines := bytes.Split(slices.Concat(p.partial, b), []byte("\n"))
	p.partial, lines = lines[len(lines)-1], lines[:len(lines)-1]
	if p.w.reorder {
		slices.Reverse(lines)
	}
	for _, line := range lines {
		if m, err := acp.Parse(line); err != nil {
			p.w.failf("a peer read %q: %v", line, err)
		} else {
			p.deliver(m)
		}
	}
	return len(b), nil
}

// logWatcher fails the run on a panic, which the relay would log and survive.
type logWatcher struct{ w *world }

func (logWatcher) Enabled(context.Context, slog.Level) bool { return true }
func (l logWatcher) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l logWatcher) WithGroup(string) slog.Handler          { return l }

func (l logWatcher) Handle(_ context.Context, r slog.Record) error {
	words := []string{r.Message}
	for attr := range r.Attrs {
		words = append(words, attr.String())
	}
	line := strings.Join(words, " ")
	l.w.tracef("log: %s", line)
	if strings.HasSuffix(line, "it is idle") {
		l.w.note("sleeps")
	}
	if r.Level >= slog.LevelError {
		l.w.failf("%s", line)
	}
	return nil
}
