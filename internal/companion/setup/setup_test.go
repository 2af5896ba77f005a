package setup_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakecli.Main})
}

func fake(t *testing.T, config fakecli.Config) string {
	f := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, f.Configure(config))
	return f.Path
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	testenv.Check(t, err)
	return string(content)
}

func want(t *testing.T, out testenv.Output, status int, parts ...string) {
	t.Helper()
	if out.Status != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(out.Stdout+out.Stderr, part) }) {
		t.Errorf("want status %d and %q, got %+v", status, parts, out)
	}
}

func TestChoosingAModelInTheTerminalAndTheChat(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		before := "\ufeff// Mine, café.\r\n" + strings.ReplaceAll(strings.Replace(read(t, rig.ConfigFile()), `"mock/m1",`, `"mock/m1", // cheap`, 1), "\n", "\r\n")
		rig.Write(rig.ConfigFile(), before)
		want(t, rig.Run("", "setup", "--model", "Mock/M2", "--gate", "on"), 0, "model, ok: mock/m2 by default", "in place of `mock/m1`", "gate is on", "OpenCode is ready")
		if got := read(t, rig.ConfigFile()); got != strings.Replace(before, "mock/m1", "mock/m2", 1) {
			t.Errorf("the config is %q", got)
		}

		turn := rig.Start().Chat().Say("/opencode:setup --model “mock/m1” --gate OFF")
		for _, part := range []string{"OpenCode is ready", "gate is off", "This chat keeps"} {
			if !strings.Contains(turn.Text, part) {
				t.Errorf("%q is missing from %q", part, turn.Text)
			}
		}
		if len(turn.Cards) != 1 || turn.Cards[0].Status != "completed" || read(t, rig.ConfigFile()) != before || len(rig.Model.Requests()) > 0 {
			t.Errorf("the cards are %+v, and the config is %q", turn.Cards, read(t, rig.ConfigFile()))
		}
	})
}

// Each round saves a model, has OpenCode confirm it, and removes the file that
// got it, so that the next in rank decides.
func TestTheModelGoesIntoTheFileThatDecides(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		dir := filepath.Join(rig.Workspace, "sub")
		explicit := filepath.Join(rig.Root, "explicit.json")
		rig.Setenv("OPENCODE_CONFIG", explicit)
		files := []string{explicit, rig.ConfigFile() + "c"}
		for _, name := range []string{"opencode.json", "sub/opencode.jsonc", ".opencode/opencode.json", "sub/.opencode/opencode.json"} {
			files = append(files, filepath.Join(rig.Workspace, name))
		}
		for _, file := range files {
			rig.Write(file, `{"$schema": "https://opencode.ai/config.json", "model": "mock/m1"}`)
			if filepath.Base(filepath.Dir(file)) == ".opencode" {
				testenv.Check(t, rig.SkipInstall(filepath.Dir(file)))
			}
		}
		launcher := generations.NewLauncher(rig.Env, proctree.Local{}, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
		for range files {
			saved, err := launcher.SetDefaultModel(testenv.Context(t), dir, "mock/m2")
			testenv.Check(t, err)
			models, _, err := probe.Ask(testenv.Context(t), launcher, dir)
			if got := probe.Default(models); got != "mock/m2" || !slices.Contains(files, saved.File) {
				t.Fatalf("with the model in %s, OpenCode starts with %q (%v)", saved.File, got, err)
			}
			testenv.Check(t, os.Remove(saved.File))
		}
	})
}

