package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

func listProcesses(marker string) (all []entry, err error) {
	folders, err := os.ReadDir("/proc")
	for _, folder := range folders {
		pid, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue
		}
		// The columns after the program's name, which may itself hold anything.
		const state, parent, startTime = 0, 1, 19
		stat := procFile(pid, "stat")
		columns := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
		if len(columns) <= startTime || columns[state] == "Z" {
			continue
		}
		e := entry{identity: identity{pid, columns[startTime]}, marked: strings.Contains(procFile(pid, "environ"), marker)}
		e.parent, _ = strconv.Atoi(columns[parent])
		all = append(all, e)
	}
	return all, err
}

func commandOf(pid int) string {
	return strings.TrimSpace(strings.ReplaceAll(procFile(pid, "cmdline"), "\x00", " "))
}

// procFile is empty if the process has exited or belongs to another user.
func procFile(pid int, name string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(content)
}
