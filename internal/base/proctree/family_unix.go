//go:build unix

package proctree

import (
	"errors"
	"os"
	"syscall"
)

// identity tells a process from a later one that was given the same pid.
type identity struct {
	pid     int
	started int64
}

// entry is a row of the system's process table.
type entry struct {
	identity
	parent, session int
	zombie          bool
}

// family finds the processes of one tree, and remembers them, since an orphan
// no longer shows where it came from.
//
// A session cannot be joined, only inherited or founded. The tree starts in a
// new one, so whatever shares a session with a member is a member too.
type family struct {
	session int // the keeper's, or 0
	known   map[identity]bool
}

func (f *family) add(pid int) {
	if e, ok := lookUp(pid); ok {
		f.known = map[identity]bool{e.identity: true}
	}
}

// members picks the family out of table. The keeper is not one of them.
func (f *family) members(table []entry) []entry {
	children, sessions := map[int][]entry{}, map[int][]entry{}
	var queue []entry
	for _, e := range table {
		children[e.parent] = append(children[e.parent], e)
		if e.session > 0 {
			sessions[e.session] = append(sessions[e.session], e)
		}
		if f.known[e.identity] {
			queue = append(queue, e)
		}
	}
	queue = append(queue, sessions[f.session]...)

	var members []entry
	f.known = map[identity]bool{}
	for i := 0; i < len(queue); i++ {
		e := queue[i]
		if f.known[e.identity] {
			continue
		}
		f.known[e.identity] = true
		for _, child := range children[e.pid] {
			// The table is not read in one instant: an older "child"
			// belongs to an earlier holder of this pid.
			if child.started >= e.started {
				queue = append(queue, child)
			}
		}
		queue = append(queue, sessions[e.session]...)
		delete(sessions, e.session)
		if e.pid != f.session {
			members = append(members, e)
		}
	}
	return members
}

// signal sends sig to every member, and counts the living ones that it reached
// and those that are not ours to signal.
func (f *family) signal(sig syscall.Signal) (reached, refused int) {
	for _, e := range f.members(processTable()) {
		// A zombie is signalled too: its other threads may still run.
		switch err := e.signal(sig); {
		case e.zombie:
		case err == nil:
			reached++
		case errors.Is(err, os.ErrPermission):
			refused++
		}
	}
	return reached, refused
}

func (id identity) signal(sig syscall.Signal) error {
	// On Linux this takes a pidfd, so the check below cannot go stale.
	p, err := os.FindProcess(id.pid)
	if err != nil {
		return err
	}
	defer p.Release() //nolint:errcheck // it cannot fail on Unix
	if now, ok := lookUp(id.pid); !ok || now.identity != id {
		return os.ErrProcessDone
	}
	return p.Signal(sig)
}
