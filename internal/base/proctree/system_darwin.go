package proctree

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownExecutable() (string, error) { return os.Executable() }

// becomeKeeper reports false: on macOS every orphan goes to launchd.
func becomeKeeper() bool { return false }

func rootAttributes(Command) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func processTable() []entry {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // the caller looks again
	table := make([]entry, len(infos))
	for i := range infos {
		table[i] = entryOf(&infos[i])
	}
	return table
}

func lookUp(pid int) (entry, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, false
	}
	return entryOf(info), true
}

func entryOf(info *unix.KinfoProc) entry {
	const zombie = 5 // SZOMB in sys/proc.h
	e := entry{
		identity: identity{pid: int(info.Proc.P_pid), started: info.Proc.P_starttime.Nano()},
		parent:   int(info.Eproc.Ppid),
		zombie:   info.Proc.P_stat == zombie,
	}
	// To getsid, pid 0 is the caller and not the kernel.
	if session, err := unix.Getsid(e.pid); err == nil && e.pid != 0 {
		e.session = session
	}
	return e
}
