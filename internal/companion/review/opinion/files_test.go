//go:build unix

package opinion_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

func TestARescueInAWorktreeStaysThereAndLosesNothing(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Configure(`{"permission":{"external_directory":"allow"}}`)
		u.Write(".gitignore", "*.log\n")
		u.Git("config", "core.autocrlf", "true")
		u.Git("config", "core.safecrlf", "true")
		original := filepath.Join(u.Workspace, "a.txt")
		u.run(0, "rescue", "--worktree", "--background", "It fails at "+original+":1. "+mockmodel.Script(
			mockmodel.Write(original, "overwritten"),
			mockmodel.Shell("echo lf > lf.txt; echo x > x.log; git init -q made; git init -q made/inner; echo in > made/inner/f"),
			mockmodel.Text("so far"), mockmodel.Hold("never")))
		running := u.latest("so far")
		testenv.Check(t, syscall.Kill(running.PID, syscall.SIGKILL))
		u.awaitEnd(running.PID)

		if prompt := u.lastRequest().Prompt(); strings.Contains(prompt, original+":1") || !strings.Contains(prompt, "/a.txt:1") {
			t.Errorf("the task is %q", prompt)
		}
		inOrder(t, string(u.lastRequest().Body), "you work on a copy")
		result := u.run(1, "result")
		result.says("was not checked", "only in the copy", "`x.log`")
		u.run(0, "apply")
		if text, _ := os.ReadFile(original); string(text) != "old\nolder\n" || !u.has("lf.txt") || !u.has("made/inner/f") {
			t.Errorf("the original holds %q, or the patch lacks a file", text)
		}

		stray := mockmodel.Script(mockmodel.Shell("echo stray > '"+original+"'"), mockmodel.Text("Done."))
		u.run(0, "rescue", "--fresh", "--worktree", stray).says("these files of yours have changed", "`a.txt`")
	})
}

func TestGBKSourceIsReadAsDeclaredOrCountsAsUnread(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Write("a.txt", "old\n\xb2\xe2\xca\xd4\n")
		u.Write("new.c", "// \xd0\xc2\n")
		u.Write("plain.c", "int a;\n")
		u.Model.Respond(func(mockmodel.Request) []mockmodel.Step {
			return []mockmodel.Step{mockmodel.Text(`{"verdict":"approve","summary":"Fine.","findings":[]}`)}
		})
		u.run(1, "review", "--fail-on", "high").says("a.txt", "not UTF-8", "new.c")

		u.Write(".gitattributes", "*.txt encoding=GBK\n*.c working-tree-encoding=GB18030\n")
		u.run(0, "review", "--fail-on", "high")
		if request := u.lastRequest(); !request.Contains("+测试") || !request.Contains("+// 新") {
			t.Errorf("the reviewer got %s", request.Prompt())
		}
	})
}

func TestOurGitFindsAFilterInAUsualFolder(t *testing.T) {
	u, _ := newFakeUser(t)
	filter := filepath.Join(u.Env.Home(), ".local", "bin", "own-filter")
	u.Write(filter, "#!/bin/sh\ncat\n")
	testenv.Check(t, os.Chmod(filter, 0o755))
	u.Git("config", "--global", "filter.own.clean", "own-filter")
	u.Git("config", "--global", "filter.own.required", "true")
	u.Write(".gitattributes", "a.txt filter=own\n")
	u.Write("a.txt", "changed\n")
	launcher := generations.NewLauncher(u.Env, proctree.Local{}, nil, slog.Default())
	if _, err := change.Collect(t.Context(), launcher, u.Workspace, change.Scope{}, 1<<20); err != nil {
		t.Error(err)
	}
}
