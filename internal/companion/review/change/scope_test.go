package change_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestScopes(t *testing.T) {
	r := newRepo(t)
	r.Write("a.txt", "first\n")
	r.Commit()
	r.Write("a.txt", "second\n")
	r.Commit()
	r.Write("a.txt", "staged\nstaged too\n")
	r.Git("add", ".")
	r.Write("a.txt", "on disk\n")
	r.Write("Src é/b.txt", "untracked\n")

	staged := r.of(change.Scope{Staged: true})
	expect(t, staged, 1, "-second\n+staged")
	expect(t, r.of(change.Scope{Commit: "HEAD"}), 1, "-first\n+second")
	expect(t, r.of(change.Scope{Commit: "HEAD~"}), 1, "+first")
	for _, path := range []string{"Src é", "./src e\u0301/", filepath.Join(r.Workspace, "Src é", "b.txt")} {
		expect(t, r.of(change.Scope{Paths: []string{path}}), 1, "+untracked")
	}
	if _, _, placed := staged.Tree(t.Context(), r.launcher()).Place("a.txt", 2); !placed {
		t.Error("a staged line was looked for on disk")
	}

	r.Git("clone", "--depth=1", "--no-local", ".", "../shallow")
	for want, scope := range map[string]change.Scope{
		"--deepen=1": {Commit: "HEAD"}, "is no commit": {Commit: "--all"}, "outside": {Paths: []string{".."}}, "spelling": {Paths: []string{"typo"}},
	} {
		if _, err := change.Collect(t.Context(), r.launcher(), filepath.Join(r.Root, "shallow"), scope, room); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", scope, err, want)
		}
	}
}

func TestSubmodulesAndMarks(t *testing.T) {
	r := newRepo(t)
	r.Write("a.txt", "old\n")
	r.Write("moved.txt", "stays the same\n")
	r.Commit()
	r.Git("clone", ".", "../library")
	r.Git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "my lib")
	r.Commit()
	r.Write("my lib/before.txt", "before the mark\n")
	expect(t, r.collect(), 1, "+++ b/my lib/before.txt")

	mark, err := change.NewMark(t.Context(), r.launcher(), r.Workspace, t.TempDir(), nil)
	testenv.Check(t, err)
	expect(t, r.of(change.Scope{Since: mark}), 0)
	r.Write("my lib/a.txt", "committed inside\n")
	r.Git("-C", "my lib", "mv", "moved.txt", "here.txt")
	r.Git("-C", "my lib", "commit", "--all", "--message", "Edit")
	r.Commit()
	r.Write("new.txt", "after the mark\n")
	since := r.of(change.Scope{Since: mark})
	expect(t, since, 4, "+committed inside", "+after the mark", "+Subproject commit")
	if !slices.ContainsFunc(since.Patches(), func(p change.Patch) bool { return p.Path == "my lib/here.txt" }) {
		t.Errorf("the renamed file is not among %q", since.Patches())
	}
	expect(t, r.of(change.Scope{Commit: "HEAD"}), 3, "+committed inside")
}

func TestSourceComesFirstAndNoAttributeHidesIt(t *testing.T) {
	r := newRepo(t)
	r.Write(".gitattributes", "*.js -diff\n")
	r.Write("hidden.js", "old\n")
	r.Commit()
	r.Write("hidden.js", strings.Repeat("source\n", room/12))
	r.Write("package-lock.json", strings.Repeat("locked\n", room/16))
	r.Git("add", ".")
	c := r.collect()
	if expect(t, c, 2, "+source"); len(c.Omitted) != 1 || c.Omitted[0].Path != "package-lock.json" {
		t.Errorf("left out %v", c.Omitted)
	}
}

func omitted(c change.Change) (list []string) {
	for _, o := range c.Omitted {
		list = append(list, o.Path+": "+o.Reason)
	}
	return list
}

func TestOnlySecretsAreWithheldAlsoWhenTheyAreGone(t *testing.T) {
	r := newRepo(t)
	r.Write(".gitignore", "__pycache__/\n/build/\nlocal.json\n")
	r.Write(".gitattributes", "sealed.txt filter=seal\n")
	for _, name := range []string{"old/m.py", "old/__pycache__/m.pyc", "creds.json", "sealed.txt", "local.json", "Makefile"} {
		r.Write(name, strings.Repeat(name+"\n", 9))
	}
	r.Commit()
	mark, err := change.NewMark(t.Context(), r.launcher(), r.Workspace, t.TempDir(), nil)
	testenv.Check(t, err)

	r.Git("mv", "old/m.py", "m.py")
	r.Git("rm", "creds.json", "sealed.txt")
	r.Write(".gitignore", "__pycache__/\n/makefile/\ncreds.json\n")
	r.Write("Makefile", "edited\n")
	_ = r.Sandbox.Write("makefile/out", "") // Where letter case counts, this is another name.
	c := r.of(change.Scope{Since: mark})
	if want := []string{"creds.json: withheld", "local.json: withheld", "sealed.txt: withheld"}; !slices.Equal(omitted(c), want) {
		t.Errorf("left out %q", omitted(c))
	}
	expect(t, c, 6, "rename to m.py", "+edited")
}

func TestOddTextIsReadOrCountedAsUnread(t *testing.T) {
	r := newRepo(t)
	r.Write(".gitattributes", "*.js -diff\n")
	r.Write("tracked.ps1", "\xff\xfea\x00")
	r.Commit()
	r.Write("hidden.js", "since renamed\n")
	r.Commit()
	r.Git("mv", "hidden.js", "other.txt")
	r.Commit()
	expect(t, r.of(change.Scope{Commit: "HEAD~"}), 1, "+since renamed")

	r.Write("tracked.ps1", "\xff\xfeb\x00")
	r.Write("new.ps1", "\xff\xfec\x00")
	r.Write("stray.txt", strings.Repeat("text\n", 2000)+"a\x00b\n")
	expect(t, r.collect(), 3, "+b\n", "+c\n", "+a?b\n")

	r.Git("stash", "--include-untracked")
	r.Write("other.txt", "theirs\n")
	r.Git("stash")
	r.Write("other.txt", "ours\n")
	r.Commit()
	r.Git("read-tree", "-m", "HEAD~", "HEAD", "stash")
	if got := omitted(r.of(change.Scope{Staged: true})); !slices.Equal(got, []string{"other.txt: unreadable"}) {
		t.Errorf("in a conflict, left out %q", got)
	}
}

// BenchmarkCollect is to grow no faster than the number of files.
func BenchmarkCollect(b *testing.B) {
	for _, files := range []int{100, 1000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			fake := fakecli.Fake{Path: testenv.Double(b, testenv.FakeCLI)}
			testenv.Check(b, fake.Configure(fakecli.Config{}))
			r := repo{Rig: testenv.NewRig(b, ""), cli: fake.Path}
			for i := range files {
				r.Write(fmt.Sprintf("%d/%d.txt", i/20, i), strings.Repeat(fmt.Sprintln("a line of", i), 50))
			}
			r.Git("add", "--intent-to-add", ".")
			launcher := r.launcher()
			b.ReportAllocs()
			for b.Loop() {
				_, err := change.Collect(b.Context(), launcher, r.Workspace, change.Scope{}, 8*room)
				testenv.Check(b, err)
			}
		})
	}
}
