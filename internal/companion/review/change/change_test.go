package change_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.FakeCLI: fakecli.Main}) }

const room = 300_000

type repo struct {
	*testenv.Rig
	t   *testing.T
	cli string
}

func newRepo(t *testing.T) repo {
	t.Parallel()
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(fakecli.Config{}))
	r := repo{testenv.NewRig(t, ""), t, fake.Path}
	r.Git("symbolic-ref", "HEAD", "refs/heads/main")
	return r
}

func (r repo) launcher() *opencode.Launcher {
	return generations.NewLauncher(r.Env, proctree.Local{}, func() string { return r.cli }, slog.New(slog.DiscardHandler))
}

func (r repo) try(dir, base string) (change.Change, error) {
	return change.Collect(testenv.Context(r.t), r.launcher(), dir, change.Scope{Base: base}, room)
}

func (r repo) of(scope change.Scope) change.Change {
	r.t.Helper()
	c, err := change.Collect(testenv.Context(r.t), r.launcher(), r.Workspace, scope, room)
	testenv.Check(r.t, err)
	return c
}

func (r repo) collect() change.Change {
	r.t.Helper()
	return r.of(change.Scope{})
}

func (r repo) link(target, name string) {
	if os.Symlink(target, filepath.Join(r.Workspace, name)) != nil {
		r.t.Skip("this user cannot make symbolic links")
	}
}

func expect(t *testing.T, c change.Change, files int, pieces ...string) {
	t.Helper()
	if c.Files != files {
		t.Errorf("%d files changed, want %d:\n%.2000s", c.Files, files, c.Diff)
	}
	for _, piece := range pieces {
		if !strings.Contains(c.Diff, piece) {
			t.Errorf("the diff lacks %q:\n%.2000s", piece, c.Diff)
		}
	}
}

func TestBeforeTheFirstCommit(t *testing.T) {
	r := newRepo(t)
	expect(t, r.collect(), 0)
	r.Write("staged.txt", "one\n")
	r.Git("add", ".")
	r.Write("sub/untracked.txt", "two\r\nthree")
	r.Write("empty.txt", "")
	r.Write(".git/info/exclude", "ignored.txt\n")
	r.Write("ignored.txt", "four\n")
	expect(t, r.collect(), 3, "+one\n", "+++ b/sub/untracked.txt\n@@ -0,0 +1,2 @@\n+two\r\n+three\n\\ No newline", "b/empty.txt")
	if _, err := r.try(r.Workspace, "main"); err == nil || !strings.Contains(err.Error(), "no commits yet") {
		t.Errorf("with a base: %v", err)
	}
}

func TestABranchIsItsCommitsAndWhatIsUncommitted(t *testing.T) {
	r := newRepo(t)
	r.Write("sub/a.txt", "old\n")
	r.Commit()
	r.Git("branch", "work")
	r.Write("later.txt", "only on main\n")
	r.Commit()
	r.Git("checkout", "--detach", "work")
	r.Write("committed.txt", "committed\n")
	r.Commit()
	expect(t, r.collect(), 0)

	r.Write("sub/a.txt", "edited\n")
	r.Write("new.txt", "untracked\n")
	c, err := r.try(filepath.Join(r.Workspace, "sub"), "main")
	testenv.Check(t, err)
	expect(t, c, 3, "+committed", "a/sub/a.txt", "-old\n+edited", "+untracked")

	for _, base := range []string{"nowhere", "--output=x", "main..work", "main:later.txt", "@{upstream}"} {
		if _, err := r.try(r.Workspace, base); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("the base %q is no branch", base)) {
			t.Errorf("the base %s gave: %v", base, err)
		}
	}
	r.Git("checkout", "--orphan", "apart")
	r.Commit()
	if _, err := r.try(r.Workspace, "main"); err == nil || !strings.Contains(err.Error(), "shares no history") {
		t.Errorf("an unrelated base gave: %v", err)
	}
}

func TestALinkedWorktreeHasItsOwnChange(t *testing.T) {
	r := newRepo(t)
	r.Write("a.txt", "old\n")
	r.Commit()
	tree := filepath.Join(r.Root, "an árbol")
	r.Git("worktree", "add", "--detach", tree)
	r.Write("a.txt", "in the first\n")
	r.Write(filepath.Join(tree, "a.txt"), "in the second\n")
	r.Setenv("GIT_DIR", filepath.Join(r.Workspace, ".git")) // As in a git hook.
	c, err := r.try(tree, "")
	testenv.Check(t, err)
	expect(t, c, 1, "+in the second")
}

func TestOutsideARepository(t *testing.T) {
	r := newRepo(t)
	r.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(r.Root))
	if _, err := r.try(r.Root, ""); !errors.Is(err, git.ErrNoRepository) {
		t.Errorf("got %v", err)
	}
}

