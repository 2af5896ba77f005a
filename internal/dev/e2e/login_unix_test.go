//go:build unix

package e2e_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/product"
)

// mockCatalogue has the mock model behind a provider that needs a login.
const mockCatalogue = `{"mock": {
	"id": "mock", "name": "Mock", "env": ["MOCK_API_KEY"], "npm": "@ai-sdk/openai-compatible", "api": %q,
	"models": {"m1": {
		"id": "m1", "name": "Mock One", "release_date": "2026-01-01", "limit": {"context": 100000, "output": 4096},
		"attachment": false, "reasoning": false, "temperature": true, "tool_call": true
	}}
}}`

// newUser has the package installed in Ora, no login, and no other OpenCode.
func newUser(t *testing.T, cli testenv.RealCLI) (rig *testenv.Rig, adapter string) {
	rig = testenv.NewRigIn(t, filepath.Join(t.TempDir(), "张 三"), "")
	rig.Write(rig.ConfigFile(), `{"$schema": "https://opencode.ai/config.json", "enabled_providers": ["mock"]}`)
	rig.Write(rig.Env.Get("OPENCODE_MODELS_PATH"), fmt.Sprintf(mockCatalogue, rig.Model.URL))
	rig.Setenv("PATH", "/usr/bin:/bin")
	rig.Setenv("SHELL", "/bin/sh")
	adapter = install(t, rig, cli, "1.0.0")
	return rig, adapter
}

func install(t *testing.T, rig *testenv.Rig, cli testenv.RealCLI, version string) (adapter string) {
	root := filepath.Join(rig.Env.Home(), ".ora", "plugins", "installed", "local", "ora-space.opencode", version)
	testenv.Check(t, sim.StagePackage(root, testenv.Checkout(t), testenv.Double(t, testenv.Adapter)))
	testenv.Check(t, os.Symlink(cli.Path, filepath.Join(root, "assets", "bin", "opencode")))
	rig.Host.Plugin = sim.ThroughDeno(testenv.Deno(t), root)
	return filepath.Join(root, "assets", "bin", testenv.Adapter)
}

// logIn pastes a command into a terminal, and answers OpenCode's questions.
func logIn(t *testing.T, rig *testenv.Rig, command, key string) {
	terminal := testenv.NewTerminal(t, rig, "sh", "-c", command)
	terminal.Await("Select")
	terminal.Keys("Mock")
	terminal.Await("● Mock")
	terminal.Keys("Enter")
	terminal.Await("API key")
	terminal.Keys(key, "Enter")
	terminal.Await("exit 0")
}

func TestFromTheFirstMessageToTheFirstAnswer(t *testing.T) {
	t.Parallel()
	for locale, words := range map[string]struct{ missing, nobody, loggedIn, doctor string }{
		"en_US.UTF-8": {"OpenCode has no model to use", "No provider is logged in", "Logged in: `mock`.", "credentials, ok"},
		"zh_CN.UTF-8": {"OpenCode 没有可用的模型", "尚未登录任何提供商", "已登录：`mock`。", "凭据，正常"},
	} {
		t.Run(locale, func(t *testing.T) {
			t.Parallel()
			testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
				rig, adapter := newUser(t, cli)
				rig.Env = rig.Env.Without("ORA_OPENCODE_LANGUAGE").With("LANG", locale)
				chat := rig.Start().Chat()

				if cli.Major == 2 { // 1.x has opened the chat.
					wantAll(t, "/cost", chat.Say("/cost").Text, words.missing)
				}
				turn, err := chat.Prompt(testenv.Context(t), "hello")
				command := "'" + adapter + "' login"
				if wantAll(t, "the first turn", turn.Text, words.missing, "```\n"+command+"\n```"); err == nil {
					t.Error("the turn did not fail")
				}
				wantAll(t, "/login", chat.Say("/login").Text, words.nobody, command)

				rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
					if r.Key != "sesame" {
						return []mockmodel.Step{mockmodel.Fail(401)}
					}
					return nil
				})
				logIn(t, rig, command, "mistyped")
				turn, _ = chat.Prompt(testenv.Context(t), "hello")
				wantAll(t, "the turn with a wrong key", turn.Text, "mock error 401", command)

				logIn(t, rig, command, "sesame")
				if turn := chat.Say("hello"); turn.Text != "ok" || lastRequest(t, rig).Key != "sesame" {
					t.Errorf("after the login the answer is %q, for the key %q", turn.Text, lastRequest(t, rig).Key)
				}
				wantAll(t, "/login", chat.Say("/login").Text, words.loggedIn)
				wantAll(t, "/agent", chat.Say("/agent").Text, "`plan`")
				wantAll(t, "the doctor", chat.Say("／opencode：doctor").Text, words.doctor)
			})
		})
	}
}

