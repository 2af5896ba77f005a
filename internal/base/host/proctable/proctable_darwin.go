package proctable

import "golang.org/x/sys/unix"

// All returns the table, or as much of it as can be read.
func All() []Entry {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]Entry, len(infos))
	for i := range infos {
		table[i] = entryOf(&infos[i])
	}
	return table
}

// LookUp returns the row of one process, if there is one.
func LookUp(pid int) (Entry, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Entry{}, false
	}
	return entryOf(info), true
}

func entryOf(info *unix.KinfoProc) Entry {
	const zombie = 5 // SZOMB in sys/proc.h
	e := Entry{
		Identity: Identity{Pid: int(info.Proc.P_pid), Started: info.Proc.P_starttime.Nano()},
		Parent:   int(info.Eproc.Ppid),
		Zombie:   info.Proc.P_stat == zombie,
	}
	// To getsid, pid 0 is the caller and not the kernel.
	if session, err := unix.Getsid(e.Pid); err == nil && e.Pid != 0 {
		e.Session = session
	}
	return e
}
