package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const (
	badSyntax = `{"provider":{"x":{"options":{"apiKey":` + "\n\"" + secret + `" "b":1}}}}`
	badTypes  = `{"model":3,"provider":{"x":"` + secret + `"}}`
)

func wantNoSecret(t *testing.T, ora *testenv.Ora) {
	t.Helper()
	if ora.Logged(secret) {
		t.Error("the log holds a secret")
	}
	for _, m := range ora.Received() {
		if strings.Contains(string(m), secret) {
			t.Errorf("a message holds a secret: %s", m)
		}
	}
}

func TestV1RefusesABrokenConfigInItsOwnWordsUntilItIsMended(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		global := filepath.Join(filepath.Dir(rig.ConfigFile()), "opencode.jsonc")
		rig.Write(global, badSyntax)
		ora := rig.Start()
		refused := func(dir string, words ...string) {
			t.Helper()
			err := ora.WhyNoChat(dir, mcpServer(t))
			if wantAll(t, "the error", fmt.Sprint(err), words...); sim.Code(err) != -32603 {
				t.Errorf("the code is %d", sim.Code(err))
			}
		}
		refused(rig.Workspace, global, "CommaExpected at line 2")

		// More faults than an error has room for.
		var many []string
		for i := range 40 {
			many = append(many, fmt.Sprintf(`"p%d":%q`, i, secret))
		}
		rig.Write(global, `{"provider":{`+strings.Join(many, ",")+`}}`)
		refused(rig.Workspace, "Configuration is invalid at "+global, "Expected ProviderConfig")
		testenv.Check(t, os.Remove(global))

		local, agent := filepath.Join(rig.Workspace, "opencode.json"), filepath.Join(rig.Workspace, ".opencode", "agents", "odd.md")
		rig.Write(local, badSyntax)
		refused(rig.Workspace, local, "CommaExpected at line 2")
		rig.Write(local, badTypes)
		refused(rig.Workspace, local, "Expected string", "provider.x")
		rig.Write(local, "{}")
		testenv.Check(t, rig.SkipInstall(".opencode"))
		rig.Write(agent, "---\ntemperature: warm\n---\nBe odd.")
		refused(rig.Workspace, agent, "temperature")
		rig.Write(agent, "---\ntemperature: 1\n---\nBe odd.")
		wantAnswer(t, ora.Chat().Say("hello"), "ok")
		wantNoSecret(t, ora)
	})
}

func TestV2SaysWhatItSkippedOfAConfig(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		global, local := filepath.Join(filepath.Dir(rig.ConfigFile()), "opencode.jsonc"), filepath.Join(rig.Workspace, "opencode.json")
		rig.Write(global, badSyntax)
		rig.Write(local, badTypes)
		ora := rig.Start()
		chat := ora.Chat()
		refused, _ := chat.Prompt(testenv.Context(t), "hello")
		wantAll(t, "the refusal", refused.Text, global+": it is not valid JSON at line 2", local+": a model that is empty, or not written as provider/model, was skipped at model")

		// A value that decides nothing about where a prompt goes is only told of.
		rig.Write(global, "{}")
		rig.Write(local, `{"snapshot": "no"}`)
		turn := chat.Say("hello")
		if wantAnswer(t, turn, "ok"); len(turn.Cards) != 1 {
			t.Fatalf("the cards are %+v", turn.Cards)
		}
		wantAll(t, "the card", turn.Cards[0].Text, local+": skipped malformed recognized value at snapshot (line 1)")
		if again := chat.Say("hello"); len(again.Cards) > 0 {
			t.Errorf("it is said twice: %+v", again.Cards)
		}

		rig.Write(local, `{"model":"mock/m2"}`)
		if mended := ora.Chat().Say("hello"); len(mended.Cards) > 0 || lastRequest(t, rig).Model != "m2" {
			t.Errorf("once mended, the model is %s and the cards are %+v", lastRequest(t, rig).Model, mended.Cards)
		}
		wantNoSecret(t, ora)
	})
}

// The port is fixed because V1 obeys that, and here runs three processes at once.
func TestANewModelIsUsableWhileAnotherChatWorks(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(fmt.Sprintf(`{"server":{"hostname":"127.0.0.1","port":%d}}`, freePort(t)))
		ora := rig.Start()
		old := ora.Chat()
		working := old.Begin(mockmodel.Script(mockmodel.Hold("work"), mockmodel.Text("finished")))
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "work", 1))

		rig.Configure(`{"provider":{"mock":{"models":{"m3":{"name":"Mock Three"}}}}}`)
		models, err := ora.ListModels(testenv.Context(t), rig.Workspace)
		if testenv.Check(t, err); !slices.ContainsFunc(models, func(m sim.Model) bool { return m.ID == "mock/m3" }) {
			t.Errorf("the picker has %v", models)
		}
		fresh := ora.Chat()
		fresh.Set("model", "mock/m3")
		if wantAnswer(t, fresh.Say("hello"), "ok"); lastRequest(t, rig).Model != "m3" {
			t.Errorf("the new chat used %s", lastRequest(t, rig).Model)
		}

		rig.Model.Release("work")
		turn, err := working.Wait(testenv.Context(t))
		testenv.Check(t, err)
		wantAnswer(t, turn, "finished")
		if wantAnswer(t, old.Say("hello"), "ok"); !lastRequest(t, rig).Contains("finished") {
			t.Error("the old chat lost its last turn")
		}
	})
}

func testV2AgentIsGone(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const config = `{"agent":{"mine":{"mode":"primary"}}}`
	rig.Write("opencode.json", config)
	chat := ora.Chat()
	chat.Set("mode", "mine")
	chat.Say("hello")
	offered := func() bool { return slices.Contains(chat.Option("mode").Values, "mine") }

	rig.Write("opencode.json", `{}`)
	ora.Until("the agent is gone", func() bool { return !offered() })
	turn, err := chat.Prompt(testenv.Context(t), "again")
	wantAll(t, "the error", fmt.Sprint(err), `"mine" is no longer on offer`, "build, plan")
	wantAll(t, "the answer", turn.Text, "no longer on offer")

	rig.Write("opencode.json", config)
	ora.Until("the agent is back", offered)
	chat.Say("and now")
}
