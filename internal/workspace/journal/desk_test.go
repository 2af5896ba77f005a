//go:build unix

package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// desk is a repository with the settings that make git change what it stores, and two chats in it.
type desk struct {
	t           *testing.T
	box         *sandbox.Sandbox
	root, state string
	store       *checkpoint.Store
	chat, other *chat
}

type chat struct {
	*desk
	journal  Journal
	recorder *Recorder
	since    time.Time
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newDesk(t *testing.T) *desk {
	box, err := sandbox.New(t.TempDir(), "")
	check(t, err)
	d := &desk{t: t, box: box, root: box.Workspace, state: filepath.Join(box.Root, "state")}
	d.store = &checkpoint.Store{Folder: filepath.Join(box.Root, "store"), Home: box.Env.Home()}
	d.store.Git = func(ctx context.Context, dir string) (git.Repository, error) {
		return git.Open(ctx, proctree.Local{}, box.Env, dir)
	}
	d.write(".git/config", "[core]\nautocrlf = true\n[filter \"rot\"]\nclean = tr a-z n-za-m\nsmudge = tr a-z n-za-m\n")
	d.write(".gitattributes", "*.secret filter=rot\n*.txt text\n")
	d.write(".gitignore", "*.log\nbuild/\n")
	d.chat = d.newChat("chat", d.root)
	d.other = d.newChat("other", d.root)
	return d
}

func (d *desk) newChat(id, dir string) *chat {
	j := Open(d.state, id)
	c := &chat{desk: d, journal: j, recorder: j.Recorder(d.store.Tree(dir), Job{}, true)}
	d.t.Cleanup(func() { c.recorder.Settle(context.Background()) })
	return c
}

func (d *desk) path(name string) string { return filepath.Join(d.root, name) }

func (d *desk) write(name, content string) {
	d.t.Helper()
	check(d.t, d.box.Write(d.path(name), content))
}

func (d *desk) sh(script string) {
	d.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = d.root, d.box.Env
	if output, err := command.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// age makes all files an hour old.
func (d *desk) age() {
	d.sh(`find . -name .git -prune -o -exec touch -h -d '1 hour ago' {} + 2>/dev/null || find . -name .git -prune -o -exec touch -h -A -010000 {} +`)
}

// files describes all that is in the repository, without the code under test.
func (d *desk) files() map[string]string {
	files := map[string]string{}
	check(d.t, filepath.Walk(d.root, func(path string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(d.root, path)
		switch {
		case err != nil || name == ".":
		case info.Name() == ".git" && info.IsDir():
			return fs.SkipDir
		case info.Mode().IsRegular():
			content, _ := os.ReadFile(path)
			files[name] = fmt.Sprintf("%v %s", info.Mode(), content)
		default:
			target, _ := os.Readlink(path)
			files[name] = fmt.Sprintf("%v %s", info.Mode(), target)
		}
		return err
	}))
	return files
}

func (d *desk) wantFiles(want map[string]string) {
	d.t.Helper()
	got := d.files()
	for _, name := range differing(got, want) {
		d.t.Errorf("%q is %.60q, want %.60q", name, got[name], want[name])
	}
}

func differing(a, b map[string]string) (names []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return a[name] == b[name] })
}

// do records work as an action that takes no time, however busy the machine is, or one that takes long.
func (c *chat) do(action Action, isLong bool, work func()) {
	c.t.Helper()
	action.Key, action.Dir = "call", c.root
	check(c.t, c.recorder.Begin(c.t.Context(), action))
	work()
	c.recorder.running[action.Key].started = time.Now().Add(time.Hour)
	if isLong {
		c.recorder.running[action.Key].started = time.Now().Add(-BriefCommand)
	}
	c.recorder.End(c.t.Context(), action.Key)
	c.recorder.Settle(c.t.Context())
}

func (c *chat) run(script string) { c.do(Action{Command: script}, false, func() { c.sh(script) }) }

func (c *chat) edit(name, content string) {
	c.do(Action{Targets: []string{c.path(name)}}, false, func() { c.write(name, content) })
}

func (c *chat) plan() Plan {
	c.t.Helper()
	calls, err := c.journal.Calls(c.since, time.Now())
	check(c.t, err)
	plan, err := c.journal.PlanUndo(c.t.Context(), c.recorder.tree, calls)
	check(c.t, err)
	return plan
}

// move is /undo anyway, or /redo anyway. It stores the move first, as those do.
func (c *chat) move(plan Plan) Move {
	c.t.Helper()
	move := Move{Steps: plan.Steps, Left: plan.Left}
	check(c.t, c.journal.BackUp(&move, c.root, c.t.TempDir()), c.journal.SaveHistory(History{Pending: &move}))
	history, err := c.journal.History()
	check(c.t, err)
	move, err = c.journal.Apply(*history.Pending)
	check(c.t, err)
	return move
}

// describe gives a plan's reservations as "doubtful: a; others-work: b".
func (d *desk) describe(plan Plan) string {
	var parts []string
	for _, path := range plan.Doubtful {
		parts = append(parts, "doubtful: "+string(path))
	}
	for _, left := range plan.Left {
		parts = append(parts, fmt.Sprint(left.Reason, ": ", left.Path))
	}
	for _, moved := range plan.Moved {
		parts = append(parts, "moved: "+filepath.Base(string(moved.Root)))
	}
	return strings.ReplaceAll(strings.Join(append(parts, plan.Gaps...), "; "), d.root+"/", "")
}
