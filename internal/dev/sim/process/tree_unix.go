//go:build unix

package process

import (
	"crypto/rand"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/ora-space/opencode-agent/internal/base/host/proctable"
)

// A tree is a process group, plus whatever inherited the marker in its
// environment, which survives setsid and the death of a parent. A process that
// cleared its environment is known by its parent, and from then on remembered.
type tree struct {
	marker string

	mu    sync.Mutex
	known map[proctable.Identity]bool
}

func (t *tree) start(cmd *exec.Cmd) error {
	t.marker = "ORA_SIMULATOR_" + rand.Text() + "=1"
	t.known = map[proctable.Identity]bool{}
	cmd.Env = append(cmd.Env, t.marker)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// Family lists the leader and its living descendants.
func (t *tree) Family() (family []Info, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := proctable.All()
	if len(all) == 0 {
		return nil, errors.New("the table of processes cannot be read")
	}
	ours := map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, e := range all {
			if !ours[e.Pid] && !e.Zombie &&
				(t.known[e.Identity] || ours[e.Parent] || strings.Contains(environmentOf(e.Pid), t.marker)) {
				ours[e.Pid] = true
				t.known[e.Identity] = true
				grew = true
				family = append(family, Info{e.Pid, commandOf(e.Pid)})
			}
		}
	}
	return family, nil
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