func TestSetupStopsAtTheFirstGap(t *testing.T) {
	lastCheck := func(rig *testenv.Rig, args ...string) string {
		t.Helper()
		out := rig.Run("", append([]string{"setup", "--json"}, args...)...)
		var report setup.Report
		testenv.Check(t, json.Unmarshal([]byte(out.Stdout), &report))
		last := report.Checks[len(report.Checks)-1]
		if out.Status != 1 || report.Ready || last.Status != "failed" || last.Mend == "" {
			t.Errorf("there is no gap in %+v", out)
		}
		return string(last.Name)
	}
	missing := testenv.NewRig(t, filepath.Join(t.TempDir(), "absent"))
	broken := testenv.NewRig(t, fake(t, fakecli.Config{}))
	broken.Write("opencode.json", "{")
	dying := testenv.NewRig(t, fake(t, fakecli.Config{Faults: []fakecli.Fault{{At: fakecli.AtStart, Do: []fakecli.Step{fakecli.Exit(1)}}}}))
	for name, rig := range map[string]*testenv.Rig{
		"binary": missing, "config": broken, "server": dying,
		"credentials": testenv.NewRig(t, fake(t, fakecli.Config{Shape: fakecli.NoModels})),
		"model":       testenv.NewRig(t, fake(t, fakecli.Config{Models: []string{"other/one"}})),
	} {
		if got := lastCheck(rig); got != name {
			t.Errorf("it stopped at %s, want %s", got, name)
		}
	}

	want(t, missing.Run("", "setup", "--gate", "on", "--model", "mock/m2"), 1, "To mend: ", "model was not saved", "gate is on")
	want(t, missing.Run("", "setup"), 1, "gate is on")
	want(t, missing.Run("", "setup", "--gate=off"), 1, "gate is off")
	want(t, missing.Run("", "setup", "--gate", "maybe"), 2, "use on or off")
	want(t, missing.Run("", "setup", "--model", "--gate"), 2, "name a model")
	out := missing.Run("", "setup", "sk-hunter2")
	if want(t, out, 2, "--model provider/model", "never a key"); strings.Contains(out.Stderr, "hunter2") {
		t.Errorf("a key was repeated: %s", out.Stderr)
	}
}

func TestAModelThatWouldNotTakeEffect(t *testing.T) {
	rig := testenv.NewRig(t, fake(t, fakecli.Config{}))
	before := read(t, rig.ConfigFile())
	want(t, rig.Run("", "setup", "--model", "mock/m3"), 1, "choose from mock/m1, mock/m2", "not saved")
	rig.Setenv("OPENCODE_CONFIG_CONTENT", `{"model":"mock/m1"}`)
	want(t, rig.Run("", "setup", "--model", "mock/m2"), 1, "OPENCODE_CONFIG_CONTENT sets the model", "not saved")
	rig.Setenv("OPENCODE_CONFIG_CONTENT", "")
	testenv.Check(t, os.Chmod(rig.ConfigFile(), 0o400))
	want(t, rig.Run("", "setup", "--model", "mock/m2"), 1, "read-only", "not saved")
	testenv.Check(t, os.Chmod(rig.ConfigFile(), 0o600))
	if read(t, rig.ConfigFile()) != before {
		t.Error("the config has changed")
	}
	// The fake pays no heed to its config.
	want(t, rig.Run("", "setup", "--model", "mock/m2"), 1, "still starts with mock/m1", "is saved in")

	chat := rig.Start().Chat()
	if turn := chat.Say("/opencode:setup --gate maybe"); !strings.Contains(turn.Text, "Usage: ") {
		t.Errorf("a bad flag is answered %q", turn.Text)
	}
}

func TestAConfigIsCreatedOrKeepsItsLinkAndMode(t *testing.T) {
	rig := testenv.NewRig(t, fake(t, fakecli.Config{}))
	testenv.Check(t, os.RemoveAll(filepath.Dir(rig.ConfigFile())))
	rig.Write("opencode.json", `{"theme": "dark"}`)
	want(t, rig.Run("", "setup", "--model", "mock/m1"), 0)
	if got := read(t, rig.ConfigFile()); got != "{\n  \"model\": \"mock/m1\"\n}\n" {
		t.Errorf("the new config is %q", got)
	}
	if runtime.GOOS == "windows" {
		return
	}

	dotfile := filepath.Join(rig.Root, "dotfiles", "oc")
	rig.Write(dotfile, `{"model": "gone/old"}`)
	testenv.Check(t, os.Chmod(dotfile, 0o664))
	testenv.Check(t, os.Symlink(dotfile, rig.ConfigFile()+"c"))
	want(t, rig.Run("", "setup", "--model", "mock/m1"), 0, "opencode.jsonc", "in place of `gone/old`")
	if info, _ := os.Stat(dotfile); read(t, dotfile) != `{"model": "mock/m1"}` || info.Mode() != 0o664 {
		t.Errorf("the linked file is %q, with mode %v", read(t, dotfile), info.Mode())
	}
}
