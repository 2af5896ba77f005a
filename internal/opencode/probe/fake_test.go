package probe_test

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

func launches(t *testing.T, fake fakecli.Fake) []fakecli.Launch {
	t.Helper()
	all, err := fake.ACPLaunches()
	testenv.Check(t, err)
	return all
}

func wantNothingLeft(t *testing.T, fake fakecli.Fake) {
	t.Helper()
	if sessions := fake.Sessions(); len(sessions) > 0 {
		t.Errorf("sessions are left: %q", sessions)
	}
	for _, launch := range launches(t, fake) {
		if slices.ContainsFunc(append(launch.Children, launch.PID), fakecli.Alive) {
			t.Errorf("process %d or one of %v is left", launch.PID, launch.Children)
		}
	}
}

func at(moment string, steps ...fakecli.Step) []fakecli.Fault {
	return []fakecli.Fault{{At: moment, Do: steps}}
}

func awaitGate(t *testing.T, fake fakecli.Fake) {
	testenv.Eventually(t, "the probe is at its gate", func() bool {
		all := launches(t, fake)
		return len(all) > 0 && len(all[0].Gates) > 0
	})
}

func TestOneProbeReadsTheListAndLeavesNothing(t *testing.T) {
	eachFake(t, func(t *testing.T, version string) {
		ids := []string{"z/first", "a/with/slashes"}
		d, fake := newFakeDesk(t, fakecli.Config{
			Version: version, Models: ids, CurrentModel: ids[1],
			Faults: at("session/new", fakecli.Stdout("a plugin's banner\n"), fakecli.SpawnSetsidChild()),
		})
		result, err := d.picker().Discover(testenv.Context(t), discovery.Request{Dir: d.Workspace, Commands: true})
		testenv.Check(t, err)
		if !slices.Equal(probe.IDs(result.Models), ids) || result.Models[0].Default || !result.Models[1].Default || len(result.Commands) != 2 {
			t.Errorf("got %+v", result)
		}
		d.wantIDs(ids...)
		d.settle()
		wantNothingLeft(t, fake)
		if all := launches(t, fake); len(all) != 1 || all[0].Dir != d.Workspace {
			t.Errorf("%d launches, the first in %s", len(all), all[0].Dir)
		}
	})
}

func TestNoModelsIsAnEmptyListThatIsNotKept(t *testing.T) {
	eachFake(t, func(t *testing.T, version string) {
		d, fake := newFakeDesk(t, fakecli.Config{Version: version, Shape: fakecli.NoModels})
		d.wantIDs()
		testenv.Check(t, fake.Configure(fakecli.Config{Version: version}))
		d.wantIDs("mock/m1", "mock/m2")
	})
}

func TestAFailureIsToldInTheCLIsWordsAndNotKept(t *testing.T) {
	const words = "the disk is on fire"
	eachFake(t, func(t *testing.T, version string) {
		for name, faults := range map[string][]fakecli.Fault{
			"dies at start":     at(fakecli.AtStart, fakecli.Stderr("\x1b[91m"+words+"\n"), fakecli.Exit(1)),
			"exits 0 at start":  at(fakecli.AtStart, fakecli.Stderr(words), fakecli.Exit(0)),
			"refuses to greet":  at("initialize", fakecli.Fail(-32603, words)),
			"dies in a session": at("session/new", fakecli.SpawnChild(), fakecli.Stderr(words), fakecli.Exit(1)),
			"refuses a session": at("session/new", fakecli.Fail(-32603, words)),
			"demands a login":   at("session/new", fakecli.Fail(-32000, words)),
		} {
			d, fake := newFakeDesk(t, fakecli.Config{Version: version, Faults: faults})
			if _, err := d.discover(); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v", name, err)
			}
			testenv.Check(t, fake.Configure(fakecli.Config{Version: version}))
			d.wantIDs("mock/m1", "mock/m2")
			d.settle()
			wantNothingLeft(t, fake)
		}
	})
}

