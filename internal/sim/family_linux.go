package sim

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

func (t *tree) family() (family []Process, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// What cannot be read has exited or belongs to another user.
		env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		if bytes.Contains(env, []byte(t.marker)) {
			args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
			family = append(family, Process{pid, strings.TrimSpace(strings.ReplaceAll(string(args), "\x00", " "))})
		}
	}
	return family, err
}
