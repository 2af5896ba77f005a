package testenv

import "os/exec"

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