func TestAMissingCLIKeepsItsErrorType(t *testing.T) {
	_, err := newDesk(t, filepath.Join(t.TempDir(), "absent")).discover()
	if _, ok := errors.AsType[*locate.NotFoundError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestAHungProbeIsReaped(t *testing.T) {
	for _, moment := range []string{fakecli.AtStart, "initialize", "session/new"} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			d, fake := newFakeDesk(t, fakecli.Config{Version: fakecli.V2, Faults: at(moment, fakecli.IgnoreStop(), fakecli.SpawnChild(), fakecli.Hang())})
			_, err := d.cli().Find(testenv.Context(t))
			testenv.Check(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			if _, err := d.picker().Discover(ctx, discovery.Request{Dir: d.Workspace}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			d.settle()
			wantNothingLeft(t, fake)
		})
	}
}

func TestASessionThatOpensAfterTheCallerLeftIsDeleted(t *testing.T) {
	d, fake := newFakeDesk(t, fakecli.Config{Version: fakecli.V2, Faults: at("session/new", fakecli.Gate("slow"))})
	service, failed := d.picker(), make(chan error)
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		_, err := service.Discover(ctx, discovery.Request{Dir: d.Workspace})
		failed <- err
	}()
	awaitGate(t, fake)
	leave()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	testenv.Check(t, fake.Release("slow"))
	d.settle()
	if methods := launches(t, fake)[0].Methods(); !slices.Contains(methods, "session/delete") {
		t.Errorf("the probe sent %q", methods)
	}
	wantNothingLeft(t, fake)
}

func TestAHungCleanupDelaysNoAnswer(t *testing.T) {
	d, fake := newFakeDesk(t, fakecli.Config{Version: fakecli.V2, Faults: at("session/delete", fakecli.IgnoreStop(), fakecli.Gate("never"))})
	d.wantIDs("mock/m1", "mock/m2")
	awaitGate(t, fake)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	d.picker().Close(ctx)
	testenv.Eventually(t, "the probe is gone", func() bool { return !fakecli.Alive(launches(t, fake)[0].PID) })
}

func TestALaterListWins(t *testing.T) {
	revising := func(first, later string) fakecli.Config {
		options := func(model string) string {
			return `"configOptions":[{"category":"model","options":[{"value":"` + model + `"}]}]`
		}
		return fakecli.Config{Version: fakecli.V2, Faults: at("session/new", fakecli.Stdout(
			`{"jsonrpc":"2.0","id":`+fakecli.RequestID+`,"result":{"sessionId":"s",`+options(first)+"}}\n",
			`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"config_option_update",`+options(later)+"}}}\n",
		), fakecli.NoAnswer())}
	}
	d, _ := newFakeDesk(t, revising("lmstudio/placeholder", "lmstudio/real"))
	d.wantIDs("lmstudio/real")

	d, _ = newFakeDesk(t, revising("mock/m1", "mock/later"))
	testenv.Eventually(t, "the later list is cached", func() bool { return slices.Equal(d.ids(), []string{"mock/later"}) })
	if n := d.spawns.Load(); n != 1 {
		t.Errorf("that took %d probes", n)
	}
}

func TestMCPServersAreOffHoweverTheConfigIsSaved(t *testing.T) {
	d, fake := newFakeDesk(t, fakecli.Config{})
	d.Configure(`{"mcp":{"global":{"type":"local","command":["x"]}}}`)
	d.Write("opencode.jsonc", "\ufeff// notes\r\n{\"mcp\": {\"café\": {\"type\": \"remote\", \"timeout\": {env:WAIT},},},}\r\n// end")
	d.Write(".opencode/opencode.json", `{"mcp":{"servers":{"nested":{"type":"local"}},"timeout":{"startup":1}}}`)
	d.Setenv("OPENCODE_CONFIG_CONTENT", `{"model":"{env:MODEL}","mcp":{"servers":{"inline":{"type":"local"}}}}`)
	d.ids()

	var got, want any
	testenv.Check(t, errors.Join(
		json.Unmarshal([]byte(environ.Env(launches(t, fake)[0].Env).Get("OPENCODE_CONFIG_CONTENT")), &got),
		json.Unmarshal([]byte(`{"model":"{env:MODEL}","mcp":{"servers":{},"global":{"enabled":false},
			"café":{"enabled":false},"nested":{"enabled":false},"inline":{"enabled":false}}}`), &want)))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the probe's config is %s", rawjson.Encode(got))
	}
}
