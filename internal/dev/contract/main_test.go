// Package contract_test holds today's programs to what release 1.0.0 promised:
// its Go API, command lines, settings, JSON output, stored files, and the messages
// between its processes. Additions pass; a removal or a change fails.
//
// The tests reach the programs only as a user or an older process would, so they
// survive any rearrangement of the code. When one fails, mend the program: what is
// in testdata came from the release and is never edited. To extend the lists in
// testdata/promised at a later release, run the tests with -promise.
package contract_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakeOpenCode, "npm": fakeNPM})
}

const findings = `{"summary": "Not yet.", "findings": [
	{"severity": "high", "title": "Loses data", "body": "Keep it.", "file": "a.txt", "line": 1, "confidence": "high"}]}`

// fakeOpenCode is the fake CLI, plus what a transfer and a review need of it.
func fakeOpenCode() int {
	if slices.Contains(os.Args, "import") {
		// An import succeeds by printing the session's id, which is in the file.
		session, err := os.ReadFile(os.Args[len(os.Args)-1])
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s\n", session)
		return 0
	}
	// A review defines an agent with a random name, and expects it to be on offer.
	if reviewer := regexp.MustCompile(`read-only-\w+`).FindString(os.Getenv("OPENCODE_CONFIG_CONTENT")); reviewer != "" {
		config := answering(fakecli.Say(findings))
		config.Modes = []string{reviewer}
		if err := (fakecli.Fake{Path: os.Args[0]}).Configure(config); err != nil {
			panic(err)
		}
	}
	return fakecli.Main()
}

// answering returns a config with which the fake meets every prompt with steps.
func answering(steps ...fakecli.Step) fakecli.Config {
	return fakecli.Config{
		Modes:  []string{"explore"},
		Faults: []fakecli.Fault{{At: "session/prompt", Do: append(steps, fakecli.End("end_turn"))}},
	}
}

// A user has a home, a workspace and the fake CLI.
type user struct {
	*testenv.Rig
	t    *testing.T
	fake fakecli.Fake
}

// newUser also makes the test parallel.
func newUser(t *testing.T) *user {
	t.Parallel()
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	u := &user{testenv.NewRig(t, fake.Path), t, fake}
	u.configure(fakecli.Config{Modes: []string{"explore"}})
	return u
}

func (u *user) configure(config fakecli.Config) {
	u.t.Helper()
	testenv.Check(u.t, u.fake.Configure(config))
}

// state returns a path in the adapter's state folder.
func (u *user) state(path ...string) string {
	return filepath.Join(u.Env.Get("XDG_STATE_HOME"), "ora-opencode", filepath.Join(path...))
}

// run runs the adapter, checks its exit status, and returns its stdout.
func (u *user) run(status int, args ...string) string {
	u.t.Helper()
	out := u.Run("", args...)
	if out.Status != status {
		u.t.Fatalf("%.100q ended with status %d, want %d:\n%s%s", args, out.Status, status, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// build compiles one of the programs in cmd, and returns its path.
func build(t *testing.T, name string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), sandbox.Executable(name))
	dependOn(t, "cmd/"+name, "bundle")
	goTool(t, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./cmd/"+name)
	return program
}

// dependOn makes go test run again when source that the test does not import
// changes. Its cache knows only of the files that the test itself opens.
func dependOn(t *testing.T, folders ...string) {
	t.Helper()
	for _, folder := range folders {
		_, err := os.ReadDir(filepath.Join(testenv.Checkout(t), folder))
		testenv.Check(t, err)
	}
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("go is not on PATH")
	}
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = testenv.Checkout(t)
	return output(t, command, 0)
}

// output runs a command, checks its exit status, and returns its stdout.
func output(t *testing.T, command *exec.Cmd, status int) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if command.ProcessState.ExitCode() != status {
		t.Fatalf("%s ended with %v, want status %d:\n%s%s", command, err, status, stdout, &stderr)
	}
	return string(stdout)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	testenv.Check(t, err)
	return string(content)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// awaitWorkers returns when no worker is left to write in the test's folders.
func (u *user) awaitWorkers() {
	locks, err := filepath.Glob(u.state("jobs", "*", "worker.lock"))
	testenv.Check(u.t, err)
	for _, lock := range locks {
		held := flock.New(lock)
		testenv.Check(u.t, errors.Join(held.Lock(), held.Close()))
	}
}
