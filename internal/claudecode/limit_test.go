package claudecode

import (
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

// Wherever the limit strikes, the answer is the same.
func TestTheGateGivesUpAtItsLimit(t *testing.T) {
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(fakecli.Config{Faults: []fakecli.Fault{{At: "session/new", Do: []fakecli.Step{fakecli.Gate("never")}}}}))
	rig := testenv.NewRig(t, fake.Path)
	rig.Commit()
	launcher := generations.NewLauncher(rig.Env, proctree.Local{}, func() string { return fake.Path }, slog.New(slog.DiscardHandler))
	testenv.Check(t, setup.GateIn(launcher.StateDir).Turn(true))

	for _, limit := range []time.Duration{0, 2 * time.Second} {
		rig.Write("a", limit.String())
		if a := runGate(testenv.Context(t), launcher, event{Dir: rig.Workspace}, limit); a.Decision != "" ||
			!strings.Contains(a.Notice, "unreviewed: it took more than") || !strings.Contains(a.Notice, howToStop) {
			t.Errorf("after %v the answer is %+v", limit, a)
		}
	}
	launches, err := fake.ACPLaunches()
	testenv.Check(t, err)
	for _, launch := range launches {
		if fakecli.Alive(launch.PID) {
			t.Errorf("process %d outlived the gate", launch.PID)
		}
	}
}

func TestClaudeCodeWaitsLongerThanTheGate(t *testing.T) {
	content, err := os.ReadFile("plugin/hooks/hooks.json")
	testenv.Check(t, err)
	var file struct {
		Hooks map[string][]struct{ Hooks []struct{ Timeout int } }
	}
	testenv.Check(t, json.Unmarshal(content, &file))
	const timeToStop = 30 * time.Second
	if timeout := time.Duration(file.Hooks["Stop"][0].Hooks[0].Timeout) * time.Second; timeout < gateLimit+timeToStop {
		t.Errorf("the hook is ended after %v, before the gate can say why", timeout)
	}
}
