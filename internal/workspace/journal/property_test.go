//go:build unix

package journal

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

var seeds = flag.Int("seeds", 12, "how many random trees to change, undo and redo")

// world makes random changes, and keeps a simple account of who has made them.
type world struct {
	*desk
	random *rand.Rand
	// first has each path as it was just before the turn first changed it.
	first map[string]string
	// foreign has the paths that others have changed during or after the turn, and unseen the
	// ignored ones that a command has.
	foreign, unseen map[string]bool
}

func (w *world) pick(choices ...string) string { return choices[w.random.IntN(len(choices))] }

func (w *world) name() string {
	odd := "\xb2\xe2\xca\xd4" // GBK
	if runtime.GOOS == "darwin" {
		odd = "测试"
	}
	return w.pick("", "", "src/", "src/deep/", "lib/", "build/") +
		w.pick("a.txt", "b.secret", "né w", "-x", "line\nbreak", `q"\`, odd, "c.log", "src", "deep")
}

func (w *world) content() string {
	return w.pick("", "a\r\nb\r\n", "a\nb\r\nc", "\xb2\xe2\xca\xd4\n", "\xff\xfea\x00", "\ufeff") + fmt.Sprint(w.random.IntN(50))
}

// put and mutate fail where a file is in the way, as a command might.
func (w *world) put(path string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	_ = os.WriteFile(path, []byte(w.content()), 0o644)
}

func (w *world) mutate() {
	path := w.path(w.name())
	switch w.random.IntN(8) {
	case 0:
		_ = os.RemoveAll(path)
	case 1:
		_ = os.Rename(path, w.path(w.name()))
	case 2:
		_ = os.Chmod(path, []fs.FileMode{0o700, 0o755, 0o750}[w.random.IntN(3)])
	case 3:
		_ = os.RemoveAll(path)
		_ = os.Symlink(w.pick("a.txt", "src", "nowhere"), path)
	default:
		w.put(path)
	}
}

func isIgnored(name string) bool {
	return !strings.HasPrefix(name, "lib/") && (strings.Contains(name, ".log") || strings.HasPrefix(name, "build"))
}

func (w *world) asTurn(isCommand bool, work func()) {
	before := w.files()
	work()
	for _, name := range differing(before, w.files()) {
		if _, known := w.first[name]; !known {
			w.first[name] = before[name]
		}
		w.unseen[name] = w.unseen[name] || isCommand && isIgnored(name)
	}
}

func (w *world) asOthers(work func()) {
	before := w.files()
	work()
	for _, name := range differing(before, w.files()) {
		w.foreign[name] = true
	}
}

func (w *world) edit(c *chat, as func(func())) {
	path := w.path(w.name())
	c.do(Action{Targets: []string{path}}, false, func() { as(func() { w.put(path) }) })
}

func (w *world) playTurn() {
	for range 1 + w.random.IntN(6) {
		switch w.random.IntN(6) {
		case 0:
			w.asOthers(w.mutate)
		case 1:
			w.edit(w.other, w.asOthers)
		case 2:
			w.edit(w.chat, func(work func()) { w.asTurn(false, work) })
		default:
			w.chat.do(Action{Command: "make"}, w.random.IntN(2) == 0, func() {
				for range 1 + w.random.IntN(4) {
					w.asTurn(true, w.mutate)
				}
				if w.random.IntN(3) == 0 {
					w.edit(w.other, w.asOthers)
				}
			})
		}
	}
}

// isTangled reports whether anybody else has changed the path, or one above or below it.
func (w *world) isTangled(name string) bool {
	for _, set := range []map[string]bool{w.foreign, w.unseen} {
		for other, is := range set {
			if is && (strings.HasPrefix(other+"/", name+"/") || strings.HasPrefix(name, other+"/")) {
				return true
			}
		}
	}
	return false
}

// kill leaves the disk as an undo does that has got only so far.
func (w *world) kill(plan Plan) {
	pack := checkpoint.OpenPack(w.chat.journal.folder)
	defer pack.Close()
	left := w.random.IntN(2*len(plan.Steps) + 1)
	for _, step := range slices.Backward(plan.Steps) {
		if left--; left >= 0 {
			_ = makeWay(pack, step)
		}
	}
	for _, step := range plan.Steps {
		if left--; left >= 0 {
			_ = restore(pack, step)
		} else if left == -1 && checkpoint.IsInFolder(string(step.Path)) {
			_ = os.WriteFile(checkpoint.DraftOf(string(step.Path)), []byte("half"), 0o600)
		}
	}
}

func TestRandomTurnsAreUndoneAndRedoneToTheByte(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := &world{desk: newDesk(t), random: rand.New(rand.NewPCG(uint64(seed), 0))}
			w.sh("git init -q lib")
			for range 25 {
				w.mutate()
			}
			w.sh("git add -A -- . :!lib 2>/dev/null; git commit -qm Save")
			for range 4 {
				w.undoATurn()
			}
		})
	}
}

func (w *world) undoATurn() {
	w.first, w.foreign, w.unseen = map[string]string{}, map[string]bool{}, map[string]bool{}
	w.chat.since = time.Now()
	w.playTurn()
	after := w.files()
	plan := w.chat.plan()
	w.kill(plan)
	undone := w.chat.move(plan)

	now := w.files()
	for _, name := range slices.Concat(differing(after, now), slices.Collect(maps.Keys(w.first))) {
		path := workspace.Path(w.path(name))
		first, isOurs := w.first[name]
		isLeft := slices.ContainsFunc(undone.Left, func(left Left) bool { return left.Path == path })
		isFolder := strings.HasPrefix(now[name], "d") || strings.HasPrefix(first, "d") || strings.HasPrefix(after[name], "d")
		switch {
		case w.isTangled(name) && (isFolder || w.unseen[name]):
		case !isOurs:
			w.t.Errorf("%q is not the turn's, and went from %q to %q", name, after[name], now[name])
		case now[name] == first && (!w.foreign[name] || now[name] == after[name] || !w.isWorkOfOther(path)):
		case now[name] == after[name] && (isLeft && (w.isTangled(name) || isIgnored(name)) || w.foreign[name]):
		default:
			w.t.Errorf("%q went from %q by %q to %q; %s", name, first, after[name], now[name], w.describe(plan))
		}
	}

	w.chat.move(PlanRedo(undone.Steps))
	for _, name := range differing(after, w.files()) {
		// A folder that somebody had deleted is made again for a file of the turn's, and stays.
		if !strings.HasPrefix(w.files()[name], "d") || after[name] != "" || !w.isTangled(name) {
			w.t.Errorf("after the redo %q is %q, want %q", name, w.files()[name], after[name])
		}
	}
}

// isWorkOfOther reports whether the other chat has edited a file after the turn first did.
func (w *world) isWorkOfOther(path workspace.Path) bool {
	has := func(call Call) bool {
		return slices.ContainsFunc(call.Changes, func(c Change) bool { return c.Path == path })
	}
	ours, _ := w.chat.journal.Calls(w.chat.since, time.Now())
	theirs, _ := w.other.journal.Calls(ours[slices.IndexFunc(ours, has)].Began, time.Now())
	return slices.ContainsFunc(theirs, has)
}
