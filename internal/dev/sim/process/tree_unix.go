//go:build unix

package process

import (
	"crypto/rand"
	"os/exec"
	"sync"
	"syscall"
)

// A tree is a process group, plus whatever inherited the marker in its
// environment, which survives setsid and the death of a parent. A process that
// cleared its environment is known by its parent, and from then on remembered.
type tree struct {
	marker string

	mu    sync.Mutex
	known map[identity]bool
}

// An identity tells a process from a later one with the same id.
type identity struct {
	pid     int
	started string
}

// An entry is a living process of this machine.
type entry struct {
	identity
	parent int
	marked bool
}

func (t *tree) start(cmd *exec.Cmd) error {
	t.marker, t.known = "ORA_SIMULATOR_"+rand.Text()+"=1", map[identity]bool{}
	cmd.Env = append(cmd.Env, t.marker)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// Family lists the leader and its living descendants.
func (t *tree) Family() (family []Info, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all, err := listProcesses(t.marker)
	ours := map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, e := range all {
			if !ours[e.pid] && (e.marked || t.known[e.identity] || ours[e.parent]) {
				ours[e.pid], t.known[e.identity], grew = true, true, true
				family = append(family, Info{e.pid, commandOf(e.pid)})
			}
		}
	}
	return family, err
}

func (*tree) release() {}

// KillGroup does nothing once the leader is gone. Neither does Ora, and the
// id may by then be another's.
func (p *Process) KillGroup() {
	select {
	case <-p.Exited:
	default:
		_ = syscall.Kill(-p.Leader.Pid, syscall.SIGKILL)
	}
}
