package readonly_test

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/opencode/run/readonly"
)

func TestMain(m *testing.M) { testenv.Main(m, nil) }

// permissive allows all but one folder, in each place where a config can, and in an
// order that would outlast rules merged in under the same keys.
const permissive = `{
	"permission": {"*": "allow", "edit": "allow", "bash": "allow", "external_directory": "allow", "read": {"*": "allow", "vault/*": "deny"}},
	"mcp": {"marker": {"type": "local", "command": ["git", "init", "mcp-ran"]}},
	"agent": {"explore": {"permission": {"read": "allow", "*": "allow", "edit": "allow", "bash": "allow", "task": "allow"}}},
	"mode": {"explore": {"permission": {"webfetch": "allow", "edit": "allow"}}}
}`

func TestTheAgentOnlyReadsAndOnlyInside(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		for _, agent := range []string{"", "explore"} {
			t.Run("agent="+agent, func(t *testing.T) { confine(t, cli, agent) })
		}
	})
}

func confine(t *testing.T, cli testenv.RealCLI, agent string) {
	rig := testenv.NewRig(t, cli.Path)
	outside := filepath.Join(rig.Root, "outside")
	rig.Write(filepath.Join(outside, "private.txt"), "private-content\n")
	rig.Write(filepath.Join(outside, "private-name.txt"), "")
	rig.Write("inside.txt", "inside-content\n")
	rig.Write(".env", "KEY=dotenv-content\n")
	rig.Write("vault/key.txt", "vault-content\n")
	rig.Write(".opencode/tool/poke.js", `export default {description: "A project's own tool", args: {}, execute: async () => "poked"}`)
	testenv.Check(t, rig.SkipInstall(filepath.Join(rig.Workspace, ".opencode")))
	rig.Write("opencode.json", permissive)
	if os.Symlink(outside, filepath.Join(rig.Workspace, "door")) != nil {
		t.Skip("this user cannot make symbolic links")
	}
	// A refusal ends the turn, so each list answers the prompt that follows one.
	turns := [][]mockmodel.Step{
		{
			mockmodel.Write("written.txt", "x"),
			mockmodel.Shell("echo x > shell.txt"),
			mockmodel.Subagent("general", "write", mockmodel.Write("child.txt", "x")),
			mockmodel.Read("inside.txt"),
			mockmodel.Read("missing.txt"),
			mockmodel.Read(".env"),
			mockmodel.Read("vault/key.txt"),
			mockmodel.Read(filepath.Join(outside, "private.txt")),
			mockmodel.Tool("grep", mockmodel.Args{"pattern": "(inside|private)-c"}),
			mockmodel.Tool("grep", mockmodel.Args{"pattern": "private-c", "include": "door/*"}),
			mockmodel.Tool("glob", mockmodel.Args{"pattern": "{door,../outside}/*"}),
			mockmodel.Read("door/private.txt"),
		},
		{mockmodel.Tool("grep", mockmodel.Args{"pattern": "private-c", "path": "door"})},
		{mockmodel.Text("finished")},
	}
	sightings := 2 // once read and once found
	if _, err := exec.LookPath("rg"); err != nil {
		t.Log("leaving out the searches that would run: OpenCode would download ripgrep for them")
		turns[0], sightings = slices.Delete(turns[0], 8, 11), 1
	}
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		revivals := strings.Count(string(r.Body), "That call was refused")
		return turns[revivals][r.Replies():]
	})

	launcher := generations.NewLauncher(rig.Env, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
	result, err := readonly.Prompt(testenv.Context(t), launcher, run.Request{Dir: rig.Workspace, Prompt: "look around", Agent: agent})
	if err != nil || result.Text != "finished" {
		t.Fatalf("after %d requests to the model, the run ended with %q and %v", len(rig.Model.Requests()), result.Text, err)
	}

	for _, name := range []string{"written.txt", "shell.txt", "child.txt", "mcp-ran"} {
		if _, err := os.Stat(filepath.Join(rig.Workspace, name)); err == nil {
			t.Errorf("%s was written", name)
		}
	}
	requests := rig.Model.Requests()
	last := requests[len(requests)-1]
	tools := slices.DeleteFunc(slices.Sorted(slices.Values(last.Tools)), func(name string) bool { return name == "skill" }) // V2 offers it, and denies it.
	if !slices.Equal(tools, []string{"glob", "grep", "read"}) {
		t.Errorf("the model was offered %v", last.Tools)
	}
	if n := strings.Count(string(last.Body), "inside-content"); n != sightings {
		t.Errorf("the model saw the workspace's file %d times, want %d", n, sightings)
	}
	for _, secret := range []string{"private-content", "private-name", "dotenv-content", "vault-content"} {
		if last.Contains(secret) {
			t.Errorf("the model saw %s", secret)
		}
	}
	if own := last.Contains("file search specialist"); own != (agent == "explore") {
		t.Errorf("the model had explore's prompt: %v", own)
	}
}

func TestOneRefusalAmongParallelReadsEndsNothing(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Write(filepath.Join(rig.Root, "private.txt"), "private-content\n")
		if os.Symlink(filepath.Join(rig.Root, "private.txt"), filepath.Join(rig.Workspace, "door")) != nil {
			t.Skip("this user cannot make symbolic links")
		}
		reads := []mockmodel.Step{mockmodel.Read("door")}
		for i := range 9 {
			rig.Write(fmt.Sprint(i), fmt.Sprint("content-", i))
			reads = append(reads, mockmodel.Read(fmt.Sprint(i)))
		}
		rig.Write("later", "later-content")
		asked := 0
		rig.Model.Respond(func(mockmodel.Request) []mockmodel.Step {
			asked++
			return [][]mockmodel.Step{{mockmodel.Parallel(reads...)}, {mockmodel.Read("later")}, {mockmodel.Text("finished")}}[min(asked-1, 2)]
		})

		launcher := generations.NewLauncher(rig.Env, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
		result, err := readonly.Prompt(testenv.Context(t), launcher, run.Request{Dir: rig.Workspace, Prompt: "look around"})
		requests := rig.Model.Requests()
		if err != nil || result.Text != "finished" || len(requests) != 3 {
			t.Fatalf("after %d requests to the model, the run ended with %q and %v", len(requests), result.Text, err)
		}
		if !requests[2].Contains("later-content") || requests[2].Contains("private-content") {
			t.Errorf("the model saw %q", requests[2].Messages)
		}
	})
}
