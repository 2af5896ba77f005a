//go:build unix

package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// randomEdits returns steps that change files, and keeps track of what those then hold.
func randomEdits(random *rand.Rand, files map[string][]string, n int) (steps []mock.Step) {
	fresh := func() string { return fmt.Sprintf("\tline %d.\n", random.Int()) }
	for range n {
		name := fmt.Sprintf("dé jà %d.txt", random.IntN(4))
		lines := files[name]
		switch kind := random.IntN(6); {
		case len(lines) == 0 || kind == 0:
			files[name] = append(slices.Clone(lines[:len(lines)/2]), fresh(), fresh())
			steps = append(steps, mock.Write(name, strings.Join(files[name], "")))
		case kind == 1:
			other := fmt.Sprintf("moved %d.txt", random.IntN(2))
			files[other], files[name] = lines, nil
			steps = append(steps, mock.Shell(fmt.Sprintf("mv '%s' '%s'", name, other)))
		case kind == 2 && len(lines) > 1: // Two edits of one file at once.
			first, last := fresh(), fresh()
			files[name] = slices.Concat([]string{first}, lines[1:len(lines)-1], []string{last})
			steps = append(steps, mock.Parallel(mock.Edit(name, lines[0], first), mock.Edit(name, lines[len(lines)-1], last)))
		default:
			i, added := random.IntN(len(lines)), []string{fresh(), fresh()}
			files[name] = slices.Concat(lines[:i], added, lines[i+1:])
			steps = append(steps, mock.Edit(name, lines[i], strings.Join(added, "")))
		}
	}
	return steps
}

// wantGitsCounts compares the list of edited files with what git says, and commits.
func wantGitsCounts(t *testing.T, rig *testenv.Rig, turn sim.Turn) {
	t.Helper()
	rig.Git("add", "--all")
	git := exec.Command("git", "-c", "core.quotePath=false", "diff", "--cached", "--numstat", "--no-renames")
	git.Dir, git.Env = rig.Workspace, rig.Env
	want, err := git.Output()
	testenv.Check(t, err)
	var got strings.Builder
	for _, file := range turn.View().Files() {
		fmt.Fprintf(&got, "%d\t%d\t%s\n", file.Added, file.Removed, filepath.Base(file.Path))
	}
	if got.String() != string(want) || len(want) == 0 {
		t.Errorf("Ora lists\n%sand git\n%s\n%s", &got, want, opened(rig, turn.View()))
	}
	rig.Commit()
}

var editSeeds = flag.Int("edit-seeds", 3, "how many random runs of edits to compare with git")

func testRandomEdits(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Commit()
	chat, files := ora.Chat(), map[string][]string{}
	for seed := range *editSeeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		steps := randomEdits(random, files, 3)
		steps = append(steps, mock.Subagent("general", "Edit", randomEdits(random, files, 3)...))
		wantGitsCounts(t, rig, chat.Play(append(steps, randomEdits(random, files, 2)...)...))
	}
}

const patch = "*** Add File: new.txt\n+new\n*** Delete File: gone.txt\n*** Update File: from.txt\n*** Move to: to.txt\n@@\n-  b\n+  B\n"

func testOddEdits(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("gone.txt", "1\n2\n")
	rig.Write("from.txt", "  a\n  b\n")
	rig.Write("large.txt", strings.Repeat("0123456789\n", 200_000))
	rig.Write("logo.bin", "\x00\x01")
	rig.Commit()
	chat := ora.Chat()
	wantAll(t, "the view", opened(rig, chat.Play(mock.Write("logo.bin", "x"), mock.Shell("echo >> large.txt")).View()),
		"logo.bin has changed, and is binary", "large.txt has changed, and is too large to show (over 2 MiB)")
	rig.Commit()
	chat.Set("model", "mock/gpt-5")
	wantGitsCounts(t, rig, chat.Play(mock.Patch(patch)))
}

func testEditsWithoutGit(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	testenv.Check(t, os.RemoveAll(filepath.Join(rig.Workspace, ".git")))
	rig.Write("a.txt", strings.Repeat("\t\tsame\r\n", 9)+"\t\ttwo\r\n\t\tend")
	rig.Write("gone.txt", "1\n2\n")
	rig.Write("from.txt", "  a\n  b\n")
	chat := ora.Chat()
	wantAll(t, "the view", inSight(rig, chat.Play(mock.Edit("a.txt", "two", "2"), mock.Edit("a.txt", "end", "End"), mock.Write("b.txt", "b\n"), mock.Write("b.txt", "c\nd\n"))),
		"Edited: a.txt +2 -2\nEdited: b.txt +2 -0\n")
	chat.Set("model", "mock/gpt-5")
	wantAll(t, "the view", inSight(rig, chat.Play(mock.Patch(patch))), "Edited: from.txt +0 -2\nEdited: gone.txt +0 -2\nEdited: new.txt +1 -0\nEdited: to.txt +2 -0\n")
}

var manyEdits = flag.Int("many-edits", 5, "how often to edit a file of 1 MiB in one turn")

func TestManyEditsOfALargeFile(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Host.DrainRate = 2000
		rig.Write("large.txt", "count 0.\n"+strings.Repeat(strings.Repeat("x", 127)+"\n", 8<<10))
		var steps []mock.Step
		for i := range *manyEdits {
			steps = append(steps, mock.Edit("large.txt", fmt.Sprintf("count %d.", i), fmt.Sprintf("count %d.", i+1)))
		}
		ora := rig.Start()
		turn := ora.Chat().Play(steps...)
		if shown := inSight(rig, turn); strings.Count(shown, "✓ Edit") != *manyEdits || !strings.Contains(shown, "Edited: large.txt +1 -1\n") {
			t.Errorf("the view is\n%s", shown)
		}
		for _, adapter := range running(t, ora, "ora-opencode serve") {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", adapter.Pid)) // Only Linux has it.
			t.Logf("the adapter's peak: %s", regexp.MustCompile(`VmHWM.*`).Find(status))
		}
	})
}
