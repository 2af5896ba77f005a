package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
)

const (
	burstChunks = 100_000
	chunkSize   = 200
	// rest comes between two starts of the real CLI. The server of 2.x ends a little later than its front.
	rest = time.Second
	// pause lets threads fall asleep, as they do between a user's actions.
	pause = 20 * time.Millisecond
	// asBefore is 1, with room for noise.
	asBefore = 1.05
)

// compare times the same work on the fake CLI through the plugin, through a direct
// pipe, and through the baseline's plugin. It returns a row for the last, if there is one,
// whose target is limit.
func (b *bench) compare(
	what string, limit float64, prepare func(p *peer, dir string) func() time.Duration,
) (plugin, pipe time.Duration, rows []result) {
	box := b.sandbox(b.fake)
	sides := []func() time.Duration{
		prepare(b.plugin(box), box.Workspace), prepare(b.pipe(box, box.Root), box.Workspace),
	}
	if b.baseline != "" {
		sides = append(sides, prepare(b.launch(b.sandbox(b.fake), b.baselineRoot), box.Workspace))
	}
	// These rounds are so short that one hiccup of the machine spoils them, so there are more.
	times := inTurn(10*b.rounds, sides...)
	if b.baseline != "" {
		rows = append(rows, result{
			what:   what + " against " + b.baseline,
			value:  ratio(times[0], times[2]),
			unit:   "×",
			target: limit,
			detail: fmt.Sprintf("%v now, %v then", short(times[0]), short(times[2])),
		})
	}
	return times[0], times[1], rows
}

func (p *peer) burst(session string, chunks func(n, size int) fakecli.Step) time.Duration {
	took := timed(func() { p.prompt(session, fakecli.Script(chunks(burstChunks, chunkSize))) })
	if length := p.takeText(); length != burstChunks*chunkSize {
		check(fmt.Errorf("%d bytes of the burst arrived", length))
	}
	return took
}

func (p *peer) echo(size int) {
	text := rawjson.Value(slices.Concat([]byte(`{"text":"`), bytes.Repeat([]byte("x"), size), []byte(`"}`)))
	if got := p.call("_echo", text); !bytes.Equal(got, text) {
		check(fmt.Errorf("an echo of %d bytes came back with %d", len(text), len(got)))
	}
}

func (b *bench) burst() []result {
	plugin, pipe, rows := b.compare("Time of the burst", asBefore, func(p *peer, dir string) func() time.Duration {
		session := p.initialize().newSession(dir)
		return func() time.Duration { return p.burst(session, fakecli.Chunks) }
	})
	return slices.Insert(rows, 0, result{
		what:    "Rate of 100,000 chunks",
		value:   ratio(pipe, plugin),
		unit:    "×",
		target:  0.7,
		atLeast: true,
		detail:  beside(plugin, pipe),
	})
}

// liveBurst is a burst as the real OpenCode sends it: each piece of text comes on its event stream too.
// The direct pipe is spared that stream.
func (b *bench) liveBurst() []result {
	plugin, pipe, rows := b.compare("Time of the live burst", asBefore, func(p *peer, dir string) func() time.Duration {
		session := p.initialize().newSession(dir)
		if !p.framed {
			return func() time.Duration { return p.burst(session, fakecli.Chunks) }
		}
		return func() time.Duration { return p.burst(session, fakecli.StreamedChunks) }
	})
	return slices.Insert(rows, 0, result{
		what:   "Time for each chunk, with a live event stream",
		value:  ratio(plugin/burstChunks, time.Microsecond),
		unit:   " µs",
		target: 20,
		detail: beside(plugin, pipe),
	})
}

func (b *bench) loneRoundTrip() []result {
	plugin, pipe, rows := b.compare("Lone round trip", 1.2, func(p *peer, _ string) func() time.Duration {
		p.initialize()
		return func() time.Duration {
			var times []time.Duration
			for range 9 {
				time.Sleep(pause)
				times = append(times, timed(func() { p.echo(16) }))
			}
			return median(times)
		}
	})
	return slices.Insert(rows, 0, result{
		what:   "Lone round trip, after a pause",
		value:  ratio(plugin, pipe),
		unit:   "×",
		target: 3.5,
		detail: beside(plugin, pipe),
	})
}

