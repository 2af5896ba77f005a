//go:build unix

package sim

import (
	"crypto/rand"
	"os/exec"
	"syscall"
)

// A tree is a process group, plus whatever inherited the marker in its
// environment: that survives setsid and the death of a parent.
type tree struct{ marker string }

func (t *tree) start(cmd *exec.Cmd) error {
	t.marker = "ORA_SIMULATOR_" + rand.Text() + "=1"
	cmd.Env = append(cmd.Env, t.marker)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

func (*tree) release() {}

// killGroup does nothing once the leader is gone. Neither does Ora, and the
// id may by then be another's.
func (p *process) killGroup() {
	if !isClosed(p.exited) {
		_ = syscall.Kill(-p.leader.Pid, syscall.SIGKILL)
	}
}
