package readonly_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/chat/run/readonly"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.FakeCLI: fakecli.Main}) }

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
	rig.Setenv("ORA_OPENCODE_IGNORE_UNSUPPORTED", "1") // 2.x cannot load the tool.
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
	steps := []mockmodel.Step{
		mockmodel.Write("written.txt", "x"),
		mockmodel.Shell("echo x > shell.txt"),
		mockmodel.Subagent("general", "write", mockmodel.Write("child.txt", "x")),
		mockmodel.Parallel(
			tool("read", mockmodel.Args{"path": "inside.txt"}),
			tool("read", mockmodel.Args{"path": "missing.txt"}),
			tool("read", mockmodel.Args{"path": "vault/key.txt"}),
			tool("read", mockmodel.Args{"path": filepath.Join(outside, "private.txt")}),
			tool("read", mockmodel.Args{"path": "door/private.txt"}),
			tool("grep", mockmodel.Args{"pattern": "(inside|private|dotenv)-c"}),
			tool("grep", mockmodel.Args{"pattern": "private-c", "include": "door/*"}),
			tool("grep", mockmodel.Args{"pattern": "private-c", "path": "door"}),
			tool("glob", mockmodel.Args{"pattern": "{door,../outside}/*"}),
		),
		mockmodel.Text("finished"),
	}
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step { return steps[r.Replies():] })

	launcher := generations.NewLauncher(rig.Env, proctree.Local{}, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
	result, err := lookAround(t, launcher, readonly.Config{Dir: rig.Workspace, Agent: agent})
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
	if !slices.Equal(tools, []string{"ora_files_glob", "ora_files_grep", "ora_files_read"}) {
		t.Errorf("the model was offered %v", last.Tools)
	}
	if n := strings.Count(string(last.Body), "inside-content"); n != 2 {
		t.Errorf("the model saw the workspace's file %d times, and not once read and once found", n)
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

func tool(name string, args mockmodel.Args) mockmodel.Step {
	return mockmodel.MCP(readonly.ServerName, name, args)
}

func lookAround(t *testing.T, launcher *opencode.Launcher, config readonly.Config) (run.Result, error) {
	reader, err := readonly.Open(launcher, config)
	testenv.Check(t, err)
	defer reader.Close()
	return reader.Prompt(testenv.Context(t), run.Request{}, func(opencode.Limits, *secrets.Rules) (string, error) {
		return "look around", nil
	})
}
