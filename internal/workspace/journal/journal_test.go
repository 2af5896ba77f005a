//go:build unix

package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACommandIsUndoneToTheByte(t *testing.T) {
	const commit = "git add -A; git commit -qm Save"
	const nested = "git init -q lib; echo old > lib/a; echo '*.o' > lib/.gitignore; (cd lib; " + commit + ")"
	for name, c := range map[string]struct{ before, command string }{
		"CRLF":                      {`printf 'a\r\nb\r\n' > a.txt; printf 'c\n' > lf.txt;` + commit, "echo c >> a.txt; rm lf.txt"},
		"a filter":                  {"echo plain > a.secret;" + commit, "rm a.secret"},
		"modes":                     {"echo a > a; chmod 600 a; mkdir -m 700 d; echo b > d/b; chmod 4750 d/b", "chmod 755 a; rm -r d"},
		"a large untracked file":    {"head -c 4000000 /dev/urandom > data", "echo > data"},
		"an assume-unchanged file":  {"echo a > a;" + commit + "; git update-index --assume-unchanged a", "echo b > a"},
		"a tracked, ignored file":   {"echo a > a.log; git add -f a.log", "echo b > a.log"},
		"a nested repository":       {nested, "echo new > lib/a; echo new > lib/b"},
		"a submodule":               {nested + "; git -c protocol.file.allow=always submodule add -q ./lib sub", "echo new > sub/a"},
		"a folder of ignored files": {"mkdir logs; echo a > logs/a.log", "echo b > logs/kept"},
		"a file becomes a folder":   {"echo a > a", "rm a; mkdir -p a/b; echo c > a/b/c"},
		"a folder becomes a link":   {"mkdir a b; echo 1 > a/f; echo 2 > b/f", "rm -r a; ln -s b a"},
		"the same size and time":    {"echo a > a", "cp -p a ../stamp; echo b > a; touch -r ../stamp a"},
		"a rename":                  {"mkdir d; echo a > d/a", "mv d e"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			d.sh(c.before)
			d.age()
			before := d.files()
			d.chat.run(c.command)
			after := d.files()
			undone := d.chat.move(d.chat.plan())
			d.wantFiles(before)
			d.chat.move(PlanRedo(undone.Steps))
			d.wantFiles(after)
		})
	}
}

func TestWhatAnUndoLeavesOrDoubts(t *testing.T) {
	long := func(d *desk, command string, work func()) { d.chat.do(Action{Command: command}, true, work) }
	for want, turn := range map[string]func(d *desk){
		"": func(d *desk) {
			d.chat.edit("a", "edited")
			d.write("b", "by hand, while the model writes")
			long(d, "make -o './new file'", func() { d.write("new file", "") })
		},
		"doubtful: b; others-work: a": func(d *desk) {
			long(d, "pytest sub/b", func() { d.other.edit("a", "theirs"); d.write("b", "by hand") })
		},
		"others-work: b": func(d *desk) { // The other chat's command still runs.
			check(t, d.other.recorder.Begin(t.Context(), Action{Command: "make"}))
			d.chat.do(Action{Command: "make"}, false, func() { d.write("b", "whose?") })
			d.chat.edit("a", "ours")
		},
		"doubtful: a":      func(d *desk) { d.chat.edit("a", "1"); d.write("a", "by hand"); d.chat.edit("a", "2") },
		"others-work: a":   func(d *desk) { d.chat.edit("a", "1"); d.other.edit("a", "theirs"); d.chat.edit("a", "2") },
		"changed-since: a": func(d *desk) { d.chat.edit("a", "1"); d.write("a", "by hand") },
		"no-copy: notes.log": func(d *desk) {
			d.chat.run("echo > .gitignore; echo more >> notes.log")
		},
		"no-copy: huge":                   func(d *desk) { d.chat.run("dd if=/dev/null of=huge bs=1048576 seek=33") },
		"doubtful: c; no-copy: notes.log": func(d *desk) { d.chat.run("mv notes.log c; echo more >> c") },
		"moved: workspace":                func(d *desk) { d.chat.run("git add -A; git commit -qm Save") },
		"moved: made":                     func(d *desk) { d.chat.run("git init -q made") },
		"doubtful: a; the plugin was ended while a command ran": func(d *desk) {
			check(t, d.chat.recorder.Begin(t.Context(), Action{Key: "edit", Targets: []string{d.path("a")}}))
			check(t, d.chat.recorder.Begin(t.Context(), Action{Key: "command", Command: "make"}))
			d.write("a", "half")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			d.sh("echo a > a; echo b > b; echo notes > notes.log; mkdir build; echo x > build/x")
			d.age()
			turn(d)
			plan := d.chat.plan()
			if got := d.describe(plan); got != want {
				t.Errorf("the plan has %q", got)
			}
			before := d.files()
			d.chat.move(plan)
			for _, left := range plan.Left {
				if name := filepath.Base(string(left.Path)); d.files()[name] != before[name] {
					t.Errorf("%s was not left", name)
				}
			}
		})
	}
}

func TestAnEditIsKeptWhereNoCheckpointLooks(t *testing.T) {
	d := newDesk(t)
	d.sh("mkdir build; echo a > build/a; ln -s ../outside link")
	before := d.files()
	d.chat.edit("build/a", "b")
	d.chat.edit("build/new/deep/b", "b")
	d.chat.edit("link", "through a link to nothing")
	d.chat.move(d.chat.plan())
	d.wantFiles(before)
	if _, err := os.Lstat(d.path("../outside")); err == nil {
		t.Error("the file outside is still there")
	}
}

func TestAHomeOrAHugeFolderIsRefusedAndEditsAreStillKept(t *testing.T) {
	d := newDesk(t)
	d.sh("mkdir ../loose; cd ../loose; for i in 1 2 3 4 5 6 7 8 9; do dd if=/dev/null of=$i bs=1048576 seek=30; done")
	for dir, want := range map[string]string{d.box.Env.Home(): "home folder", d.path("../loose"): "256 MiB"} {
		c := d.newChat(want, dir)
		if err := c.recorder.Begin(t.Context(), Action{Command: "ls"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("a command in %s: %v", dir, err)
		}
		c.edit("a", want)
		if plan := c.plan(); len(plan.Steps) != 1 || !strings.Contains(d.describe(plan), want) {
			t.Errorf("the plan is %+v", plan)
		}
	}
}

func TestCallsThatRanAtOnceShowEachChangeOnce(t *testing.T) {
	d := newDesk(t)
	d.write("a", "0")
	r, ctx := d.chat.recorder, t.Context()
	check(t, r.Begin(ctx, Action{Key: "command", Command: "make"}),
		r.Begin(ctx, Action{Key: "first", Targets: []string{d.path("a")}}),
		r.Begin(ctx, Action{Key: "second", Targets: []string{d.path("a")}}))
	d.write("a", "1")
	r.End(ctx, "first")
	d.write("a", "2")
	r.End(ctx, "second")
	d.write("made", "3")
	r.End(ctx, "command")

	var cards []string
	for _, key := range []string{"second", "first", "command"} {
		for _, c := range r.Show(key) {
			before, _ := r.Content(c.Before)
			after, _ := r.Content(c.After)
			cards = append(cards, fmt.Sprintf("%s %s>%s", key, before, after))
		}
	}
	if got := strings.Join(cards, ", "); got != "second 0>2, first 2>2, command >3" {
		t.Errorf("the cards are %s", got)
	}
}
