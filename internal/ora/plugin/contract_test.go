package plugin_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestOneRegistrationServesBothHostLines(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Launch()
	equal(t, "resources", ora.Registration().Resources[0], sim.Resource{Path: ".opencode/skills", Format: "ora/skill-directory.v1", Coordination: "quiesce_before_mutation"})

	// Discovery needs no agent/start.
	models, err := ora.ListModels(testenv.Context(t), r.Workspace)
	testenv.Check(t, err)
	found, err := ora.Discover(testenv.Context(t), r.Workspace, true)
	testenv.Check(t, err)
	if len(models) != 2 || !models[0].Default || !slices.Equal(models, found.Models) || found.Commands[5].Name != "init" {
		t.Errorf("list_models gave %v, and discover %v", models, found)
	}
}

func TestDiscoveryChecksItsFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Launch()
	for _, method := range []string{"agent/list_models", "agent/discover"} {
		for _, params := range []string{`null`, `{}`, `{"cwd":null}`, `{"cwd":" \t"}`, `{"cwd":7}`} {
			_, err := ora.Call(testenv.Context(t), method, json.RawMessage(params))
			wantError(t, err, -32602, "cwd")
		}
	}
	_, err := ora.ListModels(testenv.Context(t), filepath.Join(r.Root, "gone"))
	wantError(t, err, -32603, "gone", "does not exist")
	r.wantLaunches(0)
}

func TestAHungProbeHoldsUpNeitherChatNorStop(t *testing.T) {
	t.Parallel()
	r := newRig(t, faulty("session/new", 1, fakecli.SpawnSetsidChild(), fakecli.Gate("probe")))
	ora := r.Start()
	listed := make(chan error)
	go func() {
		_, err := ora.ListModels(testenv.Context(t), r.Workspace)
		listed <- err
	}()
	r.awaitGate("probe")
	equal(t, "answer", ora.Chat().Say("hello").Text, "hello")

	testenv.Check(t, ora.Stop(testenv.Context(t)))
	wantError(t, <-listed, -32603, "stopped")
	r.awaitGone(r.wantLaunches(2)[1].Children[0])
}

func TestStopIsRepeatableAndStartWorksAfterIt(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r := newRig(t, fakecli.Config{Version: version})
		ora := r.Start()
		running := begin(t, ora.Chat(), fakecli.Gate("never"))
		for range 2 {
			testenv.Check(t, ora.Stop(testenv.Context(t)))
		}
		first := r.wantLaunches(1)[0]
		equal(t, "alive", fakecli.Alive(first.PID), false)
		equal(t, "stop reason", finish(t, running).StopReason, "cancelled")
		if version == fakecli.V2 && sandbox.Executable("") == "" {
			equal(t, "clean stop", first.Stops[0], fakecli.StopSIGTERM)
		} else {
			equal(t, "clean stop", first.Stops[0], fakecli.StopEOF)
		}

		_, err := ora.NewSession(testenv.Context(t), r.Workspace)
		wantError(t, err, -32603, "not running")
		testenv.Check(t, ora.Start(testenv.Context(t)))
		equal(t, "answer", ora.Chat().Say("again").Text, "again")
	})
}

func TestEachGenerationIsStartedItsOwnWay(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r := newRig(t, fakecli.Config{Version: version})
		r.Setenv("ORA_SKILL_DB_KEY", "passed on")
		r.Setenv("http_proxy", "http://127.0.0.1:9")
		r.Setenv("no_proxy", "intranet")
		r.Env = r.Env.Without("OPENCODE_DISABLE_AUTOUPDATE")
		ora := r.Start()
		ora.Chat(sim.MCPServer{"name": "db", "command": "db", "args": []string{}, "env": []any{map[string]string{"name": "KEY", "value": "mcp-secret"}}}).Say("private words")

		launch := r.wantLaunches(1)[0]
		env, args := environ.Env(launch.Env), strings.Join(launch.Args, " ")
		password := env.Get("OPENCODE_SERVER_PASSWORD")
		if version == fakecli.V2 {
			equal(t, "arguments and password", args+password, "acp")
		} else if !strings.HasPrefix(args, "acp --hostname 127.0.0.1 --port ") || len(password) < 20 || ora.Logged(password) {
			t.Errorf("V1 was started as %q with a password of %d characters", args, len(password))
		}
		equal(t, "our environment", env.Get("ORA_SKILL_DB_KEY"), "passed on")
		equal(t, "NO_PROXY", env.Get("NO_PROXY"), "intranet,localhost,127.0.0.1,::1")
		equal(t, "the user's own CLI may update itself", env.Get("OPENCODE_DISABLE_AUTOUPDATE"), "")
		equal(t, "secrets logged", ora.Logged("mcp-secret") || ora.Logged("private words") || ora.Logged("passed on"), false)
	})
}

