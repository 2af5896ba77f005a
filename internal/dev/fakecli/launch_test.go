package fakecli_test

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func faulty(faults ...fakecli.Fault) fakecli.Config { return fakecli.Config{Faults: faults} }

func run(t *testing.T, fake fakecli.Fake, args ...string) (string, proctree.Exit) {
	t.Helper()
	c := proctree.Command{Path: fake.Path, Args: args}
	stdout, stderr, exit, err := proctree.Output(testenv.Context(t), proctree.Local{}, c)
	testenv.Check(t, err)
	return string(stdout) + string(stderr), exit
}

func TestConfigIsRereadAndOnlyV2RefusesFlags(t *testing.T) {
	fake := install(t, fakecli.Config{})
	for version, status := range map[string]int{fakecli.V1: 0, fakecli.V2: 1} {
		testenv.Check(t, fake.Configure(fakecli.Config{Version: version}))
		_, exit := run(t, fake, "acp", "--port", "0")
		equal(t, exit.Code, status)
	}
}

func TestStartFaultsAreCountedSinceConfigure(t *testing.T) {
	config := faulty(
		fakecli.Fault{At: fakecli.AtStart, Do: steps{fakecli.Stderr("locked"), fakecli.Exit(3)}, Times: 2},
		fakecli.Fault{At: fakecli.AtVersion, Do: steps{fakecli.Stdout("dev"), fakecli.NoAnswer()}, Times: 1},
	)
	fake := install(t, config)
	for range 2 {
		var got []string
		for range 3 {
			printed, exit := run(t, fake, "acp")
			version, _ := run(t, fake, "--version")
			got = append(got, fmt.Sprintf("%s%d %s", printed, exit.Code, strings.TrimSpace(version)))
		}
		equal(t, strings.Join(got, ", "), "locked3 dev, locked3 1.19.5, 0 1.19.5")
		testenv.Check(t, fake.Configure(config))
	}
}

func TestKillIsATrueSignalWithNoTraceback(t *testing.T) {
	for signal, onWindows := range map[syscall.Signal]int{syscall.SIGILL: 0xC000001D, syscall.SIGKILL: 137} {
		want := proctree.Exit{Code: -1, Signal: signal}
		if runtime.GOOS == "windows" {
			want = proctree.Exit{Code: onWindows}
		}
		printed, exit := run(t, install(t, faulty(fakecli.Fault{At: fakecli.AtStart, Do: steps{fakecli.Kill(signal)}})), "acp")
		equal(t, exit, want)
		equal(t, printed, "")
	}
}

func TestMethodFaultsDelayFailHangOrDie(t *testing.T) {
	fake := install(t, faulty(
		fakecli.Fault{At: "session/new", Do: steps{fakecli.Gate("late")}},
		fakecli.Fault{At: "initialize", Do: steps{fakecli.Fail(-32000, "no")}, Times: 1},
		fakecli.Fault{At: "session/list", Do: steps{fakecli.Hang()}},
		fakecli.Fault{At: "session/close", Do: steps{fakecli.Exit(9)}},
	))
	p := launch(t, fake)
	p.request("session/new", opening("", "/work"))
	p.request("session/list", nil)
	equal(t, p.call("initialize", nil).Error.Code, -32000)
	equal(t, p.call("initialize", nil).Error.Code, 0)
	testenv.Eventually(t, "the gate is reached", func() bool { return slices.Contains(lastLaunch(t, fake).Gates, "late") })
	equal(t, len(fake.Sessions()), 0)
	testenv.Check(t, fake.Release("late"))
	equal(t, sessionOf(t, p.next()), fake.Sessions()[0])
	p.request("session/close", nil)
	equal(t, p.Wait().Code, 9)
}

func TestJournalHoldsLaunchesLinesAndTheStop(t *testing.T) {
	fake := install(t, fakecli.Config{})
	p := launch(t, fake, "MARK=é")
	p.write("junk \xff\r")
	p.write("")
	p.call("initialize", nil)
	testenv.Check(t, p.Stdin().Close())
	equal(t, p.Wait(), proctree.Exit{})

	got := lastLaunch(t, fake)
	dir, err := os.Getwd()
	testenv.Check(t, err)
	equal(t, got.Dir, dir)
	equal(t, slices.Contains(got.Env, "MARK=é"), true)
	equal(t, len(got.Received), 3)
	equal(t, string(got.Received[0].Line), "junk \xff\r")
	equal(t, fmt.Sprint(got.Args, got.Methods(), got.Stops), "[acp] [initialize] [EOF]")

	testenv.Check(t, fake.Configure(fakecli.Config{NoJournal: true}))
	launch(t, fake).call("initialize", nil)
	equal(t, lastLaunch(t, fake).PID, got.PID)
}

func TestStubbornFakeOutlastsItsStopAndLeavesChildren(t *testing.T) {
	for _, stop := range []string{fakecli.StopEOF, fakecli.StopSIGTERM} {
		if stop == fakecli.StopSIGTERM && runtime.GOOS == "windows" {
			continue
		}
		fake := install(t, faulty(fakecli.Fault{At: fakecli.AtStart, Do: steps{
			fakecli.IgnoreStop(), fakecli.SpawnChild(), fakecli.SpawnSetsidChild(),
		}}))
		p := connect(t, proctree.Command{
			Path: fake.Path, Args: []string{"acp"},
			StopWithSignal: stop == fakecli.StopSIGTERM,
		})
		p.call("initialize", nil)
		go p.Stop(time.Hour)
		testenv.Eventually(t, "the stop arrives", func() bool { return slices.Contains(lastLaunch(t, fake).Stops, stop) })

		got := lastLaunch(t, fake)
		alive := func() string {
			return fmt.Sprint(fakecli.Alive(got.PID), fakecli.Alive(got.Children[0]), fakecli.Alive(got.Children[1]))
		}
		equal(t, alive(), "true true true")
		p.Stop(0)
		equal(t, p.Wait().Signal, syscall.SIGKILL)
		equal(t, alive(), "false false false")
	}
}

func TestFakeThatStopsReadingTakesNothingMore(t *testing.T) {
	fake := install(t, fakecli.Config{})
	p := launch(t, fake)
	p.play(p.newSession(), fakecli.StopReading())
	p.wantTurn("", "end_turn")
	p.request("initialize", nil)
	p.Stop(100 * time.Millisecond)
	rest, err := io.ReadAll(p.out)
	testenv.Check(t, err)
	equal(t, string(rest), "")
	equal(t, p.Wait().Signal, syscall.SIGKILL)
	equal(t, fmt.Sprint(lastLaunch(t, fake).Methods()), "[session/new session/prompt]")
}
