package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/product"
)

// jobs measures them on 2.x, as shares of the bare CLI's time from cold to the end of its first turn.
func (b *bench) jobs() (results []result) {
	model := must(mockmodel.Start())
	defer model.Close()
	box := b.realSandbox("2.x", model)
	check(box.Write("a.txt", mockmodel.Script(mockmodel.Text(`{"summary":"Fine.","findings":[]}`))+"\n"))
	plugin := b.plugin(box).initialize()
	chat := plugin.newSession(box.Workspace)
	plugin.prompt(chat, mockmodel.Script(mockmodel.Text("some words")))
	rested := func(work func()) func() time.Duration {
		return func() time.Duration {
			time.Sleep(rest)
			return timed(work)
		}
	}
	inChat := func(prompt, want string) func() time.Duration {
		return rested(func() { plugin.expect(chat, prompt, want) })
	}
	rows := []struct {
		what    string
		target  float64
		measure func() time.Duration
	}{
		{"Review in an open chat", 0.3, inChat("/opencode:review", "No findings")},
		{"Rescue in an open chat", 0.3, inChat("/opencode:rescue --fresh look", "No file changed")},
		{"/annotate", 0.1, inChat(`/annotate "some words" why`, "1 annotation")},
	}
	direct := func() time.Duration {
		var cli *peer
		defer func() { cli.close() }()
		return rested(func() {
			cli = b.pipe(box, box.Workspace)
			cli.prompt(cli.initialize().newSession(box.Workspace), "hello")
		})()
	}
	measurements := []func() time.Duration{direct}
	for _, row := range rows {
		measurements = append(measurements, row.measure)
	}
	times := inTurn(b.rounds, measurements...)
	for i, row := range rows {
		results = append(results, result{
			what: row.what, value: ratio(times[i+1], times[0]), unit: "×", target: row.target,
			detail: beside(times[i+1], times[0]),
		})
	}
	b.closePeers()
	for _, args := range [][]string{{"review"}, {"run", "hello"}} {
		r := untilClear(b.rounds, 1.15, rested(func() { b.inTerminal(box, args...) }), direct)
		r.what = args[0] + " in a terminal"
		results = append(results, r)
	}
	return append(results, b.delegations(model, box))
}

func (b *bench) inTerminal(box *sandbox.Sandbox, args ...string) { b.withInput(box, "", args...) }

func (b *bench) withInput(box *sandbox.Sandbox, input string, args ...string) {
	command := exec.CommandContext(b.ctx, filepath.Join(b.root, "assets", "bin", product.Name), args...)
	command.Dir = box.Workspace
	command.Env = box.Env
	if input != "" {
		command.Stdin = strings.NewReader(input)
	}
	if output, err := command.CombinedOutput(); err != nil {
		check(fmt.Errorf("%s: %w: %s", args[0], err, output))
	}
}

// expect sends a prompt whose answer must have some text.
func (p *peer) expect(session, prompt, want string) {
	p.notes = nil
	if p.prompt(session, prompt); !bytes.Contains(p.notes, []byte(want)) {
		check(fmt.Errorf("%s was answered with %.1000s", prompt, p.notes))
	}
}

func (b *bench) delegations(model *mockmodel.Server, box *sandbox.Sandbox) result {
	plugin := b.plugin(box).initialize()
	chat := plugin.newSession(box.Workspace)
	plugin.prompt(chat, "hello")
	alone := memoryIn(box)
	for range 3 {
		plugin.expect(chat, "/delegate "+mockmodel.Script(mockmodel.Hold("measured")), "Delegated")
	}
	check(model.AwaitHeld(b.ctx, "measured", 3))
	busy := memoryIn(box)
	b.inTerminal(box, "cancel", "--all")
	return result{
		what: "Memory with three delegations, over the chat alone", value: busy / alone, unit: "×", target: 2.2,
		detail: fmt.Sprintf("%.0f MiB, from %.0f", busy, alone),
	}
}

// memoryIn is the anonymous memory of all processes that have the sandbox's home. Workers are nobody's children.
func memoryIn(box *sandbox.Sandbox) (total float64) {
	time.Sleep(settle)
	for _, entry := range must(os.ReadDir("/proc")) {
		env, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ")) // Most are not ours.
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && bytes.Contains(env, []byte("HOME="+box.Env.Home()+"\x00")) {
			total += mebibytes(pid, "smaps_rollup", "Anonymous:")
		}
	}
	return total
}