// bundle makes the rig run from a package's assets/bin, with a good CLI on PATH.
func (r *rig) bundle() (bin string) {
	bin = filepath.Join(r.Root, "paquet installé", "assets", "bin")
	testenv.Check(r.t, os.MkdirAll(bin, 0o755))
	r.Host.Plugin = sim.Direct(testenv.DoubleIn(r.t, bin, testenv.Adapter))
	r.Env = r.Env.Without("ORA_OPENCODE_BIN").With("PATH", filepath.Dir(r.fake.Path))
	return bin
}

func TestLookupOutcomesHaveOrasCodes(t *testing.T) {
	t.Parallel()
	refused := func(r *rig, code int64, phrase string) {
		r.t.Helper()
		ora := r.Launch()
		wantError(r.t, ora.StartAgent(testenv.Context(r.t)), code, phrase)
		_, err := ora.ListModels(testenv.Context(r.t), r.Workspace)
		wantError(r.t, err, code, phrase)
		r.wantLaunches(0)
	}
	t.Run("missing override", func(t *testing.T) {
		r := newRig(t, fakecli.Config{})
		testenv.DoubleIn(t, r.bundle(), testenv.FakeCLI)
		r.Setenv("ORA_OPENCODE_BIN", filepath.Join(r.Root, "nowhere"))
		refused(r, -32001, "nowhere")
	})
	t.Run("damaged bundle", func(t *testing.T) {
		r := newRig(t, fakecli.Config{})
		testenv.Check(t, os.WriteFile(filepath.Join(r.bundle(), sandbox.Executable("opencode")), []byte("\x00\x01damaged"), 0o755))
		refused(r, -32002, "paquet installé")
	})
	t.Run("good bundle", func(t *testing.T) {
		r := newRig(t, fakecli.Config{})
		r.fake = fakecli.Fake{Path: testenv.DoubleIn(t, r.bundle(), testenv.FakeCLI)}
		r.Env = r.Env.Without("OPENCODE_DISABLE_AUTOUPDATE")
		r.Start()
		equal(t, "updates off", environ.Env(r.wantLaunches(1)[0].Env).Get("OPENCODE_DISABLE_AUTOUPDATE"), "1")
	})
	t.Run("nothing bundled", func(t *testing.T) {
		r := newRig(t, fakecli.Config{})
		r.bundle()
		r.Start()
		r.wantLaunches(1)
	})
}

func TestAFailedStartIsExplainedInTheFirstChat(t *testing.T) {
	t.Parallel()
	r := newRig(t, faulty(fakecli.AtStart, 0, fakecli.Stderr("\x1b[91mError: \x1b[0mbad comma in opencode.json\n"), fakecli.Exit(1)))
	ora := r.Start() // Failing initialize would make Ora give up on the agent.
	for range 7 {
		wantError(t, ora.WhyNoChat(r.Workspace), -32603, "Error: bad comma in opencode.json")
	}
	wantError(t, ora.WhyNoChat(r.Workspace), -32603, "times in a row", "bad comma")
	equal(t, "stderr logged", ora.Logged("bad comma"), true)

	// A mended config is tried at once, whatever the back-off.
	testenv.Check(t, r.fake.Configure(fakecli.Config{}))
	r.Configure(`{"small_model":"mock/m2"}`)
	equal(t, "answer", ora.Chat().Say("mended").Text, "mended")
}

func TestACPUThatCannotRunItIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, faulty(fakecli.AtStart, 0, fakecli.Kill(syscall.SIGILL)))
	ora := r.Start()
	wantError(t, ora.WhyNoChat(r.Workspace), -32603, "CPU", "ORA_OPENCODE_BIN")
	r.wantLaunches(1)
}

func TestALostRaceAtStartIsRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t, faulty(fakecli.AtStart, 2, fakecli.Stderr("SQLiteError: database is locked\n"), fakecli.Exit(1)))
	equal(t, "who answered initialize", r.Start().Agent().Name, "OpenCode")
	r.wantLaunches(3)
}

func TestSavedSettingsAreReadAndNeverBlock(t *testing.T) {
	t.Parallel()
	t.Run("saved path", func(t *testing.T) {
		r := newRig(t, fakecli.Config{})
		r.Env = r.Env.Without("ORA_OPENCODE_BIN")
		r.Host.Storage = sim.Settings(map[string]any{"cliPath": ` "` + r.fake.Path + `" `})
		ora := r.Launch()
		// On a loaded machine the first start can give up on the read, and Ora tries again.
		testenv.Eventually(t, "the saved path is used", func() bool { return ora.StartAgent(testenv.Context(t)) == nil })
		testenv.Check(t, ora.Initialize(testenv.Context(t)))
		r.wantLaunches(1)
	})
	for name, failure := range map[string]error{"no answer": sim.ErrNoAnswer, "error": &sim.Error{Code: -32601, Message: "unknown"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fakecli.Config{})
			r.Host.Storage = func(string) ([]byte, error) { return nil, failure }
			equal(t, "answer", r.Start().Chat().Say("hello").Text, "hello")
		})
	}
}
