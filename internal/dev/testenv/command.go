package testenv

import (
	"os/exec"
	"strings"
)

// Output is what a command printed, and its exit status.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Run runs the Adapter in the workspace, with input on its stdin.
func (r *Rig) Run(input string, args ...string) Output {
	r.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(Context(r.t), Double(r.t, Adapter), args...)
	cmd.Dir, cmd.Env = r.Workspace, r.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		r.t.Fatal(err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
