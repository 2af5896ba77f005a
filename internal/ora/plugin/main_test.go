package plugin_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: gaugedAdapter, testenv.FakeCLI: fakecli.Main})
}

// rig is the whole plugin, between the simulated Ora and the fake CLI.
type rig struct {
	*testenv.Rig
	t    *testing.T
	fake fakecli.Fake
}

func newRig(t *testing.T, config fakecli.Config) *rig {
	t.Helper()
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(config))
	r := &rig{testenv.NewRig(t, fake.Path), t, fake}
	r.LeavePermissionsToOra()
	return r
}

// eachVersion runs a test on a fake of each generation.
func eachVersion(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{fakecli.V1, fakecli.V2} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

func faulty(at string, times int, steps ...fakecli.Step) fakecli.Config {
	return fakecli.Config{Faults: []fakecli.Fault{{At: at, Times: times, Do: steps}}}
}

func (r *rig) launches() []fakecli.Launch {
	r.t.Helper()
	launches, err := r.fake.ACPLaunches()
	testenv.Check(r.t, err)
	return launches
}

func (r *rig) wantLaunches(n int) []fakecli.Launch {
	r.t.Helper()
	launches := r.launches()
	if len(launches) != n {
		r.t.Fatalf("the CLI was started %d times, want %d", len(launches), n)
	}
	return launches
}

func (r *rig) awaitGate(gate string) {
	r.t.Helper()
	testenv.Eventually(r.t, "the CLI reaches "+gate, func() bool {
		return slices.ContainsFunc(r.launches(), func(l fakecli.Launch) bool { return slices.Contains(l.Gates, gate) })
	})
}

func (r *rig) release(gate string) { testenv.Check(r.t, r.fake.Release(gate)) }

func (r *rig) awaitGone(pid int) {
	r.t.Helper()
	testenv.Eventually(r.t, "the process is gone", func() bool { return !fakecli.Alive(pid) })
}

func play(chat *testenv.Chat, steps ...fakecli.Step) sim.Turn {
	return chat.Say(fakecli.Script(steps...))
}

func finish(t *testing.T, running *sim.Running) sim.Turn {
	t.Helper()
	turn, err := running.Wait(testenv.Context(t))
	testenv.Check(t, err)
	return turn
}

// begin starts a turn, and returns once the CLI is in it and about to do steps.
func begin(t *testing.T, chat *testenv.Chat, steps ...fakecli.Step) *sim.Running {
	t.Helper()
	running := chat.Begin(fakecli.Script(append([]fakecli.Step{fakecli.Say("begun. ")}, steps...)...))
	testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return turn.Text != "" }))
	return running
}

// roundTrip shows that the plugin has taken in everything sent before it.
func roundTrip(t *testing.T, ora *testenv.Ora) {
	t.Helper()
	_, err := ora.Request(testenv.Context(t), "_echo", json.RawMessage(`{}`))
	testenv.Check(t, err)
}

func wantError(t *testing.T, err error, code int64, phrases ...string) {
	t.Helper()
	if sim.Code(err) != code {
		t.Fatalf("got %v (code %d), want code %d", err, sim.Code(err), code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q: %v", phrase, err)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, got, want)
	}
}
