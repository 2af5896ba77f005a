package main

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

const (
	// pickerPause is how long a user looks at the picker before sending a message.
	pickerPause = 5 * time.Second
	// idleMinutes is just longer than that.
	idleMinutes = "0.12"
	// waitRounds is few, because each has OpenCode fall asleep twice.
	waitRounds = 3
)

// waits measures what a user waits for, as shares of the bare CLI's time from cold to its first session.
func (b *bench) waits() (results []result) {
	model := must(mockmodel.Start())
	defer model.Close()
	for _, generation := range []string{"1.x", "2.x"} {
		box := b.realSandbox(generation, model)
		box.Env = box.Env.With("ORA_OPENCODE_IDLE_MINUTES", idleMinutes)
		times := map[string][]time.Duration{}
		for range min(b.rounds, waitRounds) + 1 {
			b.waitOnce(box, func(what string, work func()) { times[what] = append(times[what], timed(work)) })
		}
		for _, row := range []struct {
			what, of string
			target   float64
		}{
			{"Picker after a restart", "session", 0.03},
			{"Picker in a new worktree", "session", 0.03},
			{"Chat after the picker, from sleep", "session", 0.1},
			{"First answer in that chat", "answer", 1.1},
		} {
			ours := median(times[row.what][1:])
			direct := median(times[row.of][1:]) // The first round fills the store.
			results = append(results, result{
				what:   row.what + ", " + generation,
				value:  ratio(ours, direct),
				unit:   "×",
				target: row.target,
				detail: beside(ours, direct),
			})
		}
		cold := b.coldChat(box)
		cold.what = "Chat from cold, " + generation
		results = append(results, cold)
	}
	return results
}

// coldChat opens chats while OpenCode sleeps, without a look at the picker.
func (b *bench) coldChat(box *sandbox.Sandbox) result {
	defer b.closePeers()
	box.Env = box.Env.With("ORA_OPENCODE_IDLE_MINUTES", "0.02")
	plugin := b.plugin(box).initialize()
	plugin.awaitAlone()
	return untilClear(b.rounds, 1.1, func() time.Duration {
		defer plugin.awaitAlone()
		time.Sleep(rest)
		return timed(func() { plugin.newSession(box.Workspace) })
	}, func() time.Duration {
		var cli *peer
		defer func() { cli.close() }()
		time.Sleep(rest)
		return timed(func() {
			cli = b.pipe(box, box.Workspace)
			cli.initialize().newSession(box.Workspace)
		})
	})
}

func (b *bench) waitOnce(box *sandbox.Sandbox, measure func(what string, work func())) {
	defer b.closePeers()
	var cli *peer
	var session string
	measure("session", func() {
		cli = b.pipe(box, box.Workspace)
		session = cli.initialize().newSession(box.Workspace)
	})
	measure("answer", func() { cli.prompt(session, "hello") })
	b.closePeers()
	time.Sleep(rest)

	plugin := b.plugin(box)
	worktree := newWorkspace(box)
	measure("Picker after a restart", func() { plugin.discover(box.Workspace) })
	plugin.awaitAlone()
	measure("Picker in a new worktree", func() { plugin.discover(worktree) })
	plugin.initialize().awaitAlone()

	plugin.discover(box.Workspace)
	time.Sleep(pickerPause)
	measure("Chat after the picker, from sleep", func() { session = plugin.newSession(box.Workspace) })
	measure("First answer in that chat", func() { plugin.prompt(session, "hello") })
}

func (p *peer) discover(dir string) {
	found := p.control("agent/discover", map[string]any{"cwd": dir, "includeCommands": true})
	if found.Get("commands") == nil {
		check(fmt.Errorf("the picker of %s has no commands", dir))
	}
}

// savedLists compares the first look-up of a workspace among 1,000 saved ones with that among 100.
func (b *bench) savedLists() []result {
	among := func(n int) func() time.Duration {
		box := b.sandbox(b.fake)
		store := probe.NewStore(generations.NewLauncher(box.Env, proctree.Local{}, nil, slog.Default()))
		for i := range n {
			store.Save(fmt.Sprint(i), discovery.Inputs{Models: fmt.Sprint(i)}, discovery.Saved{
				Result: discovery.Result{Models: make([]discovery.Model, 100)},
			})
		}
		return func() time.Duration {
			return typical(1000, func() {
				if _, found := store.Load("7", discovery.Inputs{Models: "7"}); !found {
					check(errors.New("a saved list is gone"))
				}
			})
		}
	}
	times := inTurn(b.rounds, among(100), among(1000))
	return []result{{what: "Saved list, ten times the workspaces", value: ratio(times[1],
		times[0]), unit: "×", target: 1.2,
		detail: fmt.Sprintf("%v, then %v", short(times[0]), short(times[1]))}}
}
