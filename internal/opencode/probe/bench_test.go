package probe_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func eachReal(b *testing.B, benchmark func(*testing.B, *desk)) {
	for major := 1; major <= 2; major++ {
		b.Run(fmt.Sprint("V", major), func(b *testing.B) {
			d := newDesk(b, testenv.CLI(b, major).Path)
			d.cli().Log = slog.New(slog.DiscardHandler)
			benchmark(b, d)
		})
	}
}

// BenchmarkCachedList runs beside a live CLI, whose database has a log to read.
func BenchmarkCachedList(b *testing.B) {
	eachReal(b, func(b *testing.B, d *desk) {
		d.live().call(acp.MethodSessionNew, schema.InDir(d.Workspace, ""), nil)
		d.ids()
		request := discovery.Request{Dir: d.Workspace}
		for b.Loop() {
			_, err := d.picker().Discover(b.Context(), request)
			testenv.Check(b, err)
		}
		if n := d.spawns.Load(); n != 2 {
			b.Errorf("%d launches", n)
		}
	})
}

// BenchmarkFirstList reports the median ratio of a probe to the bare CLI.
func BenchmarkFirstList(b *testing.B) {
	eachReal(b, func(b *testing.B, d *desk) {
		d.direct() // creates the database
		d.ids()    // learns the version
		var ratios []float64
		for b.Loop() {
			d.forget()
			direct, begun := d.direct(), time.Now()
			d.ids()
			ratios = append(ratios, float64(time.Since(begun))/float64(direct))
		}
		slices.Sort(ratios)
		b.ReportMetric(ratios[len(ratios)/2], "times-direct")
		b.ReportMetric(0, "ns/op")
	})
}

// direct times the CLI from its start to its answer to session/new.
func (d *desk) direct() time.Duration {
	begun := time.Now()
	cli, err := proctree.Local{}.Spawn(proctree.Command{Path: d.path, Args: []string{"acp"}, Dir: d.Workspace, Env: d.Env})
	testenv.Check(d.t, err)
	defer cli.Stop(5 * time.Second)
	go func() { _, _ = io.Copy(io.Discard, cli.Stderr()) }()
	answers := bufio.NewReader(cli.Stdout())
	for _, request := range []acp.Message{
		acp.NewRequest(1, acp.MethodInitialize, map[string]int{"protocolVersion": 1}),
		acp.NewRequest(2, acp.MethodSessionNew, schema.InDir(d.Workspace, "")),
	} {
		_, err := cli.Stdin().Write(request.Line())
		testenv.Check(d.t, err)
		_, err = answers.ReadBytes('\n')
		testenv.Check(d.t, err)
	}
	return time.Since(begun)
}