func (b *bench) roundTrip() []result {
	plugin, pipe, rows := b.compare("Round trip", asBefore, func(p *peer, _ string) func() time.Duration {
		p.initialize()
		return func() time.Duration { return typical(2000, func() { p.echo(16) }) }
	})
	return slices.Insert(rows, 0, result{
		what:   "Round trip",
		value:  ratio(plugin, pipe),
		unit:   "×",
		target: 3.5,
		detail: beside(plugin, pipe),
	})
}

func (b *bench) cachedList() (results []result) {
	for _, generation := range []string{"1.x", "2.x"} {
		box := b.sandbox(b.real[generation])
		plugin := b.plugin(box)
		plugin.listModels(box.Workspace)
		plugin.awaitAlone()
		took := typical(1000, func() { plugin.listModels(box.Workspace) })
		results = append(results, result{
			what:   "Cached model list, " + generation,
			value:  ratio(took, time.Millisecond),
			unit:   " ms",
			target: 1,
		})
	}
	return results
}

func (b *bench) firstList() (results []result) {
	for _, generation := range []string{"1.x", "2.x"} {
		box := b.sandbox(b.real[generation])
		plugin := b.plugin(box)
		r := untilClear(b.rounds, 1.05, func() time.Duration {
			dir := unknownWorkspace(box)
			defer func() { plugin.awaitAlone(); time.Sleep(rest) }()
			return timed(func() { plugin.listModels(dir) })
		}, func() time.Duration {
			dir := unknownWorkspace(box)
			var cli *peer
			defer func() { cli.close(); time.Sleep(rest) }()
			return timed(func() { cli = b.pipe(box, dir); cli.initialize().newSession(dir) })
		})
		r.what = "First model list, " + generation
		results = append(results, r)
	}
	return results
}

func newWorkspace(box *sandbox.Sandbox) string { return must(box.NewWorkspace(rand.Text())) }

// unknownWorkspace has a config that no saved list fits.
func unknownWorkspace(box *sandbox.Sandbox) string {
	dir := newWorkspace(box)
	check(box.Write(filepath.Join(dir, "opencode.json"), `{"username":"`+rand.Text()+`"}`))
	return dir
}

// scaling compares a job with one ten times its size, each in a new plugin.
func (b *bench) scaling() (results []result) {
	for _, job := range []struct {
		what  string
		small int
		run   func(p *peer, box *sandbox.Sandbox, n int) time.Duration
	}{
		{"sessions", 100, func(p *peer, box *sandbox.Sandbox, n int) time.Duration {
			return timed(func() {
				for range n {
					p.prompt(p.newSession(box.Workspace), "hello")
				}
			})
		}},
		{"workspaces", 10, func(p *peer, box *sandbox.Sandbox, n int) (took time.Duration) {
			for range n {
				dir := unknownWorkspace(box)
				took += timed(func() { p.listModels(dir); p.newSession(dir) })
			}
			return took
		}},
		{"message size", 1 << 20, func(p *peer, _ *sandbox.Sandbox, n int) time.Duration {
			return typical(5, func() { p.echo(n) })
		}},
	} {
		peaks := map[int]float64{}
		sized := func(n int) func() time.Duration {
			return func() time.Duration {
				defer b.closePeers()
				box := b.sandbox(b.fake)
				plugin := b.plugin(box).initialize()
				took := job.run(plugin, box, n)
				peaks[n] = max(peaks[n], plugin.peak())
				return took
			}
		}
		times := inTurn(b.rounds, sized(job.small), sized(10*job.small))
		small := times[0]
		large := times[1]
		// Proportion is 10; the rest is room for noise.
		results = append(results,
			result{
				what:   "Time, ten times the " + job.what,
				value:  ratio(large, small),
				unit:   "×",
				target: 11,
				detail: fmt.Sprintf("%v, then %v", short(small), short(large)),
			},
			result{what: "Peak memory, likewise", value: peaks[10*job.small] / peaks[job.small], unit: "×", target: 10,
				detail: fmt.Sprintf("%.0f MiB, then %.0f MiB", peaks[job.small], peaks[10*job.small])})
	}
	return results
}
