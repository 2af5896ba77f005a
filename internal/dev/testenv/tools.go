package testenv

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// A RealCLI is an OpenCode executable.
type RealCLI struct {
	Path  string
	Major int // 1 or 2
}

// Full leaves a slow test to the full tier. The quick tier is "go test -short".
func Full(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("runs in the full tier: scripts/test --full")
	}
}

// EachCLI runs the subtests V1 and V2 on the real OpenCode, in the full tier.
func EachCLI(t *testing.T, test func(t *testing.T, cli RealCLI)) {
	t.Helper()
	Full(t)
	EachCLIInBothTiers(t, test)
}

// EachCLIInBothTiers is [EachCLI] for the few tests that the quick tier runs too.
func EachCLIInBothTiers(t *testing.T, test func(t *testing.T, cli RealCLI)) {
	t.Helper()
	runOnCLI(t, 1, test)
	runOnCLI(t, 2, test)
}

// OnCLI is [EachCLI] for one major version.
func OnCLI(t *testing.T, major int, test func(t *testing.T, cli RealCLI)) {
	t.Helper()
	Full(t)
	runOnCLI(t, major, test)
}

func runOnCLI(t *testing.T, major int, test func(t *testing.T, cli RealCLI)) {
	t.Helper()
	t.Run(fmt.Sprint("V", major), func(t *testing.T) {
		cli := CLI(t, major)
		takeSlot(t)
		test(t, cli)
	})
}

// CLI returns the real OpenCode of a major version, or skips the test. It is
// for a second CLI inside [OnCLI].
func CLI(t testing.TB, major int) RealCLI {
	t.Helper()
	return RealCLI{tool(t, fmt.Sprintf("OpenCode %d.x", major), fmt.Sprint("ORA_OPENCODE_TEST_V", major)), major}
}

// Deno returns the path of the real Deno, or skips the test.
func Deno(t testing.TB) string {
	t.Helper()
	return tool(t, "Deno", "ORA_OPENCODE_TEST_DENO")
}

var skips = struct {
	sync.Mutex
	byTool map[string]int
}{byTool: map[string]int{}}

func tool(t testing.TB, name, variable string) string {
	t.Helper()
	if path := os.Getenv(variable); path != "" {
		return path
	}
	reason := fmt.Sprintf("needs %s: run scripts/test, which fetches it, or set %s to its path", name, variable)
	if os.Getenv("ORA_OPENCODE_TEST_REQUIRE") == "1" {
		t.Fatal(reason)
	}
	skips.Lock()
	defer skips.Unlock()
	skips.byTool[name]++
	t.Skip(reason)
	return ""
}

// reportSkips prefers the terminal itself, because "go test ./..." hides all
// that a passing package prints. With -v each skip has shown already.
func reportSkips() {
	skips.Lock()
	defer skips.Unlock()
	if len(skips.byTool) == 0 || testing.Verbose() {
		return
	}
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(skips.byTool)) {
		counts = append(counts, fmt.Sprintf("%d on %s", skips.byTool[name], name))
	}
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONOUT$"
	}
	var out io.Writer = os.Stderr
	if terminal, err := os.OpenFile(device, os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		out = terminal
	}
	fmt.Fprintf(out, "skip\t%s: %s (scripts/test --full runs them)\n", filepath.Base(startDir),
		strings.Join(counts, ", "))
}

// takeSlot waits until the machine has room for another test on the real
// OpenCode, which keeps a core busy for most of its time. There is one slot
// more than there are cores, to fill the time that such tests spend waiting.
// A slot is a locked file, because each package's tests are a process apart.
func takeSlot(t testing.TB) {
	t.Helper()
	cache, err := os.UserCacheDir()
	Check(t, err)
	dir := filepath.Join(cache, "ora-opencode", "test-slots")
	Check(t, os.MkdirAll(dir, 0o700))
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		for i := range runtime.GOMAXPROCS(0) + 1 {
			slot := flock.New(filepath.Join(dir, fmt.Sprint(i)))
			taken, err := slot.TryLock()
			Check(t, err)
			if taken {
				t.Cleanup(func() { Check(t, slot.Close()) })
				t.Logf("waited %.1fs for a free core", time.Since(began).Seconds())
				return
			}
		}
	}
}
