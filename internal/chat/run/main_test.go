package run_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.FakeCLI: fakecli.Main}) }

// A desk runs prompts in a sandbox, and keeps the events of the latest.
type desk struct {
	*testenv.Rig
	t       *testing.T
	path    string
	events  []event.Event
	spawner proctree.Spawner
}

func newDesk(t *testing.T, cliPath string) *desk {
	return &desk{Rig: testenv.NewRig(t, cliPath), t: t, path: cliPath, spawner: proctree.Local{}}
}

func newFakeDesk(t *testing.T, config fakecli.Config) (*desk, fakecli.Fake) {
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(config))
	return newDesk(t, fake.Path), fake
}

func (d *desk) run(request run.Request) (run.Result, error) {
	return d.runUntil(testenv.Context(d.t), request)
}

func (d *desk) runUntil(ctx context.Context, request run.Request) (run.Result, error) {
	watch := request.OnEvent
	d.events, request.Dir = nil, d.Workspace
	request.OnEvent = func(e event.Event) {
		if d.events = append(d.events, e); watch != nil {
			watch(e)
		}
	}
	log := slog.New(slog.NewTextHandler(d.t.Output(), nil))
	launcher := generations.NewLauncher(d.Env, proctree.Local{}, func() string { return d.path }, log)
	launcher.Spawner = d.spawner
	return run.Prompt(ctx, launcher, request)
}

func eventsOf[E event.Event](d *desk) (found []E) {
	for _, e := range d.events {
		if e, ok := e.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want %q in it", err, text)
	}
}
