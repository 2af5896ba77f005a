// Package sim plays Ora's side of the plugin contract, as strictly as Ora.
//
// [Launch] starts a plugin, [Host.Start] makes its agent ready, and
// [Host.NewSession] opens a chat. Whatever Ora would kill the plugin for is a
// [Violation]: it kills the plugin here too, and fails every call.
//
// The package shares no protocol code with the adapter, so that a mistake
// there cannot hide itself here.
package sim

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/sim/process"
)

// A Host is Ora with one running plugin. Its methods may be called concurrently.
type Host struct {
	config  Config
	process *process.Process
	outbox  *mailbox[[]byte]
	life    context.Context // ends, with the reason, when no more can arrive
	end     context.CancelCauseFunc
	drained chan struct{} // closed at the end of stderr
	workers sync.WaitGroup
	arrived atomic.Int64 // frames

	mu           sync.Mutex
	changed      chan struct{} // closed and replaced on every change
	now          time.Time     // when the frame being handled arrived
	handled      int64         // frames
	control, acp *peer
	registration *Registration
	started      bool // agent/start has been answered
	ending       bool // the host has asked for the end
	killed       bool
	fault        error
	agent        Agent
	sessions     map[string]*Session
	opening      int          // session/new calls in flight
	held         []heldUpdate // for sessions that those calls may yet name
	received     [][]byte
	logs         []Log
}

// A Violation is something that Ora kills a plugin for.
type Violation struct {
	Reason  error
	Payload []byte // nil if there was no whole frame
}

func (v *Violation) Error() string {
	if v.Payload == nil {
		return fmt.Sprintf("Ora would kill the plugin: %v", v.Reason)
	}
	return fmt.Sprintf("Ora would kill the plugin: %v, in %#.300q", v.Reason, v.Payload)
}

// ErrExited is wrapped by the errors of calls that the plugin's exit cut off.
var ErrExited = errors.New("the plugin exited")

// Launch starts a plugin and checks its registration. Close the host afterwards.
func Launch(ctx context.Context, config Config) (*Host, error) {
	plugin, err := process.Start(config.Plugin.Command, config.Plugin.Dir, config.Env, config.DrainRate > 0)
	if err != nil {
		return nil, fmt.Errorf("launch the plugin: %w", err)
	}
	h := newHost(config, plugin)
	inbox := newMailbox[arrival]()
	handled := make(chan struct{})
	h.workers.Go(h.writeFrames)
	h.workers.Go(h.readLogs)
	h.workers.Go(func() { h.readFrames(inbox) })
	h.workers.Go(func() { h.handleFrames(inbox); close(handled) })
	h.workers.Go(func() { h.watchExit(handled) })

	if err := h.awaitRegistration(ctx); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func newHost(config Config, plugin *process.Process) *Host {
	h := &Host{
		config:   config,
		process:  plugin,
		outbox:   newMailbox[[]byte](),
		drained:  make(chan struct{}),
		changed:  make(chan struct{}),
		control:  newPeer(func(message []byte) []byte { return message }),
		acp:      newPeer(wrapACP),
		sessions: map[string]*Session{},
	}
	h.life, h.end = context.WithCancelCause(context.Background())
	return h
}

// Err returns the plugin's [Violation] or unasked exit, if there was one.
func (h *Host) Err() error { return read(h, func() error { return h.fault }) }

// Await waits until a condition on what has arrived holds: messages, logs,
// turns or sessions. It fails if the plugin ends first.
func (h *Host) Await(ctx context.Context, holds func() bool) error {
	for {
		// Both are read before the condition, so that no last change is missed.
		ended := cmp.Or(context.Cause(h.life), context.Cause(ctx))
		changed := read(h, func() chan struct{} { return h.changed })
		if holds() {
			return nil
		}
		if ended != nil {
			return ended
		}
		select {
		case <-changed:
		case <-h.life.Done():
		case <-ctx.Done():
		}
	}
}

func (h *Host) awaitLocked(ctx context.Context, holds func() bool) error {
	return h.Await(ctx, func() bool { return read(h, holds) })
}

func (h *Host) change(apply func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	apply()
	close(h.changed)
	h.changed = make(chan struct{})
}

func read[T any](h *Host, get func() T) T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return get()
}

// snapshot shares a list that is only ever appended to.
func snapshot[T any](h *Host, list *[]T) []T {
	return read(h, func() []T { return slices.Clip(*list) })
}

func (h *Host) writeFrames() {
	defer h.process.Stdin.Close()
	for payload := range h.outbox.all {
		if h.config.OnFrame != nil {
			h.config.OnFrame(false, payload)
		}
		if _, err := h.process.Stdin.Write(encodeFrame(payload)); err != nil {
			return // The plugin's exit, or a time limit, reports it.
		}
	}
}

type arrival struct {
	payload []byte
	err     error
	at      time.Time
}

// readFrames does nothing else, because Ora never pushes back on the pipe.
func (h *Host) readFrames(inbox *mailbox[arrival]) {
	defer inbox.close()
	stdout := bufio.NewReaderSize(h.process.Stdout, 64<<10)
	for {
		payload, err := readFrame(stdout)
		h.arrived.Add(1)
		inbox.push(arrival{payload, err, time.Now()})
		if err != nil {
			return
		}
	}
}

func (h *Host) handleFrames(inbox *mailbox[arrival]) {
	for frame := range inbox.all {
		err := frame.err
		if err == nil {
			if h.config.OnFrame != nil {
				h.config.OnFrame(true, frame.payload)
			}
			err = h.handle(frame)
		}
		if err != nil && !h.isPartOfExit(err) {
			h.fail(&Violation{err, frame.payload})
			h.process.KillGroup()
			return
		}
	}
}

// catchUp waits until the frames that have arrived so far are handled. A time limit
// calls it before it blames the plugin, since on a busy machine our checks fall behind.
func (h *Host) catchUp(ctx context.Context) {
	arrived := h.arrived.Load()
	_ = h.awaitLocked(ctx, func() bool { return h.handled >= arrived }) // If it fails, the limit stands.
}

// exitGrace lets a process's exit and the end of its pipes catch up with
// each other, so that the better explanation is reported.
const exitGrace = 200 * time.Millisecond

func (h *Host) isPartOfExit(err error) bool {
	if errors.Is(err, errTruncated) {
		return read(h, func() bool { return h.killed })
	}
	return errors.Is(err, errStdoutClosed) &&
		(read(h, func() bool { return h.ending }) || closesWithin(h.process.Exited, h.config.scaled(exitGrace)))
}

func (h *Host) watchExit(handled <-chan struct{}) {
	<-h.process.Exited
	h.outbox.close()
	h.process.Stdin.Close()
	closesWithin(handled, h.config.scaled(exitGrace))
	if read(h, func() bool { return h.ending }) {
		h.end(ErrExited)
		return
	}
	closesWithin(h.drained, h.config.scaled(exitGrace))
	h.fail(fmt.Errorf("%w unasked (%v)%s", ErrExited, h.process.State, h.stderrTail()))
}

func (h *Host) fail(fault error) {
	h.change(func() {
		h.fault = cmp.Or(h.fault, fault)
		h.end(h.fault)
	})
}

func closesWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
	case <-time.After(limit):
	}
	return isClosed(c)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
