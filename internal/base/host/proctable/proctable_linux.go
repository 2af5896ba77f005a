package proctable

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// All returns the table, or as much of it as can be read.
func All() []Entry {
	files, _ := os.ReadDir("/proc")
	var table []Entry
	for _, file := range files {
		if pid, err := strconv.Atoi(file.Name()); err == nil {
			if e, ok := LookUp(pid); ok {
				table = append(table, e)
			}
		}
	}
	return table
}

// LookUp returns the row of one process, if there is one.
func LookUp(pid int) (Entry, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields follow the program's name, which may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const state, parent, session, started = 0, 1, 3, 19
	if err != nil || len(fields) <= started {
		return Entry{}, false
	}
	e := Entry{Identity: Identity{Pid: pid}, Zombie: fields[state] == "Z"}
	e.Parent, _ = strconv.Atoi(fields[parent])
	e.Session, _ = strconv.Atoi(fields[session])
	e.Started, _ = strconv.ParseInt(fields[started], 10, 64)
	return e, true
}
