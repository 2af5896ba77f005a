package sim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/sim/process"
)

const outboxSize = 64

// Shutdown sends ora/shutdown. It fails unless the plugin exits cleanly and in
// time, having broken no rule.
func (h *Host) Shutdown() error {
	h.noteProcesses()
	h.change(func() {
		h.ending = true
		if h.outbox.len() < outboxSize { // Ora drops it when its queue is full.
			h.outbox.push([]byte(`{"jsonrpc":"2.0","method":"ora/shutdown"}`))
		}
	})
	return h.awaitCleanExit("ora/shutdown")
}

// CloseStdin ends the plugin's input, and expects what [Host.Shutdown] does.
func (h *Host) CloseStdin() error {
	h.noteProcesses()
	h.change(func() { h.ending = true })
	h.outbox.close()
	return h.awaitCleanExit("the end of its input")
}

// KillLeader kills only the process that was launched, which under Ora is Deno.
func (h *Host) KillLeader() { h.kill(func() { _ = h.process.Leader.Kill() }) }

// KillGroup kills the plugin's process group or job, as Ora does when it quits.
func (h *Host) KillGroup() { h.kill(h.process.KillGroup) }

func (h *Host) kill(signal func()) {
	h.noteProcesses()
	h.change(func() {
		h.ending = true
		h.killed = true
	})
	signal()
	<-h.process.Exited
	<-h.life.Done()
}

// Running reports whether the plugin can still be talked to.
func (h *Host) Running() bool { return h.life.Err() == nil }

func (h *Host) awaitCleanExit(cause string) error {
	if limit := h.config.scaled(shutdownLimit); !closesWithin(h.process.Exited, limit) {
		h.KillGroup()
		return fmt.Errorf("%w: the plugin still ran %v after %s", ErrTimeout, limit, cause)
	}
	<-h.life.Done()
	if limit := h.config.scaled(drainLimit); !closesWithin(h.drained, limit) {
		return fmt.Errorf("%w: a process still held the plugin's stderr %v after its exit", ErrTimeout, limit)
	}
	if err := h.Err(); err != nil {
		return err
	}
	if !h.process.State.Success() {
		return fmt.Errorf("after %s the plugin ended with %v%s", cause, h.process.State, h.stderrTail())
	}
	return nil
}

// A Process is one that the plugin is or has started.
type Process = process.Info

// Processes lists the plugin and its living descendants, even those that have
// lost their parent or left its process group.
func (h *Host) Processes() ([]Process, error) { return h.process.Family() }

// noteProcesses records the plugin's descendants before a stop. A child that cleared
// its environment can only be recognised while its parent lives.
func (h *Host) noteProcesses() { _, _ = h.Processes() }

// AwaitNoProcesses waits until [Host.Processes] is empty. If ctx ends first, it
// names the survivors.
func (h *Host) AwaitNoProcesses(ctx context.Context) error {
	for ; ; time.Sleep(50 * time.Millisecond) {
		survivors, err := h.Processes()
		if err != nil || len(survivors) == 0 {
			return err
		}
		if ctx.Err() != nil {
			for _, p := range survivors {
				err = errors.Join(err, fmt.Errorf("process %d survived: %s", p.Pid, p.Command))
			}
			return err
		}
	}
}

// Close kills whatever is left of the plugin and frees the host.
func (h *Host) Close() {
	h.KillGroup()
	// A survivor may start another before it dies.
	for range 50 {
		survivors, _ := h.Processes()
		if len(survivors) == 0 {
			break
		}
		for _, survivor := range survivors {
			if p, err := os.FindProcess(survivor.Pid); err == nil {
				_ = p.Kill()
				_ = p.Release()
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	closesWithin(h.drained, exitGrace)
	h.process.Close()
	h.workers.Wait()
}
