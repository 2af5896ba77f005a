package subagents_test

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakecli.Main})
}

// A terminal is one `ora-opencode run`.
type terminal struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr strings.Builder
}

func newRun(t *testing.T, rig *testenv.Rig, args ...string) *terminal {
	r := &terminal{Cmd: exec.CommandContext(testenv.Context(t), testenv.Double(t, testenv.Adapter), append([]string{"run"}, args...)...), t: t}
	r.Dir, r.Env, r.Stdout, r.Stderr = rig.Workspace, slices.Clone(rig.Env), &r.stdout, &r.stderr
	return r
}

// wantStatus runs the command, or waits for it, and returns its stdout.
func (r *terminal) wantStatus(want int) string {
	r.t.Helper()
	if r.Process == nil {
		testenv.Check(r.t, r.Start())
	}
	if err := r.Wait(); r.ProcessState.ExitCode() != want {
		r.t.Fatalf("%v, want status %d\nstdout: %s\nstderr: %s", err, want, &r.stdout, &r.stderr)
	}
	return r.stdout.String()
}

// record is a line of JSON output.
type record struct {
	Type, Event, Agent, SessionID, ParentID, Tool, Detail, Status, Text, Outcome, Error, Message string

	N       int
	Allowed bool
}

func records(t *testing.T, output string) (all []record) {
	t.Helper()
	for line := range strings.Lines(output) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil || r.Type == "" {
			t.Fatalf("%q is no JSON object with a type: %v", line, err)
		}
		all = append(all, r)
	}
	return all
}

// linesOn returns a card's lines, with V1's names for tools, and the rest of its text.
func linesOn(card sim.Card) (lines []string, result string) {
	lines = strings.Split(asOnV1(card.Text), "\n")
	own := regexp.MustCompile(`^(\*{4} |[\w ]+ \d: )`)
	end := slices.IndexFunc(append(lines, ""), func(line string) bool { return !own.MatchString(line) })
	return lines[:end], strings.Join(lines[end:], "\n")
}

func asOnV1(text string) string {
	return strings.NewReplacer("-> shell", "-> bash", "-> subagent", "-> task").Replace(text)
}

// cardWith returns the first card that holds text.
func cardWith(turn sim.Turn, text string) sim.Card {
	for _, card := range turn.Cards {
		if strings.Contains(card.Text, text) {
			return card
		}
	}
	return sim.Card{}
}

func wantLines(t *testing.T, where string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s has\n%s\nwant\n%s", where, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is not in %q", want, got)
	}
}
