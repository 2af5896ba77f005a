package claudecode_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/companion"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	testenv.Check(t, err)
	return string(content)
}

var update = flag.Bool("update", false, "rewrite the plugin's commands from their definitions")

// commandFile returns the Markdown that has Claude run a command.
func commandFile(spec command.Spec) string {
	line := `"${CLAUDE_PLUGIN_ROOT}/bin/ora-opencode" claude-code run ` + spec.Name
	allowed := "  - Bash(" + line + ")\n"
	var question string
	if strings.Contains(spec.Usage, "--resume") {
		allowed += "  - Bash(" + line + " --resume)\n  - Bash(" + line + " --fresh)\n"
		question = `If it prints "Nothing was started. Ask the user", put its question to them with AskUserQuestion. Then run the same line
again with ` + "` --resume` at its end if they want to continue the thread, or with ` --fresh` if not.\n\n"
	}
	return fmt.Sprintf(`---
description: %q
argument-hint: %q
disable-model-invocation: true
allowed-tools:
%s---

Run exactly this line with the Bash tool, once, with a timeout of 600000. Add none of the user's arguments: it has
them already.

%s

%sShow its output to the user word for word, also if it fails. %s
`, spec.Summary, spec.Usage, allowed, "```sh\n"+line+"\n```", question, spec.ForClaude)
}

func TestThePluginHasEveryCommandAndNoArgumentsInAShellLine(t *testing.T) {
	specs := slices.DeleteFunc(append(companion.Specs(), claudecode.TransferCommand()), func(spec command.Spec) bool {
		return spec.ForClaude == ""
	})
	for _, spec := range specs {
		path := "plugin/commands/" + spec.Name + ".md"
		if *update {
			testenv.Check(t, os.WriteFile(path, []byte(commandFile(spec)), 0o644))
		}
		text := strings.ReplaceAll(read(t, path), "\r\n", "\n")
		if text != commandFile(spec) {
			t.Errorf("%s is not as its definition has it: run this test with -update", path)
		}
		if strings.Contains(strings.ReplaceAll(text, "${CLAUDE_PLUGIN_ROOT}", ""), "$") {
			t.Errorf("%s has something substituted in it", path)
		}
	}

	var file struct {
		Hooks map[string][]struct{ Hooks []struct{ Args []string } }
	}
	testenv.Check(t, json.Unmarshal([]byte(read(t, "plugin/hooks/hooks.json")), &file))
	for _, event := range []string{"Stop", "UserPromptExpansion"} {
		if args := file.Hooks[event][0].Hooks[0].Args; !slices.Equal(args, []string{"claude-code", "hook"}) {
			t.Errorf("%s runs %q", event, args)
		}
	}
	if files, _ := os.ReadDir("plugin/commands"); len(files) != len(specs) {
		t.Errorf("the commands are %v, want %d", files, len(specs))
	}
}

func TestCommandsGetWhatWasTyped(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		c := newClaude(t, cli.Path)
		task := "it's \"$(echo a)\" `b` --background\n  --x=é " + mockmodel.Script(mockmodel.Text("Mended."))
		want(t, c.slash("rescue", "--model mock/m2 "+task), 0, "Mended.")
		if asked := c.Model.Requests()[0]; asked.Model != "m2" || !strings.Contains(asked.Prompt(), task) {
			t.Errorf("%s was asked %q", asked.Model, asked.Prompt())
		}

		want(t, c.slash("rescue", "go on"), 0, "Nothing was started. Ask the user: ", "Continue its thread?")
		want(t, c.Run("", "claude-code", "run", "rescue", "--resume"), 0)
		if asked := c.Model.Requests(); len(asked) != 2 || asked[1].Session != asked[0].Session || asked[1].Prompt() != "go on" {
			t.Errorf("the thread did not go on: %d requests", len(asked))
		}
		id := regexp.MustCompile(`job_\w+`).FindString(c.slash("status", "").Stdout)
		want(t, c.slash("result", id), 0, "ok")
		want(t, c.slash("cancel", id), 0, "already over")
		want(t, c.slash("review", ""), 0, "Nothing to review")
		want(t, c.slash("adversarial-review", "isn't it slow"), 0, "Nothing to review")
	})
}

func TestOnlyWhatWasJustTypedRuns(t *testing.T) {
	c := newClaude(t, filepath.Join(t.TempDir(), "absent"))
	run := func(command string) testenv.Output { return c.Run("", "claude-code", "run", command) }
	want(t, run("status"), 1, "has not typed /opencode:status")
	want(t, c.slash("status", ""), 0, "no jobs in this conversation")
	want(t, run("cancel"), 1, "has not typed")
	c.wantAllowed(c.stop())
	want(t, run("status"), 1, "has not typed")

	want(t, c.slash("review", "--bogus"), 1, "unknown flag: --bogus")
	want(t, c.slash("setup", "—Gate “On”"), 1, "binary, failed", "gate is on")
	c.Setenv(claudecode.SessionVariable, "another")
	want(t, run("setup"), 1, "has not typed")

	c.Write(filepath.Join(state.Dir(c.Env), "claude-code", "typed.json"), "{")
	if answer := c.hook(c.event("expansion", nil)); answer["decision"] != "block" || !strings.Contains(answer["reason"], "typed.json is damaged") {
		t.Errorf("a command that cannot be kept was answered %q", answer)
	}
}

func TestStoredFormatsOpen(t *testing.T) {
	c := newClaude(t, "")
	dir := state.Dir(c.Env)
	for _, name := range []string{"gate", "typed"} {
		c.Write(filepath.Join(dir, "claude-code", name+".json"), read(t, "testdata/"+name+"-1.json"))
	}
	if on, err := setup.GateIn(dir).On(); !on || err != nil {
		t.Errorf("the gate is %v, %v", on, err)
	}
	if typed, err := claudecode.TypedIn(dir, session, "rescue"); typed.Arguments != "--fresh fix it" || err != nil {
		t.Errorf("got %+v, %v", typed, err)
	}

	c.hook(c.event("expansion", map[string]any{"session_id": "another"}))
	if _, err := claudecode.TypedIn(dir, session, "rescue"); err == nil {
		t.Error("an old command was kept")
	}
}
