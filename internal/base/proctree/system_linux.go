package proctree

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownExecutable names the running image, even if its file was replaced or
// deleted.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

// becomeKeeper reports whether orphaned descendants will become our children.
func becomeKeeper() bool {
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0) // else ps shows "exe"
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil
}

// rootAttributes gives the root its clean stop even if keeper and owner are
// killed together. SIGKILL there would strand the commands that it runs.
func rootAttributes(c Command) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	if c.StopWithSignal {
		attr.Pdeathsig = syscall.SIGTERM
	}
	return attr
}

func processTable() []entry {
	files, _ := os.ReadDir("/proc") // the caller looks again
	var table []entry
	for _, file := range files {
		if pid, err := strconv.Atoi(file.Name()); err == nil {
			if e, ok := lookUp(pid); ok {
				table = append(table, e)
			}
		}
	}
	return table
}

func lookUp(pid int) (entry, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields follow the program's name, which may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const state, parent, session, started = 0, 1, 3, 19
	if err != nil || len(fields) <= started {
		return entry{}, false
	}
	e := entry{identity: identity{pid: pid}, zombie: fields[state] == "Z"}
	e.parent, _ = strconv.Atoi(fields[parent])
	e.session, _ = strconv.Atoi(fields[session])
	e.started, _ = strconv.ParseInt(fields[started], 10, 64)
	return e, true
}