func TestChatsAndLoginsOutliveTheMoveTo2(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, cli testenv.RealCLI) {
		rig, adapter := newUser(t, cli)
		logIn(t, rig, "'"+adapter+"' login", "sesame")
		before := rig.Start()
		chat := before.Chat()
		chat.Say("remember the walrus")
		testenv.Check(t, before.Shutdown())

		install(t, rig, testenv.CLI(t, 2), "1.1.0")
		wantAnswer(t, rig.Start().Load(chat).Say("and now?"), "ok")
		if request := lastRequest(t, rig); request.Key != "sesame" || request.Session != chat.ID || !request.Contains("walrus") {
			t.Errorf("2.x asked with the key %q, in %s: %q", request.Key, request.Session, request.Messages[1:])
		}
	})
}

func TestTheTerminalsCommandOutlivesAnUpdate(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig, adapter := newUser(t, cli)
		rig.Setenv("MOCK_API_KEY", "sesame")
		shell := func(line string) string {
			command := exec.CommandContext(testenv.Context(t), "sh", "-c", line, adapter)
			command.Dir, command.Env = rig.Workspace, rig.Env
			output, _ := command.CombinedOutput() // What it says shows how it went.
			return string(output)
		}
		copied, profile := filepath.Join(rig.Env.Home(), ".local", "bin", "ora-opencode"), filepath.Join(rig.Env.Home(), ".profile")
		rig.Write(profile, "# mine\n")
		rig.Write(copied, "somebody else's")
		wantAll(t, "setup", shell(`"$0" setup --path`), "is there already")
		testenv.Check(t, os.Remove(copied))
		wantAll(t, "setup", shell(`"$0" setup --path && "$0" setup --path`), copied, profile, "setup --path=off")

		wantAll(t, "setup in another shell", shell(`SHELL=/bin/zsh "$0" setup --path`), ".zshrc")
		wantAll(t, "a login to the user's own 1.x, which carries over", shell(`ORA_OPENCODE_BIN= PATH="`+filepath.Dir(testenv.CLI(t, 1).Path)+`" ~/.local/bin/ora-opencode login -- --help`), "needs no restart")

		testenv.Check(t, os.RemoveAll(filepath.Join(rig.Env.Home(), ".ora")))
		install(t, rig, testenv.RealCLI{Path: "/bin/false"}, "1.9.0")
		install(t, rig, cli, "1.10.0")
		wantAll(t, "a run", shell(`. ~/.profile; ora-opencode run hello`), "ok")

		// As if the copy were of the release before.
		record := filepath.Join(state.Dir(rig.Env), "command", "installed.json")
		rig.Write(copied, "old")
		rig.Write(record, fmt.Sprintf(`{"format":1,"data":{"file":%q,"sha256":"%x","version":"0.9.0","edited":[%q]}}`, copied, sha256.Sum256([]byte("old")), profile))
		rig.Launch()
		testenv.Eventually(t, "the plugin has renewed the copy", func() bool {
			content, _ := os.ReadFile(record)
			return bytes.Contains(content, []byte(product.Version))
		})

		shell(`. ~/.profile; ora-opencode setup --path=off`)
		if content, _ := os.ReadFile(profile); string(content) != "# mine\n" || exists(copied) {
			t.Errorf("after undoing it, the profile is %q, and the copy is there: %t", content, exists(copied))
		}
	})
}
