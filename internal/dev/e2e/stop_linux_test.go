package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// entrench leaves a turn in a command that has a child in a session of its own,
// beside an MCP server. All of them ignore a polite stop.
func entrench(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	t.Helper()
	ora.Chat(mcpServer(t)).Begin(mockmodel.Script(mockmodel.Shell(`trap '' TERM HUP; (setsid sleep 601 &); sleep 602`)))
	testenv.Eventually(t, "all of them run", func() bool {
		commands := running(t, ora, "")
		has := func(command string) bool {
			return slices.ContainsFunc(commands, func(p sim.Process) bool { return strings.HasSuffix(strings.TrimSpace(p.Command), command) })
		}
		return has("sleep 601") && has("sleep 602") && has(mcpProgram)
	})
	if len(temporaryFiles(t, rig)) == 0 {
		t.Error("the CLI has no temporary files, so the test cannot see a leak")
	}
}

func temporaryFiles(t *testing.T, rig *testenv.Rig) (files []string) {
	testenv.Check(t, filepath.WalkDir(rig.Env.Get("TMPDIR"), func(path string, entry os.DirEntry, err error) error {
		// A library that is named by its digest is used again by every start, the user's own too.
		isShared := strings.HasPrefix(filepath.Base(path), ".bun-") && filepath.Dir(path) == rig.Env.Get("TMPDIR")
		if err == nil && !entry.IsDir() && !isShared {
			files = append(files, path)
		}
		return nil
	}))
	return files
}

func TestNothingOutlivesAStopOrAKillInMidCommand(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		entrench(t, rig, ora)
		began := time.Now()
		testenv.Check(t, ora.Stop(testenv.Context(t))) // It fails past Ora's limit, times the rig's time scale.
		t.Logf("the stop took %s", time.Since(began))
		if left := running(t, ora, ""); len(left) != 1 {
			t.Errorf("after the stop there run: %v", left)
		}
		if left := temporaryFiles(t, rig); len(left) > 0 {
			t.Errorf("the stop left %q", left)
		}

		testenv.Check(t, ora.Start(testenv.Context(t)))
		entrench(t, rig, ora)
		ora.KillGroup()
		testenv.Check(t, ora.AwaitNoProcesses(testenv.Context(t)))
		if left := temporaryFiles(t, rig); len(left) > 0 {
			t.Errorf("the kill left %q", left)
		}
	})
}
