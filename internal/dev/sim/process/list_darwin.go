package process

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

func listProcesses(marker string) (all []entry, err error) {
	ps := exec.Command("/bin/ps", "-axwwE", "-o", "pid=,ppid=,state=,lstart=,command=")
	ps.Env = []string{"LC_ALL=C"} // lstart is then five words.
	listing, err := ps.Output()
	if err != nil {
		return nil, fmt.Errorf("list processes with ps: %w", err)
	}
	for line := range strings.Lines(string(listing)) {
		columns := strings.Fields(line)
		if len(columns) < 8 || columns[2][0] == 'Z' {
			continue
		}
		pid, pidErr := strconv.Atoi(columns[0])
		parent, parentErr := strconv.Atoi(columns[1])
		if pidErr == nil && parentErr == nil {
			all = append(all, entry{identity{pid, strings.Join(columns[3:8], " ")}, parent, strings.Contains(line, marker)})
		}
	}
	return all, nil
}

// commandOf asks again without the environment, which may hold secrets.
func commandOf(pid int) string {
	command, _ := exec.Command("/bin/ps", "-ww", "-o", "command=", "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(command))
}
