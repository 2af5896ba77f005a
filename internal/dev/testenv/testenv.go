// Package testenv is what the project's tests stand on: the test binary as a
// child program, the real OpenCode and Deno, and a [Rig] that joins a sandbox,
// the mock model and the simulated Ora.
//
//	func TestMain(m *testing.M) {
//		testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main})
//	}
//
//	func TestGreeting(t *testing.T) {
//		t.Parallel()
//		testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
//			chat := testenv.NewRig(t, cli.Path).Start().Chat()
//			if turn := chat.Play(mockmodel.Text("hello")); turn.Text != "hello" {
//				t.Errorf("the answer is %q", turn.Text)
//			}
//		})
//	}
package testenv

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
)

// The usual names of doubles.
const (
	Adapter = "ora-opencode"
	FakeCLI = "opencode"
)

// Programs holds main functions by program name. Each returns an exit status.
type Programs map[string]func() int

var (
	doubles  Programs
	startDir string
)

// Main is the body of TestMain. If the test binary runs under the name of one
// of the programs, it is that program. So children run under the race
// detector, and where there is no Go toolchain.
func Main(m *testing.M, programs Programs) {
	self, _ := os.Executable()
	for _, path := range []string{os.Args[0], self} {
		if main := programs[strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".exe")]; main != nil {
			os.Exit(main())
		}
	}
	doubles = programs
	startDir, _ = os.Getwd()
	status := m.Run()
	reportSkips()
	os.Exit(status)
}

// JSON that does not fit its type fails the test. It ends the process, since
// the relay recovers from a panic, and so holds in the programs of [Main] too.
func init() {
	schema.OnMismatch = func(err error) { log.Fatalf("%v\n%s", err, debug.Stack()) }
}

// Double returns the path of one of [Main]'s programs, alone in a new folder.
func Double(t testing.TB, name string) string {
	t.Helper()
	return DoubleIn(t, t.TempDir(), name)
}

// DoubleIn puts one of [Main]'s programs in a folder. The file may be a hard
// link to the test binary: replace it, and never change it or its mode.
func DoubleIn(t testing.TB, dir, name string) string {
	t.Helper()
	if doubles[name] == nil {
		t.Fatalf("TestMain must pass a program named %q to testenv.Main", name)
	}
	self, err := os.Executable()
	Check(t, err)
	path, err := sandbox.PlaceProgram(self, dir, name)
	Check(t, err)
	return path
}

// Checkout returns the root of the repository.
func Checkout(t testing.TB) string {
	t.Helper()
	root, found := sandbox.Checkout(startDir)
	if !found {
		t.Fatal("the test runs outside the repository")
	}
	return root
}

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// waitLimit only turns a hang into a failure. No passing test waits for it.
const waitLimit = 3 * time.Minute

// Context returns a context for one wait, which ends if that wait hangs.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	return ctx
}

// Eventually polls for a condition outside this process, such as a file.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
