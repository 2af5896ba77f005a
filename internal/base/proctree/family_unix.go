//go:build unix

package proctree

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/proctable"
)

// family finds the processes of one tree, and remembers them, since an orphan
// no longer shows where it came from.
//
// A session cannot be joined, only inherited or founded. The tree starts in a
// new one, so whatever shares a session with a member is a member too.
type family struct {
	session int // the keeper's, or 0
	known   map[proctable.Identity]bool
}

func (f *family) add(pid int) {
	if e, ok := proctable.LookUp(pid); ok {
		f.known = map[proctable.Identity]bool{e.Identity: true}
	}
}

// members picks the family out of table. The keeper is not one of them.
func (f *family) members(table []proctable.Entry) []proctable.Entry {
	children := map[int][]proctable.Entry{}
	sessions := map[int][]proctable.Entry{}
	var queue []proctable.Entry
	for _, e := range table {
		children[e.Parent] = append(children[e.Parent], e)
		if e.Session > 0 {
			sessions[e.Session] = append(sessions[e.Session], e)
		}
		if f.known[e.Identity] {
			queue = append(queue, e)
		}
	}
	queue = append(queue, sessions[f.session]...)

	var members []proctable.Entry
	f.known = map[proctable.Identity]bool{}
	for i := 0; i < len(queue); i++ {
		e := queue[i]
		if f.known[e.Identity] {
			continue
		}
		f.known[e.Identity] = true
		for _, child := range children[e.Pid] {
			// The table is not read in one instant: an older "child"
			// belongs to an earlier holder of this pid.
			if child.Started >= e.Started {
				queue = append(queue, child)
			}
		}
		queue = append(queue, sessions[e.Session]...)
		delete(sessions, e.Session)
		if e.Pid != f.session {
			members = append(members, e)
		}
	}
	return members
}

// signal sends sig to every member, and counts the living ones that it reached
// and those that are not ours to signal.
func (f *family) signal(sig syscall.Signal) (reached, refused int) {
	for _, e := range f.members(proctable.All()) {
		// A zombie is signalled too: its other threads may still run.
		switch err := send(e.Identity, sig); {
		case e.Zombie:
		case err == nil:
			reached++
		case errors.Is(err, os.ErrPermission):
			refused++
		}
	}
	return reached, refused
}

func send(id proctable.Identity, sig syscall.Signal) error {
	// On Linux this takes a pidfd, so the check below cannot go stale.
	p, err := os.FindProcess(id.Pid)
	if err != nil {
		return err
	}
	defer p.Release() //nolint:errcheck // it cannot fail on Unix
	if now, ok := proctable.LookUp(id.Pid); !ok || now.Identity != id {
		return os.ErrProcessDone
	}
	return p.Signal(sig)
}

// AwaitParent returns once our parent, whose pid is given, has ended, or ctx has.
func AwaitParent(ctx context.Context, pid int) {
	for os.Getppid() == pid && ctx.Err() == nil {
		select {
		case <-time.After(time.Second / 2):
		case <-ctx.Done():
		}
	}
}
