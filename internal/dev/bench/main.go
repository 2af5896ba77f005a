// Command bench measures the packaged plugin, through real Deno, beside a direct
// pipe to the same CLI. It exits 1 if a target is missed. Memory is read from
// /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"text/tabwriter"

	"github.com/ora-space/opencode-agent/bundle"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/pinned"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
)

// measures are run in this order. Each may give several results.
var measures = []struct {
	name string
	run  func(*bench) []result
}{
	{"burst", (*bench).burst},
	{"round-trip", (*bench).roundTrip},
	{"memory", (*bench).memory},
	{"asleep", (*bench).asleep},
	{"cached-list", (*bench).cachedList},
	{"first-list", (*bench).firstList},
	{"scaling", (*bench).scaling},
}

// result is one row of the table.
type result struct {
	what, unit    string
	value, target float64
	atLeast       bool
	detail        string
}

func (r result) met() bool { return r.value == r.target || r.value > r.target == r.atLeast }

// bench holds what the measures run.
type bench struct {
	ctx    context.Context
	rounds int
	dir    string
	root   string // of the installed package

	deno, fake string
	real       map[string]string // by generation
	peers      []*peer
}

func main() {
	rounds := flag.Int("rounds", 7, "how many times each side is measured, in turn")
	only := flag.String("only", "", "run the measures whose names match this `pattern`")
	flag.Parse()
	if err := run(*rounds, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// fault carries an error out of a measure, none of which can go on after one.
type fault struct{ error }

func check(err error) {
	if err != nil {
		panic(fault{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func run(rounds int, only string) (err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ours := r.(fault)
			if !ours {
				panic(r)
			}
			err = f.error
		}
	}()
	if runtime.GOOS != "linux" || rounds < 1 {
		return errors.New("it needs Linux, and at least one round")
	}
	wanted := must(regexp.Compile(only))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b := &bench{ctx: ctx, rounds: rounds, dir: must(os.MkdirTemp("", "bench-"))}
	defer os.RemoveAll(b.dir)
	defer b.closePeers()
	b.prepare()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\tMeasure\tResult\tTarget\tFrom")
	for _, measure := range measures {
		if !wanted.MatchString(measure.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "measuring", measure.name)
		for _, r := range measure.run(b) {
			mark, bound := "✓", "≤"
			if !r.met() {
				mark, err = "✗", errors.New("a target was missed")
			}
			if r.atLeast {
				bound = "≥"
			}
			fmt.Fprintf(table, "%s\t%s\t%.3g%s\t%s %g%s\t%s\n", mark, r.what, r.value, r.unit, bound, r.target, r.unit, r.detail)
		}
		b.closePeers()
	}
	return err
}

// prepare builds and installs this platform's package, as a release would.
func (b *bench) prepare() {
	b.deno = must(pinned.Deno.Fetch(b.ctx, os.Stderr))
	b.real = map[string]string{"1.x": must(pinned.V1.Fetch(b.ctx, os.Stderr)), "2.x": must(pinned.V2.Fetch(b.ctx, os.Stderr))}

	triple := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-unknown-linux-gnu"
	release := must(bundle.Build(b.ctx, bundle.BuildOptions{
		Out: filepath.Join(b.dir, "dist"), CLI: bundle.Bundled, Targets: []string{triple}, RequireAll: true, Progress: os.Stderr,
	}))
	b.root = must(bundle.Install(b.ctx, release.Packages[0].Path, filepath.Join(b.dir, "ora")))

	b.fake = filepath.Join(b.dir, "fake", "opencode")
	build := exec.CommandContext(b.ctx, "go", "build", "-o", b.fake, "./internal/dev/fakecli/opencode")
	build.Stderr = os.Stderr
	check(build.Run())
	check(fakecli.Fake{Path: b.fake}.Configure(fakecli.Config{NoJournal: true}))
}

// sandbox returns a new home for the CLI at path. Nothing here calls a model.
func (b *bench) sandbox(cli string) *sandbox.Sandbox {
	box := must(sandbox.New(must(os.MkdirTemp(b.dir, "home-")), "http://127.0.0.1:9/v1"))
	box.Env = box.Env.With("ORA_OPENCODE_BIN", cli)
	return box
}
