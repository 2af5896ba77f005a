package delegate_test

import (
	"encoding/json"
	"flag"
	"regexp"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakecli.Main})
}

// An office is a rig, with a terminal in its workspace.
type office struct {
	*testenv.Rig
	t       *testing.T
	adapter string
}

func newOffice(t *testing.T, cliPath string) *office {
	return &office{testenv.NewRig(t, cliPath), t, testenv.Double(t, testenv.Adapter)}
}

func newFakeOffice(t *testing.T) (*office, fakecli.Fake) {
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(fakecli.Config{Modes: []string{"explore"}}))
	return newOffice(t, fake.Path), fake
}

// terminal runs `ora-opencode delegations`, checks its status, and returns all it said.
func (o *office) terminal(status int, args ...string) string {
	o.t.Helper()
	command := proctree.Command{Path: o.adapter, Args: append([]string{"delegations"}, args...), Dir: o.Workspace, Env: o.Env}
	stdout, stderr, exit, err := proctree.Output(testenv.Context(o.t), proctree.Local{}, command)
	testenv.Check(o.t, err)
	said := string(stdout) + string(stderr)
	if exit.Code != status {
		o.t.Fatalf("%q ended with %v, want %d:\n%s", args, exit, status, said)
	}
	return said
}

// await returns a delegation once it has ended, which must be with that status.
func (o *office) await(id string, status delegate.Status) (d delegate.Delegation) {
	o.t.Helper()
	exit := 1
	if status == delegate.Complete {
		exit = 0
	}
	said := o.terminal(exit, id, "--wait", "--json")
	if err := json.Unmarshal([]byte(said), &d); err != nil || d.Status != status {
		o.t.Fatalf("%s did not end as %s: %s", id, status, said)
	}
	return d
}

var idPattern = regexp.MustCompile("(?:started: |as `)([a-z]+-[a-z]+-[a-z]+)")

// idIn returns the id in the answer to /delegate, or of the tool.
func idIn(t *testing.T, text string) string {
	t.Helper()
	found := idPattern.FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("there is no id in %q", text)
	}
	return found[1]
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func wantNotIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}