func TestRenamesBinariesAndOddNames(t *testing.T) {
	r := newRepo(t)
	names := []string{"-rf", "a b/ç é.bin", "x b/y", "'q'"}
	if runtime.GOOS != "windows" {
		names = append(names, "line\nbreak", `"quoted" \`, ":(glob)*")
	}
	r.Write("before.txt", "stays the same\n")
	r.Write("gone.txt", "gone\n")
	r.Write("moved.bin", strings.Repeat("\x00 line\n", 50))
	for _, name := range names {
		r.Write(name, "\x00old")
	}
	r.Commit()
	r.Git("mv", "before.txt", "after é.txt")
	r.Git("mv", "moved.bin", "to here.bin")
	r.Write("to here.bin", strings.Repeat("\x00 line\n", 51))
	r.Git("rm", "gone.txt")
	r.Git("init", "nested")
	want := []change.Omission{{Path: "to here.bin", Reason: change.Binary}, {Path: "nested/", Reason: change.Repository}}
	for _, name := range names {
		r.Write(name, "\x00new")
		r.Write(name+".new", "\x00")
		want = append(want, change.Omission{Path: name, Reason: change.Binary}, change.Omission{Path: name + ".new", Reason: change.Binary})
	}
	r.Write("latin1.txt", "caf\xe9\nBinary files differ\ndiff --git a/z b/z\n")
	r.Write(".git/info/attributes", "latin1.txt encoding=ISO-8859-1\n")
	r.Git("add", "latin1.txt")

	c := r.collect()
	expect(t, c, len(want)+3, "rename from before.txt\nrename to after é.txt", "-gone", "+café\n")
	slices.SortFunc(want, func(a, b change.Omission) int { return strings.Compare(a.Path, b.Path) })
	if !slices.Equal(c.Omitted, want) {
		t.Errorf("left out\n%v, want\n%v", c.Omitted, want)
	}
}

func TestRulesAreFoundInAFolderWhoseNameLooksLikeAPattern(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a name cannot have a colon")
	}
	r := newRepo(t)
	r.Write(":id/AGENTS.md", "Be brief.\n")
	r.Commit()
	r.Write(":id/a.txt", "new\n")
	r.Write(":(x)/a.txt", "new\n")
	if c := r.collect(); c.Rules[":id/AGENTS.md"] != "Be brief.\n" {
		t.Errorf("the rules are %q", c.Rules)
	}
}

func TestAConflictedMerge(t *testing.T) {
	r := newRepo(t)
	r.Write("a.txt", "old\n")
	r.Commit()
	r.Write("a.txt", "theirs\n")
	r.Git("stash")
	r.Write("a.txt", "ours\n")
	r.Commit()
	r.Git("read-tree", "-m", "HEAD~", "HEAD", "stash")
	r.Write("a.txt", "<<<<<<< half resolved\n")
	expect(t, r.collect(), 1, "-ours\n+<<<<<<< half resolved")
}

func TestLinksAreNamedAndNotFollowed(t *testing.T) {
	r := newRepo(t)
	outside := filepath.Join(r.Root, "outside")
	r.Write(filepath.Join(outside, "a.txt"), "private-content\n")
	r.Write("became.txt", "a file\n")
	r.Write("folder/a.txt", "in a folder\n")
	r.Commit()
	testenv.Check(t, errors.Join(os.Remove(filepath.Join(r.Workspace, "became.txt")), os.RemoveAll(filepath.Join(r.Workspace, "folder"))))
	r.link(filepath.Join(outside, "a.txt"), "became.txt")
	r.link(filepath.Join(outside, "a.txt"), "new.txt")
	r.link(outside, "folder")
	c := r.collect()
	expect(t, c, 4, "b/new.txt\nnew file mode 120000", "-a file", "-in a folder")
	if strings.Contains(c.Diff, "private-content") {
		t.Errorf("a link was followed:\n%s", c.Diff)
	}
}

func TestTheRepositorysConfigRunsNothingAndShapesNothing(t *testing.T) {
	r := newRepo(t)
	r.Write(".gitattributes", "* diff=ours\ntouched.txt filter=ours\n")
	r.Write("a.txt", "one\n\ntwo\nthree\n")
	r.Write("touched.txt", "same\n")
	r.Commit()
	r.Write("a.txt", "one\n\nTWO\nthree\n")
	plain := r.collect()

	for _, key := range []string{"diff.external", "diff.ours.command", "diff.ours.textconv", "core.fsmonitor", "filter.ours.clean", "filter.ours.process"} {
		r.Git("config", key, "echo ran > ran.txt; false")
	}
	for _, setting := range []string{"filter.ours.required true", "color.ui always", "diff.noprefix true", "diff.context 0", "diff.suppressBlankEmpty true", "core.abbrev 5"} {
		r.Git(append([]string{"config"}, strings.Fields(setting)...)...)
	}
	r.Setenv("GIT_DIFF_OPTS", "--unified=0")
	r.Write("touched.txt", "same\n")
	index, _ := os.ReadFile(filepath.Join(r.Workspace, ".git", "index"))
	if c := r.collect(); c.Diff != plain.Diff || c.Files != 1 {
		t.Errorf("the diff became\n%s\nfrom\n%s", c.Diff, plain.Diff)
	}
	if _, err := os.Stat(filepath.Join(r.Workspace, "ran.txt")); err == nil {
		t.Error("a program of the repository's ran")
	}
	if after, _ := os.ReadFile(filepath.Join(r.Workspace, ".git", "index")); !slices.Equal(after, index) {
		t.Error("the index was written")
	}
}

func TestTheFiltersOfTheRepositoryThatConfigLeadsToAreOffToo(t *testing.T) {
	r := newRepo(t)
	r.Write(".gitattributes", "a.txt filter=ours\n")
	r.Write("a.txt", "old\n")
	r.Commit()
	r.Write("a.txt", "new\n")
	r.Git("config", "filter.ours.clean", "echo ran > ran.txt; cat")
	r.Git("init", "../elsewhere")
	r.Git("-C", "../elsewhere", "config", "core.worktree", r.Workspace)
	c, err := r.try(filepath.Join(r.Root, "elsewhere"), "")
	testenv.Check(t, err)
	expect(t, c, 1)
	if _, err := os.Stat(filepath.Join(r.Workspace, "ran.txt")); err == nil {
		t.Error("a program of the repository's ran")
	}
}

func TestANewRepositoryWithAnotherHashFunction(t *testing.T) {
	r := newRepo(t)
	r.Git("init", "--object-format=sha256", "../new")
	r.Write(filepath.Join(r.Root, "new", "a.txt"), "one\n")
	r.Git("-C", "../new", "add", ".")
	c, err := r.try(filepath.Join(r.Root, "new"), "")
	testenv.Check(t, err)
	expect(t, c, 1, "+one\n")
}

// gitCounter counts the git processes that it starts.
type gitCounter struct{ atomic.Int32 }

func (c *gitCounter) Spawn(command proctree.Command) (proctree.Process, error) {
	if command.Path == "git" {
		c.Add(1)
	}
	return proctree.Local{}.Spawn(command)
}

func TestAnOrdinaryChangeTakesFewProcesses(t *testing.T) {
	r := newRepo(t)
	r.Commit()
	r.Write("a.txt", "new\n")
	var counter gitCounter
	launcher := r.launcher()
	launcher.Spawner = &counter
	_, err := change.Collect(testenv.Context(t), launcher, r.Workspace, change.Scope{}, room)
	testenv.Check(t, err)
	if started := counter.Load(); started > 9 {
		t.Errorf("git was started %d times", started)
	}
}

func TestALargeChangeSaysWhatWasLeftOut(t *testing.T) {
	r := newRepo(t)
	lines := func(bytes int) string { return strings.Repeat(strings.Repeat("x", 999)+"\n", bytes/1000) }
	r.Write("a-lock.txt", lines(room*3/4))
	r.Write("b-half.txt", lines(room/2))
	r.Write("c-huge.txt", lines(9_000_000))
	r.Write("z-work.txt", "the work\n")
	r.Git("add", "--intent-to-add", ".")
	r.Write("d-untracked.txt", lines(room*2/3))
	r.Write("e-untracked.txt", "small\n")

	c := r.collect()
	expect(t, c, 6, "+the work", "b/b-half.txt", "+small")
	want := []change.Omission{{Path: "a-lock.txt", Reason: change.TooLarge}, {Path: "c-huge.txt", Reason: change.TooLarge}, {Path: "d-untracked.txt", Reason: change.TooLarge}}
	if !slices.EqualFunc(c.Omitted, want, func(a, b change.Omission) bool { return a.Path == b.Path && a.Reason == b.Reason && a.Bytes > 0 }) || len(c.Diff) > room {
		t.Errorf("%d bytes, without %v", len(c.Diff), c.Omitted)
	}

}

func TestAFolderThatShouldBeIgnoredDoesNotCrowdOutNewFiles(t *testing.T) {
	r := newRepo(t)
	for i := range 40 {
		r.Write(fmt.Sprint("node_modules/", i, "/index.js"), strings.Repeat("x", room/30))
	}
	r.Write("src/new.js", strings.Repeat("the work\n", room/100))
	expect(t, r.collect(), 41, "+the work")
}

func TestTheDigestFollowsTheChange(t *testing.T) {
	r := newRepo(t)
	r.Write("tracked.bin", "\x001")
	r.Commit()
	seen := map[string]bool{}
	for _, edit := range [][2]string{{"a.txt", "1"}, {"a.txt", "2"}, {"tracked.bin", "\x002"}, {"tracked.bin", "\x003"}, {"new.bin", "\x00"}, {"new.bin", "\x00\x00"}} {
		r.Write(edit[0], edit[1])
		digest := r.collect().Digest
		if seen[digest] {
			t.Errorf("writing %q left the digest as it was", edit)
		}
		seen[digest] = true
	}
	r.Write("a.txt", "2")
	if !seen[r.collect().Digest] {
		t.Error("saving the same text changed the digest")
	}
}
