package sim

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

func (t *tree) family() (family []Process, err error) {
	listing, err := exec.Command("ps", "-axwwE", "-o", "pid=,command=").Output()
	if err != nil {
		return nil, fmt.Errorf("list processes with ps: %w", err)
	}
	for line := range strings.Lines(string(listing)) {
		id, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		pid, err := strconv.Atoi(id)
		if err != nil || !strings.Contains(line, t.marker) {
			continue
		}
		// Ask again without the environment, which may hold secrets.
		if command, err := exec.Command("ps", "-ww", "-o", "command=", "-p", id).Output(); err == nil {
			family = append(family, Process{pid, strings.TrimSpace(string(command))})
		}
	}
	return family, nil
}
