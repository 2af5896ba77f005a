package probe_test

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

// restart is a new process, whose environment may differ.
func (d *desk) restart() {
	d.settle()
	d.launcher = nil
}

// saved waits until the store has the workspace's own list.
func (d *desk) saved() {
	d.t.Helper()
	testenv.Eventually(d.t, "the list is saved", func() bool {
		inputs, _ := probe.Source{Launcher: d.cli()}.Inputs(testenv.Context(d.t), d.Workspace)
		list, ok := probe.NewStore(d.cli()).Load(d.Workspace, inputs)
		return ok && !list.Probed.IsZero()
	})
}

// fresh returns the list of a probe that knows nothing.
func (d *desk) fresh() []string {
	d.t.Helper()
	service := discovery.New(probe.Source{Launcher: d.cli()})
	defer service.Close(context.Background())
	result, err := service.Discover(testenv.Context(d.t), discovery.Request{Dir: d.Workspace})
	testenv.Check(d.t, err)
	return probe.IDs(result.Models)
}

// world is what decides a list, with few values for each so that states come back.
type world struct {
	global, variable, login, plugin int
	projects                        [3]int
}

// wander makes random changes, and checks the list after each. Prepare is told of the state first.
func wander(t *testing.T, d *desk, major int, seed uint64, steps int, prepare func(w world, worktree int)) {
	random := rand.New(rand.NewPCG(seed, 0))
	model := func(name string) string { return `{"provider":{"mock":{"models":{"` + name + `":{}}}}}` }
	d.Write(d.Env.Get("OPENCODE_MODELS_PATH"), oneProvider)
	d.Configure(`{"enabled_providers":["mock","anthropic"]}`)
	var worktrees [3]string
	for i := range worktrees {
		var err error
		worktrees[i], err = d.NewWorkspace(fmt.Sprint("tree", i))
		testenv.Check(t, err)
	}
	d.Setenv("OPENCODE_CONFIG", filepath.Join(d.Root, "extra.json"))

	var w world
	var kinds []int
	at := 0
	for step := range steps {
		if step%6 == 0 {
			kinds = random.Perm(6)
		}
		value := min(random.IntN(3), 1)
		switch kinds[step%len(kinds)] {
		case 0:
			w.global = value
			d.Write(filepath.Join(d.Root, "extra.json"), strings.Repeat(model("global"), value))
		case 1:
			w.projects[at] = value
			d.Write(filepath.Join(worktrees[at], "opencode.json"), cmp.Or(strings.Repeat(model("project"), value), "{}"))
		case 2:
			w.variable = value
			d.Setenv("OPENCODE_CONFIG_CONTENT", strings.Repeat(model("variable"), value))
			d.restart()
		case 3:
			w.login = value
			if major == 1 {
				d.Write(filepath.Join(d.Env.DataHome(), "opencode", "auth.json"), "{"+strings.Repeat(`"anthropic":{"type":"api","key":"k"}`, value)+"}")
			} else {
				d.Setenv("ANTHROPIC_API_KEY", strings.Repeat("k", value))
				d.restart()
			}
		case 4:
			w.plugin = value
			file := filepath.Join(filepath.Dir(d.ConfigFile()), "plugins", "add.js")
			if d.Write(file, plugins[major]); value == 0 {
				testenv.Check(t, os.Remove(file))
			}
		case 5:
			at = random.IntN(len(worktrees))
		}
		if random.IntN(2) == 0 {
			d.restart()
		}
		d.Workspace = worktrees[at]
		prepare(w, at)
		if served, fresh := d.ids(), d.fresh(); !slices.Equal(served, fresh) {
			t.Fatalf("seed %d, step %d, %+v in worktree %d: served %q, and a probe finds %q", seed, step, w, at, served, fresh)
		}
		d.saved()
	}
}

func TestEachListServedEqualsAFreshProbes(t *testing.T) {
	t.Parallel()
	d, fake := newFakeDesk(t, fakecli.Config{})
	const steps = 60
	wander(t, d, 1, 1, steps, func(w world, at int) {
		testenv.Check(t, fake.Configure(fakecli.Config{Models: []string{fmt.Sprintf("mock/%d%d%d%d%d", w.global, w.variable, w.login, w.plugin, w.projects[at])}}))
	})
	if probes := d.spawns.Load() - steps; probes > steps*3/4 {
		t.Errorf("%d of %d lists took a probe", probes, steps)
	}
}

func TestRealListsServedEqualFreshProbes(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		wander(t, newDesk(t, cli.Path), cli.Major, 3, 7, func(world, int) {})
	})
}

func TestASavedListSparesTheWaitAndHoldsNoSecret(t *testing.T) {
	eachFake(t, func(t *testing.T, version string) {
		const canary = "sk-canary"
		d, fake := newFakeDesk(t, fakecli.Config{Version: version})
		d.Configure(`{"provider":{"mock":{"options":{"apiKey":"` + canary + `"}}}}`)
		d.Write(filepath.Join(d.Env.DataHome(), "opencode", "auth.json"), `{"a":{"type":"api","key":"`+canary+`"}}`)
		d.Setenv("ANTHROPIC_API_KEY", canary)
		first := d.ids()
		d.saved()

		// From now on a probe would never answer.
		testenv.Check(t, fake.Configure(fakecli.Config{Version: version, Faults: []fakecli.Fault{{At: "session/new", Do: []fakecli.Step{fakecli.Gate("go")}}}, Models: []string{"mock/by-folder"}}))
		d.restart()
		d.wantIDs(first...)
		var err error
		d.Workspace, err = d.NewWorkspace("another")
		testenv.Check(t, err)
		d.wantIDs(first...)
		testenv.Check(t, fake.Release("go"))
		testenv.Eventually(t, "the shared list has been checked", func() bool { return slices.Equal(d.ids(), []string{"mock/by-folder"}) })
		d.saved()
		d.restart()

		inputs, err := probe.Source{Launcher: d.cli()}.Inputs(t.Context(), d.Workspace)
		testenv.Check(t, err)
		testenv.Check(t, filepath.WalkDir(d.cli().StateDir, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			if text := path + string(content); strings.Contains(text, canary) || strings.Contains(text, inputs.Models) {
				t.Errorf("%s holds the key, or a plain hash of it", path)
			}
			if filepath.Base(filepath.Dir(path)) == "lists" {
				return os.WriteFile(path, content[:len(content)/2], 0o600)
			}
			return err
		}))
		d.wantIDs("mock/by-folder") // A damaged list costs a probe.
	})
}
