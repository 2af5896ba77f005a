package readonly_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/chat/run/readonly"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

func TestInstructionsAreSentUnlessOneIsWithheld(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Setenv("TMPDIR", filepath.Join(rig.Root, "tmp #1 é")) // The plugin for 1.x goes there.
		testenv.Check(t, os.Mkdir(rig.Env.Get("TMPDIR"), 0o700))
		ask := func() error {
			launcher := generations.NewLauncher(rig.Env, proctree.Local{}, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
			_, err := lookAround(t, launcher, readonly.Config{Dir: rig.Workspace})
			return err
		}
		sent := func(text string) (found bool) {
			for _, request := range rig.Model.Requests() {
				found = found || request.Contains(text)
			}
			return found
		}

		rig.Write("AGENTS.md", "the team's rules\n")
		testenv.Check(t, ask())
		if !sent("the team's rules") {
			t.Error("the model did not get AGENTS.md")
		}

		rig.Write(".gitignore", "AGENTS.md\n")
		rig.Write("AGENTS.md", "CANARY\n")
		rig.Write(".env", "CANARY\n")
		rig.Write("opencode.json", `{"instructions": [".env"]}`)
		testenv.Check(t, ask())

		rig.Setenv("OPENCODE_PURE", "1")
		if err := ask(); err != nil && !strings.Contains(err.Error(), "OPENCODE_PURE is set: unset it") {
			t.Errorf("without plugins: %v", err)
		}
		if sent("CANARY") {
			t.Error("the model got a withheld file as instructions")
		}
	})
}
