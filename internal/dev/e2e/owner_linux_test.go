package e2e_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestAForegroundJobEndsWithOra(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		ora.Chat().Begin("/opencode:rescue " + mockmodel.Script(mockmodel.Text("So far "), mockmodel.Hold("rescue")))
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "rescue", 1))
		testenv.Eventually(t, "the job has its first words", func() bool { return strings.Contains(rig.Run("", "result").Stdout, "So far") })
		ora.KillGroup()
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "rescue", 0))
		testenv.Check(t, ora.AwaitNoProcesses(testenv.Context(t)))
		result := rig.Run("", "result")
		wantAll(t, "the result", result.Stdout+result.Stderr, "So far", "was cancelled: the program that waited for it has ended")
	})
}

// killServer kills V2's server, which is how it always ends on Windows, and then Ora.
func killServer(t *testing.T, ora *testenv.Ora) {
	t.Helper()
	servers := running(t, ora, "serve --stdio")
	if len(servers) != 1 {
		t.Fatalf("the servers are %v", servers)
	}
	testenv.Check(t, syscall.Kill(servers[0].Pid, syscall.SIGKILL))
	ora.KillGroup()
	testenv.Check(t, ora.AwaitNoProcesses(testenv.Context(t)))
}

func TestTheUsersServiceResumesNoTurnOfOurs(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.CreateDatabase()
		rig.LeavePermissionsToOra()
		rig.Configure(askForShell)
		rig.Host.Permit = func(context.Context, sim.Permission) string { return "reject_once" }
		ora := rig.Start()
		refused, killed, background := ora.Chat(), ora.Chat(), ora.Chat()
		refused.Play(mockmodel.Shell("echo no"))
		killed.Begin(mockmodel.Script(mockmodel.Subagent("general", "Now", mockmodel.Hold("ours"))))
		background.Begin(mockmodel.Script(mockmodel.BackgroundSubagent("general", "Later", mockmodel.Hold("ours"))))
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "ours", 2))
		killServer(t, ora)

		// This OpenCode loads none of our scripts. So its turn is resumed, as one of
		// the user's own would be, and shows when the service has done its resuming.
		bare := filepath.Join(rig.Root, "opencode")
		script := "#!/bin/sh\nunset BUN_INSPECT_PRELOAD OPENCODE_CONFIG_CONTENT\nexec '" + cli.Path + "' \"$@\"\n"
		testenv.Check(t, os.WriteFile(bare, []byte(script), 0o700))
		rig.Setenv("ORA_OPENCODE_BIN", bare)
		ora = rig.Start()
		control := ora.Chat()
		control.Begin(mockmodel.Script(mockmodel.Hold("control")))
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "control", 1))
		killServer(t, ora)

		before := len(rig.Model.Requests())
		rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
			if r.Replies() == 0 {
				return []mockmodel.Step{mockmodel.Read("anything")}
			}
			return []mockmodel.Step{mockmodel.Hold(r.Session)}
		})
		service, err := proctree.Local{}.Spawn(proctree.Command{
			Path: cli.Path, Args: []string{"serve", "--service", "--port", "0"}, Dir: rig.Workspace, Env: rig.Env,
		})
		testenv.Check(t, err)
		defer service.Stop(0)
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), control.ID, 1))
		names := map[string]string{refused.ID: "the refused turn", killed.ID: "the killed turn"}
		for _, request := range rig.Model.Requests()[before:] {
			if request.Session != control.ID {
				t.Errorf("the service resumed %s", cmp.Or(names[request.Session], "background work"))
			}
		}
	})
}
