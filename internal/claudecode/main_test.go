package claudecode_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

const (
	session     = "410401f5-1cc2-49d1-86ab-46ba35257fb4"
	buggyDouble = "buggy"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakecli.Main, buggyDouble: buggyHook})
}

// buggyHook is a hook that panics where nothing could recover.
func buggyHook() int {
	launcher := generations.NewLauncher(environ.Current(), proctree.Local{}, func() string { return "" }, slog.New(slog.DiscardHandler))
	launcher.Spawner = buggySpawner{}
	claudecode.Hook(context.Background(), launcher, os.Stdin, os.Stdout)
	return 0
}

type buggySpawner struct{}

func (buggySpawner) Spawn(proctree.Command) (proctree.Process, error) {
	go func() { panic("a bug") }()
	select {}
}

// claude plays Claude Code's part.
type claude struct {
	*testenv.Rig
	t *testing.T
}

func newClaude(t *testing.T, cli string) claude {
	c := claude{testenv.NewRig(t, cli), t}
	c.Setenv(claudecode.SessionVariable, session)
	return c
}

// event returns a captured event, with fields replaced.
func (c claude) event(name string, fields map[string]any) string {
	content, err := os.ReadFile("testdata/" + name + ".json")
	testenv.Check(c.t, err)
	var event map[string]any
	testenv.Check(c.t, json.Unmarshal(content, &event))
	event["cwd"] = c.Workspace
	maps.Copy(event, fields)
	content, err = json.Marshal(event)
	testenv.Check(c.t, err)
	return string(content)
}

// hook runs the hook, which must always end well, and returns its answer.
func (c claude) hook(event string) (answer map[string]string) {
	c.t.Helper()
	out := c.Run(event, "claude-code", "hook")
	if out.Status != 0 || out.Stdout != "" && json.Unmarshal([]byte(out.Stdout), &answer) != nil {
		c.t.Fatalf("the hook gave %+v", out)
	}
	return answer
}

// slash types a command, and runs its line as Claude would.
func (c claude) slash(command, arguments string) testenv.Output {
	c.t.Helper()
	if answer := c.hook(c.event("expansion", map[string]any{"command_name": "opencode:" + command, "command_args": arguments})); answer != nil {
		c.t.Fatalf("/opencode:%s was answered %q", command, answer)
	}
	return c.Run("", "claude-code", "run", command)
}

func (c claude) turnGate(on bool) { testenv.Check(c.t, setup.GateIn(state.Dir(c.Env)).Turn(on)) }

func want(t *testing.T, out testenv.Output, status int, parts ...string) {
	t.Helper()
	if out.Status != status {
		t.Errorf("the status is not %d: %+v", status, out)
	}
	wantText(t, out.Stdout+out.Stderr, parts...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}
