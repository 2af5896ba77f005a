package probe_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.FakeCLI: fakecli.Main}) }

// A desk is a picker in a sandbox. Set its variables before first using it.
type desk struct {
	*testenv.Rig
	t    testing.TB
	path string

	spawns   counter
	launcher *opencode.Launcher
	service  *discovery.Service
}

func newDesk(t testing.TB, cliPath string) *desk {
	return &desk{Rig: testenv.NewRig(t, cliPath), t: t, path: cliPath}
}

func newFakeDesk(t testing.TB, config fakecli.Config) (*desk, fakecli.Fake) {
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(config))
	return newDesk(t, fake.Path), fake
}

func eachFake(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{fakecli.V1, fakecli.V2} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

// counter counts the launches of `opencode acp`.
type counter struct{ atomic.Int32 }

func (c *counter) Spawn(command proctree.Command) (proctree.Process, error) {
	c.Add(1)
	return proctree.Local{}.Spawn(command)
}

func (d *desk) cli() *opencode.Launcher {
	if d.launcher == nil {
		d.launcher = generations.NewLauncher(d.Env, proctree.Local{}, func() string { return d.path }, slog.New(slog.NewTextHandler(d.t.Output(), nil)))
		d.launcher.Spawner = &d.spawns
		d.t.Cleanup(d.settle)
	}
	return d.launcher
}

func (d *desk) picker() *discovery.Service {
	if d.service == nil {
		d.service = probe.New(d.cli())
	}
	return d.service
}

// settle waits for the probes to be gone, as when Ora quits. Only the saved lists stay.
func (d *desk) settle() {
	if d.service != nil {
		d.service.Close(context.Background())
		d.service = nil
	}
}

func (d *desk) discover() (discovery.Result, error) {
	return d.picker().Discover(testenv.Context(d.t), discovery.Request{Dir: d.Workspace})
}

func (d *desk) ids() []string {
	d.t.Helper()
	result, err := d.discover()
	testenv.Check(d.t, err)
	return probe.IDs(result.Models)
}

func (d *desk) wantIDs(want ...string) {
	d.t.Helper()
	if got := d.ids(); !slices.Equal(got, want) {
		d.t.Errorf("the models are %q, want %q", got, want)
	}
}

// forget is settle, and removes the saved lists.
func (d *desk) forget() {
	d.settle()
	testenv.Check(d.t, os.RemoveAll(filepath.Join(d.cli().StateDir, "lists")))
}
