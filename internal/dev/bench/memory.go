package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
)

// settle is how long a process is left alone before its memory is read.
const settle = 3 * time.Second

func (b *bench) memory() []result {
	box := b.sandbox(b.fake)
	plugin := b.plugin(box).initialize()
	session := plugin.newSession(box.Workspace)
	plugin.listModels(box.Workspace)
	idle := plugin.footprint("Memory, idle", 20)

	plugin.burst(session, fakecli.Chunks)
	for range 50 {
		plugin.echo(1 << 20)
	}
	return []result{idle, plugin.footprint("Memory after a burst and 50 MiB", 32)}
}

func (b *bench) asleep() (results []result) {
	for _, generation := range []string{"1.x", "2.x"} {
		box := b.sandbox(b.real[generation])
		box.Env = box.Env.With("ORA_OPENCODE_IDLE_MINUTES", "0.02")
		plugin := b.plugin(box).initialize()
		plugin.newSession(box.Workspace)
		plugin.listModels(box.Workspace)
		plugin.awaitAlone()
		results = append(results, plugin.footprint("Memory asleep, "+generation, 20))
		b.closePeers()
	}
	return results
}

// awaitAlone waits until only Deno and the adapter are left.
func (p *peer) awaitAlone() {
	for deadline := time.Now().Add(time.Minute); len(p.family()) > 2; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			check(errors.New("the CLI was still running after a minute"))
		}
	}
}

// footprint is the anonymous memory of the peer's processes, other than the CLI's.
// Pages of program files are left out: the system can take those back at any time.
func (p *peer) footprint(what string, target float64) result {
	time.Sleep(settle)
	r := result{what: what, unit: " MiB", target: target}
	var parts []string
	for _, pid := range p.family() {
		command, _, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)))), "\x00")
		if name := filepath.Base(command); name != "opencode" {
			size := mebibytes(pid, "smaps_rollup", "Anonymous:")
			r.value += size
			parts = append(parts, fmt.Sprintf("%s %.1f", name, size))
		}
	}
	r.detail = strings.Join(parts, ", ")
	return r
}

// peak is the most memory that the adapter has held.
func (p *peer) peak() float64 { return mebibytes(p.family()[1], "status", "VmHWM:") }

func mebibytes(pid int, file, field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)))), "\n"+field)
	var kibibytes float64
	must(fmt.Sscan(rest, &kibibytes))
	return kibibytes / 1024
}
