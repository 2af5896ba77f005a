package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// fickle are plugins that offer a model while a file exists, of which no fingerprint knows.
var fickle = map[int]string{
	1: `import fs from "node:fs"; export const Add = async () => ({ config: async (c) => { if (fs.existsSync(%q)) c.provider.mock.models.fickle = {} } })`,
	2: `import fs from "node:fs"; export default { id: "add", async setup(ctx) { if (fs.existsSync(%q)) await ctx.provider.transform((p) => p.models.update("mock", "fickle", () => {})) } }`,
}

func TestThePickerWarmsAChatAndAGoneModelIsToldOf(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		flag := filepath.Join(rig.Root, "offered")
		rig.Write(flag, "")
		rig.Write(filepath.Join(filepath.Dir(rig.ConfigFile()), "plugins", "add.js"), fmt.Sprintf(fickle[cli.Major], flag))
		wantAll(t, "the models", rig.Run("", "models").Stdout, "mock/fickle")
		testenv.Check(t, os.Remove(flag))

		rig.Setenv("ORA_OPENCODE_IDLE_MINUTES", "0.02")
		ora := rig.Start()
		offered := func() bool {
			models, err := ora.ListModels(testenv.Context(t), rig.Workspace)
			testenv.Check(t, err)
			return slices.ContainsFunc(models, func(m sim.Model) bool { return m.ID == "mock/fickle" })
		}
		asleep := func() bool { return len(running(t, ora, cli.Path+" acp")) == 0 }
		testenv.Eventually(t, "OpenCode sleeps", asleep)
		if !offered() {
			t.Fatal("the saved list was not served")
		}
		ora.Until("the picker has woken it", func() bool { return starts(ora) == 2 })
		testenv.Eventually(t, "the spare sleeps too", asleep)
		wantAll(t, "a run that continues", rig.Run("", "run", "--continue", "go on").Stderr, "no session to continue")

		chat := ora.Chat()
		chat.Set("model", "mock/fickle")
		_, err := chat.Prompt(testenv.Context(t), "hello")
		if wantAll(t, "the first turn", fmt.Sprint(err), "mock/fickle", "no longer on offer"); len(rig.Model.Requests()) > 0 {
			t.Error("another model was asked")
		}
		testenv.Eventually(t, "the list is mended", func() bool { return !offered() })
		wantAnswer(t, chat.Say("hello"), "ok")
	})
}

func TestAWarmV1HasNoServicesLeftToStartForItsFirstPrompt(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, cli testenv.RealCLI) {
		rig, ctx := testenv.NewRig(t, cli.Path), testenv.Context(t)
		p, err := launcher(t, rig, cli).Start(ctx, opencode.Options{Dir: rig.Root, Watched: true})
		testenv.Check(t, err)
		defer stop(p)
		testenv.Check(t, p.Warm(ctx, rig.Workspace))

		var session schema.SessionRef
		testenv.Check(t, p.Call(ctx, acp.MethodSessionNew, schema.InDir(rig.Workspace, ""), &session))
		testenv.Check(t, p.Call(ctx, acp.MethodPrompt, schema.Prompt{SessionID: session.SessionID, Blocks: []schema.Block{schema.Text("hello")}}, nil))
		testenv.Eventually(t, "the turn is in the log", func() bool { return strings.Contains(rig.CLILog(), "exiting loop") })
		const boot = "booting location services"
		if warming, chatting, _ := strings.Cut(rig.CLILog(), session.SessionID); !strings.Contains(warming, boot) || strings.Contains(chatting, boot) {
			t.Errorf("the services were not started by the warming alone:\n%s", rig.CLILog())
		}
	})
}
