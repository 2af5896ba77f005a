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
	{"live-burst", (*bench).liveBurst},
	{"round-trip", (*bench).roundTrip},
	{"lone-round-trip", (*bench).loneRoundTrip},
	{"memory", (*bench).memory},
	{"asleep", (*bench).asleep},
	{"cached-list", (*bench).cachedList},
	{"first-list", (*bench).firstList},
	{"waits", (*bench).waits},
	{"jobs", (*bench).jobs},
	{"commands", (*bench).commands},
	{"turns", (*bench).turns},
	{"large-tree", (*bench).largeTree},
	{"saved-lists", (*bench).savedLists},
	{"scaling", (*bench).scaling},
}

type result struct {
	what, unit    string
	value, target float64
	atLeast       bool
	detail        string
}

func (r result) met() bool { return r.value == r.target || r.value > r.target == r.atLeast }

type bench struct {
	ctx    context.Context
	rounds int
	dir    string
	root   string // of the installed package

	// baseline is the commit to compare with, if any, and baselineRoot its installed package.
	baseline, baselineRoot string

	deno, fake string
	real       map[string]string // by generation
	peers      []*peer
}

func main() {
	rounds := flag.Int("rounds", 7, "how many times each side is measured, in turn")
	only := flag.String("only", "", "run the measures whose names match this `pattern`")
	against := flag.String("against", "", "also compare the bursts and round trips with those of this `commit`")
	flag.StringVar(&ownTree, "tree", "", "also time turns in a clone of the repository in this `folder`")
	flag.Parse()
	if err := run(*rounds, *only, *against); err != nil {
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

func run(rounds int, only, against string) (err error) {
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
	b := &bench{ctx: ctx, rounds: rounds, baseline: against, dir: must(os.MkdirTemp("", "bench-"))}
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
			mark := "✓"
			bound := "≤"
			if !r.met() {
				mark = "✗"
				err = errors.New("a target was missed")
			}
			if r.atLeast {
				bound = "≥"
			}
			fmt.Fprintf(table, "%s\t%s\t%.3g%s\t%s %g%s\t%s\n", mark, r.what, r.value, r.unit, bound,
				r.target, r.unit, r.detail)
		}
		b.closePeers()
	}
	return err
}

func (b *bench) prepare() {
	b.deno = must(pinned.Deno.Fetch(b.ctx, os.Stderr))
	b.real = map[string]string{
		"1.x": must(pinned.V1.Fetch(b.ctx, os.Stderr)),
		"2.x": must(pinned.V2.Fetch(b.ctx, os.Stderr)),
	}

	b.root = b.install(".", "current")
	if b.baseline != "" {
		b.baselineRoot = b.install(b.export(b.baseline), "baseline")
	}

	b.fake = filepath.Join(b.dir, "fake", "opencode")
	b.exec("go", "build", "-o", b.fake, "./internal/dev/fakecli/opencode")
	check(fakecli.Fake{Path: b.fake}.Configure(fakecli.Config{NoJournal: true}))
}

// install builds this platform's package from a checkout, as a release would. It
// installs it in the folder called name, and returns the package's root.
func (b *bench) install(checkout, name string) string {
	triple := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-unknown-linux-gnu"
	release := must(bundle.Build(b.ctx, bundle.BuildOptions{
		Root: checkout, Out: filepath.Join(b.dir, name, "dist"),
		CLI: bundle.Bundled, Targets: []string{triple}, RequireAll: true, Progress: os.Stderr,
	}))
	return must(bundle.Install(b.ctx, release.Packages[0].Path, filepath.Join(b.dir, name, "ora")))
}

// export copies a commit's files into a new folder, and leaves the repository as it is.
func (b *bench) export(commit string) string {
	dir := must(os.MkdirTemp(b.dir, "source-"))
	archive := filepath.Join(b.dir, "source.tar")
	b.exec("git", "archive", "--output", archive, "--end-of-options", commit)
	b.exec("tar", "-xf", archive, "-C", dir)
	return dir
}

func (b *bench) exec(program string, args ...string) {
	command := exec.CommandContext(b.ctx, program, args...)
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		check(fmt.Errorf("%s %s: %w", program, args[0], err))
	}
}

// sandbox returns a new home for the CLI at path. Nothing here calls a model.
func (b *bench) sandbox(cli string) *sandbox.Sandbox {
	box := must(sandbox.New(must(os.MkdirTemp(b.dir, "home-")), "http://127.0.0.1:9/v1"))
	box.Env = box.Env.With("ORA_OPENCODE_BIN", cli)
	return box
}
