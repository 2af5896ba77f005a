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

// Git runs git in the workspace. Where there is no git, it skips the test.
func (r *Rig) Git(args ...string) {
	r.t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		r.t.Skip("git is not installed")
	}
	git := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	git.Dir, git.Env = r.Workspace, r.Env
	if output, err := git.CombinedOutput(); err != nil {
		r.t.Fatalf("git %q: %v\n%s", args, err, output)
	}
}

// Commit commits everything in the workspace.
func (r *Rig) Commit() {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--allow-empty", "--message", "Save")
}
