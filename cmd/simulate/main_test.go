package main

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{
		"simulate":      run,
		testenv.Adapter: cli.Main,
		testenv.FakeCLI: fakecli.Main,
		"chatterbox":    func() int { os.Stdout.WriteString("starting up\n"); _, _ = os.Stdin.Read(make([]byte, 1)); return 0 },
	})
}

// A user runs the simulator in a home of their own. Their checkout, adapter
// and temporary files are all on a path with spaces and accents.
type user struct {
	*testenv.Rig
	t                  *testing.T
	dir, temp, adapter string
	stdin              string
}

func newUser(t *testing.T, cliPath string) *user {
	t.Helper()
	u := &user{Rig: testenv.NewRig(t, cliPath), t: t}
	u.dir = filepath.Join(u.Root, "mon dépôt")
	for _, file := range []string{"assets/main.js", "orax.toml"} {
		content, err := os.ReadFile(filepath.Join(testenv.Checkout(t), file))
		testenv.Check(t, err)
		u.Write(filepath.Join(u.dir, file), string(content))
	}
	u.adapter = testenv.DoubleIn(t, filepath.Join(u.dir, "mes outils"), testenv.Adapter)
	u.temp = filepath.Join(u.dir, "éphémère ü")
	testenv.Check(t, os.Mkdir(u.temp, 0o700))
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		u.Setenv(name, u.temp)
	}
	return u
}

func (u *user) putOnPath(program string) {
	u.Setenv("PATH", filepath.Dir(program)+string(os.PathListSeparator)+u.Env.Get("PATH"))
}

// simulate checks the exit status, and that the output matches the patterns in order.
func (u *user) simulate(args []string, status int, patterns ...string) {
	u.t.Helper()
	cmd := exec.Command(testenv.Double(u.t, "simulate"), append([]string{"--patience=6"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = u.dir, u.Env, strings.NewReader(u.stdin)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("want exit status %d, got %v:\n%s", status, err, output)
	}
	if want := "(?s)" + strings.Join(patterns, ".*"); !regexp.MustCompile(want).Match(output) {
		u.t.Errorf("want %s, got:\n%s", want, output)
	}
	if bytes.ContainsRune(output, '\x1b') {
		u.t.Errorf("escape codes went to a pipe:\n%q", output)
	}
	if left, _ := filepath.Glob(filepath.Join(u.temp, "ora-simulate-*")); len(left) > 0 {
		u.t.Errorf("the run left %s", left)
	}
}

func TestTheTourPassesOnTheRealOpenCode(t *testing.T) {
	for _, launch := range []string{"directly", "through Deno"} {
		t.Run(launch, func(t *testing.T) {
			t.Parallel()
			testenv.EachCLI(t, func(t *testing.T, opencode testenv.RealCLI) {
				u := newUser(t, opencode.Path)
				args := []string{"--adapter", u.adapter}
				if launch == "through Deno" {
					u.putOnPath(testenv.Deno(t))
					args = append(args, "--deno")
				}
				u.simulate(args, 0, `✓ Register +\d`, "✓ Start the agent", "mock/m1, mock/m2", "the same models",
					"mock/m1 → mock/m2", "│ Hello from OpenCode", "The shell says hello", "1 command refused",
					"✓ Cancel a turn", "✓ Stop", `0 of \d processes left`, "Passed")
			})
		})
	}
}

func TestLiveUsesTheUsersOwnConfiguration(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, opencode testenv.RealCLI) {
		u := newUser(t, opencode.Path)
		u.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
			if strings.Contains(r.Prompt(), "Count") {
				return []mockmodel.Step{mockmodel.Text("1 2 3"), mockmodel.Hold("for ever")}
			}
			return []mockmodel.Step{mockmodel.Text("Hello from your own " + r.Model)}
		})
		u.simulate([]string{"--adapter", u.adapter, "--live", "--model", "Mock/M2", "--cwd", u.Workspace}, 0,
			"✓ Ask the model", "Hello from your own m2", "✓ Cancel a turn", "Passed")
	})
}

func TestPromptsAndChatWithTheAdapterBuiltFromSource(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("needs the go command")
	}
	u := newUser(t, testenv.Double(t, testenv.FakeCLI))
	u.dir = filepath.Join(testenv.Checkout(t), "cmd")
	u.Env = environ.Current().With(overrideVariable, u.Env.Get(overrideVariable)) // Go's caches are in the real home.
	u.stdin = "\ufeffthird é\r\n\r\n/\r\n/exit\r\nnever sent\r\n"
	u.simulate([]string{"--prompt", "first", "--prompt", "second \x1b[31m", "--chat", "--trace"}, 0,
		"✓ Build the adapter", `← \{[^\n]*ora/register`, `→ \{[^\n]*agent/start`,
		"> first\n", "    first", "✓ Prompt +[^\n]*end_turn", "> second", "> third é\n", "    /init", "✓ Stop", "Passed")
}

func TestAFailedStepSaysWhyAndExits1(t *testing.T) {
	t.Parallel()
	fake := testenv.Double(t, testenv.FakeCLI)
	for name, c := range map[string]struct {
		cli, adapter string
		args         []string
		want         string
	}{
		"a broken rule":                {adapter: "chatterbox", want: `✗ Register.*Ora would kill the plugin.*"star"`},
		"a missing CLI":                {cli: filepath.Join(t.TempDir(), "gone"), want: "✗ Find OpenCode.*gone"},
		"a quoted path":                {cli: ` "~/gone" `, want: `✗ Find OpenCode.*home.gone\n`},
		"an unknown model":             {args: []string{"--model", "acme/x"}, want: "✗ Switch model.*no model acme/x among mock/m1, mock/m2"},
		"a CLI that ignores the model": {want: "✗ Run a tool.*never reached the model"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, cmp.Or(c.cli, fake))
			adapter := testenv.Double(t, cmp.Or(c.adapter, testenv.Adapter))
			u.simulate(append([]string{"--adapter", adapter}, c.args...), 1, c.want, "Failed")
		})
	}
}

func TestABadInvocationExits2(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	for want, args := range map[string][]string{
		"unknown flag":        {"--nope"},
		"unexpected argument": {"hello"},
		"does not exist":      {"--cwd", "nowhere"},
		"name a folder":       {"--cwd", "orax.toml"},
		"name a file":         {"--package", "assets"},
		"leave out --adapter": {"--package", "orax.toml", "--adapter", u.adapter},
		"needs some text":     {"--prompt", " "},
		"must be above 0":     {"--patience", "0"},
	} {
		u.simulate(args, 2, want, "--help")
	}
}
