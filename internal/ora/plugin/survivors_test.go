package plugin_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestNoProcessSurvivesAnyEnding(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *testenv.Ora){
		"agent stop":         func(t *testing.T, ora *testenv.Ora) { testenv.Check(t, ora.Stop(testenv.Context(t))) },
		"shutdown":           func(t *testing.T, ora *testenv.Ora) { testenv.Check(t, ora.Shutdown()) },
		"end of input":       func(t *testing.T, ora *testenv.Ora) { testenv.Check(t, ora.CloseStdin()) },
		"the group killed":   func(_ *testing.T, ora *testenv.Ora) { ora.KillGroup() },
		"the adapter killed": func(_ *testing.T, ora *testenv.Ora) { ora.KillLeader() },
		"Deno killed":        func(_ *testing.T, ora *testenv.Ora) { ora.KillLeader() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The live CLI and a probe both ignore their stop, and have stubborn children.
			r := newRig(t, faulty("session/new", 0, fakecli.IgnoreStop(), fakecli.SpawnChild(), fakecli.SpawnSetsidChild(), fakecli.Gate("stuck")))
			if name == "Deno killed" {
				r.UseDeno()
			}
			ora := r.Start()
			go ora.NewSession(t.Context(), r.Workspace) //nolint:errcheck // it never succeeds
			go ora.ListModels(t.Context(), r.Workspace) //nolint:errcheck // nor does this
			testenv.Eventually(t, "both are stuck", func() bool {
				launches := r.launches()
				return len(launches) == 2 && len(launches[0].Gates) > 0 && len(launches[1].Gates) > 0
			})

			end(t, ora)
			for _, launch := range r.launches() {
				for _, pid := range append(launch.Children, launch.PID) {
					r.awaitGone(pid)
				}
			}
			if !ora.Running() {
				testenv.Check(t, ora.AwaitNoProcesses(testenv.Context(t)))
			}
		})
	}
}

func TestTheLauncherExplainsAnAdapterThatCannotRun(t *testing.T) {
	t.Parallel()
	replace := func(content string, mode os.FileMode) func(string) error {
		return func(adapter string) error { return os.WriteFile(adapter, []byte(content), mode) }
	}
	for name, damage := range map[string]func(adapter string) error{
		"missing":        func(string) error { return nil },
		"not executable": replace("#!/bin/sh\n", 0o644),
		"empty":          replace("", 0o755),
		"damaged":        replace("\x7fELF\x00\x01damaged", 0o755),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fakecli.Config{})
			adapter := filepath.Join(r.UseDeno(), "assets", "bin", sandbox.Executable(testenv.Adapter))
			testenv.Check(t, os.Remove(adapter))
			testenv.Check(t, damage(adapter))
			ora := r.Launch()
			wantError(t, ora.StartAgent(testenv.Context(t)), -32002, "cannot start", "Reinstall")
			testenv.Check(t, ora.Stop(testenv.Context(t)))
		})
	}
}
