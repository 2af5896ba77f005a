package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
)

// ownTree is a repository that the user has named, or "".
var ownTree string

// stepMaker returns what the model does to a file in the turn with that number.
type stepMaker func(file string, version int) mockmodel.Step

// kindsOfStep are those of a turn, with their targets in a small and in a large repository.
var kindsOfStep = []struct {
	name         string
	step         stepMaker
	small, large float64
}{
	{"reads", func(file string, _ int) mockmodel.Step { return mockmodel.Read(file) }, 1.1, 0.4},
	{"edits", func(file string, version int) mockmodel.Step {
		return mockmodel.Edit(file, "version", fmt.Sprintf("%d version", version))
	}, 1.1, 0.4},
	{"commands", func(file string, version int) mockmodel.Step {
		return mockmodel.Shell(fmt.Sprintf("echo %d >> %s", version, file))
	}, 1.15, 0.75},
}

const stepsInATurn = 5

// turns measures warm turns with an instant model, as shares of the same CLI's time when it is driven directly.
func (b *bench) turns() (results []result) {
	model := must(mockmodel.Start())
	defer model.Close()
	trees := []string{"100 files", "30,000 files"}
	dirs := []string{b.tree(100), b.tree(30_000)}
	if ownTree != "" {
		trees = append(trees, filepath.Base(ownTree))
		dirs = append(dirs, must(os.MkdirTemp(b.dir, "tree-")))
		b.exec("git", "clone", "--quiet", ownTree, dirs[2])
		b.commit(dirs[2])
	}
	for _, generation := range []string{"1.x", "2.x"} {
		for i, dir := range dirs {
			plugin := b.chatIn(b.realSandbox(generation, model), dir, b.root)
			direct := b.chatIn(b.realSandbox(generation, model), dir, "")
			for _, kind := range kindsOfStep {
				times := inTurn(b.rounds, plugin.timer(kind.step), direct.timer(kind.step))
				results = append(results, result{
					what:   fmt.Sprintf("Turn of %s, %s, %s", kind.name, trees[i], generation),
					value:  ratio(times[0], times[1]),
					unit:   "×",
					target: []float64{kind.small, kind.large, kind.small}[i],
					detail: beside(times[0], times[1]),
				})
			}
			if i == 1 && b.baseline != "" {
				baseline := b.chatIn(b.realSandbox(generation, model), dir, b.baselineRoot)
				times := inTurn(b.rounds, plugin.timeUndo, baseline.timeUndo)
				results = append(results, result{
					what:   fmt.Sprintf("Undo, %s, %s, against %s", trees[i], generation, b.baseline),
					value:  ratio(times[0], times[1]),
					unit:   "×",
					target: 1,
					detail: fmt.Sprintf("%v now, %v then", short(times[0]), short(times[1])),
				})
			}
			b.closePeers()
		}
	}
	return results
}

// largeTree compares a turn of commands among 300,000 files with one among 30,000.
func (b *bench) largeTree() []result {
	model := must(mockmodel.Start())
	defer model.Close()
	var first, warm []time.Duration
	var peak []float64
	for _, files := range []int{30_000, 300_000} {
		chat := b.chatIn(b.realSandbox("2.x", model), b.tree(files), b.root)
		commands := kindsOfStep[2].step
		// The chat reads every file as it opens. A pause here would hide all of that work in the smaller tree.
		first = append(first, chat.timeTurn(commands))
		warm = append(warm, inTurn(min(b.rounds, 3), chat.timer(commands))[0])
		peak = append(peak, chat.peakOfAdapter())
		b.closePeers()
	}
	const growth = 10
	compare := func(what string, times []time.Duration) result {
		detail := fmt.Sprintf("%v, then %v", short(times[0]), short(times[1]))
		return result{what: what, value: ratio(times[1], times[0]), unit: "×", target: growth, detail: detail}
	}
	return []result{
		compare("First turn of commands, ten times the files", first),
		compare("Warm turn of commands, ten times the files", warm),
		{
			what:   "Peak memory, ten times the files",
			value:  peak[1] / peak[0],
			unit:   "×",
			target: growth,
			detail: fmt.Sprintf("%.0f MiB, then %.0f MiB", peak[0], peak[1]),
		},
	}
}

func (b *bench) realSandbox(generation string, model *mockmodel.Server) *sandbox.Sandbox {
	box := must(sandbox.New(must(os.MkdirTemp(b.dir, "home-")), model.URL))
	box.Env = box.Env.With("ORA_OPENCODE_BIN", b.real[generation])
	return box
}

// tree returns a repository of so many small files, twenty to a folder.
func (b *bench) tree(files int) string {
	dir := filepath.Join(b.dir, fmt.Sprint("tree-", files))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	for i := range files {
		path := filepath.Join(dir, fmt.Sprintf("%d/%d/%d.txt", i/1000, i/20, i))
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(strings.Repeat(path+"\n", 20)), 0o600))
	}
	b.exec("git", "init", "--quiet", dir)
	b.commit(dir)
	return dir
}

// commit adds the files that the turns work on, and commits all.
func (b *bench) commit(dir string) {
	for i := range stepsInATurn {
		check(os.WriteFile(filepath.Join(dir, workedOn(i)), []byte("version\n"), 0o600))
	}
	b.exec("git", "-C", dir, "add", "--all")
	b.exec("git", "-C", dir, "-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0",
		"commit", "--quiet", "--message", "Files")
}

func workedOn(step int) string { return fmt.Sprintf("bench-%d.txt", step) }

// benchChat is one session of a peer's.
type benchChat struct {
	*peer
	session string
	turns   int
}

// chatIn opens one through the package at root, or with "" directly.
func (b *bench) chatIn(box *sandbox.Sandbox, dir, root string) *benchChat {
	chat := &benchChat{}
	if root == "" {
		chat.peer = b.pipe(box, dir)
	} else {
		chat.peer = b.launch(box, root)
	}
	chat.session = chat.initialize().newSession(dir)
	return chat
}

func (c *benchChat) timer(step stepMaker) func() time.Duration {
	return func() time.Duration {
		time.Sleep(rest) // The other side may still be at work after its answer.
		return c.timeTurn(step)
	}
}

func (c *benchChat) timeTurn(step stepMaker) time.Duration {
	c.turns++
	var steps []mockmodel.Step
	for i := range stepsInATurn {
		steps = append(steps, step(workedOn(i), c.turns))
	}
	c.notes = nil
	taken := timed(func() { c.prompt(c.session, mockmodel.Script(steps...)) })
	if bytes.Contains(c.notes, []byte(`"status":"failed"`)) {
		check(fmt.Errorf("a step has failed: %s", c.notes))
	}
	return taken
}

func (c *benchChat) timeUndo() time.Duration {
	c.timer(kindsOfStep[1].step)()
	taken := timed(func() { c.prompt(c.session, "/undo") })
	if !bytes.Contains(c.notes, []byte("Took back this turn")) {
		check(errors.New("a turn was not undone"))
	}
	return taken
}

// peakOfAdapter is in MiB. The adapter is Deno's child.
func (c *benchChat) peakOfAdapter() float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", c.family()[1])))
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}
