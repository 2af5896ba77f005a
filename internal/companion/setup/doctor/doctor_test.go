package doctor_test

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.FakeCLI: fakecli.Main, testenv.Adapter: cli.Main})
}

// secret is in no report, wherever a test puts it.
const secret = "hunter2hunter2"

type patient struct {
	*testenv.Rig
	t           *testing.T
	cli, bundle string
}

func newPatient(t *testing.T, cli string) *patient {
	return &patient{Rig: testenv.NewRig(t, cli), t: t, cli: cli}
}

func fake(t *testing.T, config fakecli.Config) string {
	f := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, f.Configure(config))
	return f.Path
}

func (p *patient) launcher() *opencode.Launcher {
	launcher := generations.NewLauncher(p.Env, proctree.Local{}, func() string { return p.cli }, slog.New(slog.DiscardHandler))
	launcher.Finder.BundleDir = p.bundle
	return launcher
}

// examine runs the doctor, and checks what holds for every report.
func (p *patient) examine() findings {
	p.t.Helper()
	report := doctor.Run(testenv.Context(p.t), p.launcher(), p.Workspace)
	failed := false
	for _, check := range report.Checks {
		failed = failed || check.Status == doctor.Failed
		if (check.Status == doctor.Failed || check.Status == doctor.Warning) != (check.Mend != "") {
			p.t.Errorf("the mend does not fit the status: %+v", check)
		}
		if text := textOf(check); strings.Contains(text, secret) || strings.Contains(text, p.Env.Home()) {
			p.t.Errorf("not safe to paste: %s", text)
		}
	}
	if report.OK == failed {
		p.t.Errorf("ok is %v in %+v", report.OK, report)
	}
	return findings{p.t, report}
}

func textOf(check doctor.Check) string {
	return strings.Join(append([]string{check.Summary, check.Mend}, check.Details...), "\n")
}

type findings struct {
	t *testing.T
	doctor.Report
}

func (f findings) want(name doctor.Name, status doctor.Status, words ...string) findings {
	f.t.Helper()
	check := f.Check(name)
	matches := check.Status == status
	for _, word := range words {
		matches = matches && strings.Contains(textOf(check), word)
	}
	if !matches {
		f.t.Errorf("got %+v, want %s with %q", check, status, words)
	}
	return f
}

func TestAMissingCLI(t *testing.T) {
	newPatient(t, filepath.Join(t.TempDir(), "absent")).examine().
		want(doctor.Binary, doctor.Failed, "not found", "absent", "ORA_OPENCODE_BIN").
		want(doctor.Model, doctor.Skipped).
		want(doctor.Logs, doctor.OK, filepath.Join("plugins", "logs"), filepath.Join("opencode", "log"))
}

func TestHomeIsHiddenHoweverItIsSpelt(t *testing.T) {
	p := newPatient(t, filepath.Join(t.TempDir(), "absent"))
	for _, name := range []string{"HOME", "USERPROFILE"} {
		p.Setenv(name, p.Env.Get(name)+string(filepath.Separator))
	}
	p.examine().want(doctor.Logs, doctor.OK, filepath.Join("~", ".ora"))
}

func TestACLIThatHasBrokenSinceItsVersionWasLearnt(t *testing.T) {
	p := newPatient(t, fake(t, fakecli.Config{}))
	p.examine().want(doctor.Binary, doctor.OK, fakecli.V1, "ORA_OPENCODE_BIN")
	crash := fakecli.Fault{At: fakecli.AtVersion, Do: []fakecli.Step{fakecli.Kill(syscall.SIGILL)}}
	testenv.Check(t, fakecli.Fake{Path: p.cli}.Configure(fakecli.Config{Faults: []fakecli.Fault{crash}}))
	p.examine().want(doctor.Binary, doctor.Failed, "CPU")
}

func TestADeathIsQuotedWithoutItsSecrets(t *testing.T) {
	dying := func(at, words string) *patient {
		fault := fakecli.Fault{At: at, Do: []fakecli.Step{fakecli.Stderr(words), fakecli.Exit(1)}}
		return newPatient(t, fake(t, fakecli.Config{Faults: []fakecli.Fault{fault}}))
	}
	p := dying(fakecli.AtStart, "out of cheese\nhttps://me:"+secret+"@localhost\nsk-"+secret+"\napiKey="+secret+"\nsent private-value\n")
	p.Setenv("ACME_TOKEN", "private-value")
	p.examine().want(doctor.Server, doctor.Failed, "out of cheese", "sent [hidden]").want(doctor.Model, doctor.Skipped)

	dying("session/new", "out of cheese").examine().want(doctor.Server, doctor.OK).want(doctor.Model, doctor.Failed, "out of cheese")
	dying("session/list", "no such column: x").examine().want(doctor.Server, doctor.Failed, "database", "newest OpenCode")
}

func TestCredentialsAndModels(t *testing.T) {
	p := newPatient(t, fake(t, fakecli.Config{Models: []string{"opencode/free"}}))
	p.examine().
		want(doctor.Credentials, doctor.Warning, "free models", " login --cli ").
		want(doctor.Model, doctor.Warning, "opencode/free by default", "asks for mock/m1")

	auth := filepath.Join(p.Env.DataHome(), "opencode", "auth.json")
	p.Write(auth, "\ufeff{\"opencode\": {\"type\": \"api\", \"key\": \""+secret+"\"}}\r\n")
	p.Configure(`{"model":"{env:MODEL}"}`)
	p.examine().want(doctor.Credentials, doctor.OK, "logged in to opencode").want(doctor.Model, doctor.OK)

	p.Write(auth, `{"opencode": `+secret)
	p.examine().want(doctor.Credentials, doctor.Failed, "auth.json", "not valid JSON")
}

func TestOnlyTheModelInForceMustBeOnOffer(t *testing.T) {
	p := newPatient(t, fake(t, fakecli.Config{}))
	p.Write("opencode.json", `{"model":"mock/typo"}`)
	p.examine().want(doctor.Model, doctor.Warning, filepath.Join("workspace", "opencode.json")+" asks for mock/typo")

	p.Setenv("OPENCODE_CONFIG_CONTENT", `{"model":"{env:MODEL}"}`)
	p.examine().want(doctor.Model, doctor.OK)
}

func TestConfigsAsPeopleSaveThem(t *testing.T) {
	p := newPatient(t, fake(t, fakecli.Config{}))
	p.Setenv("N", "1")
	for content, fault := range map[string]string{
		"\ufeff// note\r\n{\"a\": [1,],\r\n\"b\": {env:N}}\r\n": "",
		"\n\n{\"a\": " + secret + "}":                           "line 3, column 7",
		"// saved as Latin-1: caf\xe9\n{\"a\": 1}":              "",
		"{“a”: 1}":           "curly quotes",
		"\xff\xfe{\x00}\x00": "UTF-8",
	} {
		p.Write("opencode.jsonc", content)
		status := doctor.Failed
		if fault == "" {
			status = doctor.OK
		}
		p.examine().want(doctor.Config, status, "opencode.jsonc", fault)
	}
}

func TestABundledCLIBesideAnotherVersion(t *testing.T) {
	p := newPatient(t, "")
	p.bundle = filepath.Dir(fake(t, fakecli.Config{}))
	p.Setenv("PATH", filepath.Dir(fake(t, fakecli.Config{Version: fakecli.V2})))
	p.examine().
		want(doctor.Binary, doctor.OK, "bundled").
		want(doctor.Database, doctor.Warning, "OpenCode "+fakecli.V2)
}

func TestTheOpenCodeOfTheChatsIsNamedIfItIsAnother(t *testing.T) {
	p := newPatient(t, fake(t, fakecli.Config{}))
	other := fake(t, fakecli.Config{Version: fakecli.V2})
	p.launcher().Finder.NoteForChats(locate.CLI{Path: other, Source: locate.Override})
	p.examine().want(doctor.Binary, doctor.OK, "chats use another", other)

	p = newPatient(t, "")
	p.bundle = filepath.Dir(fake(t, fakecli.Config{}))
	p.launcher().Finder.NoteForChats(locate.CLI{Path: other, Source: locate.Override})
	p.examine().want(doctor.Binary, doctor.OK, "bundled", "chats use another", other)
}

func TestRealDiagnoses(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		p := newPatient(t, cli.Path)
		p.examine().
			want(doctor.Binary, doctor.OK).
			want(doctor.Config, doctor.OK, "opencode.json").
			want(doctor.Credentials, doctor.OK, "mock").
			want(doctor.Model, doctor.OK, "2 on offer", sandbox.DefaultModel)

		p.Write("opencode.json", "{\n\"note\": \""+secret+"\" \"oops\"}")
		p.examine().want(doctor.Config, doctor.Failed, filepath.Join("workspace", "opencode.json"), "line 2")

		p.Write("opencode.json", `{"provider":{"acme":{"models":"`+secret+`"}}}`)
		refused := p.examine().want(doctor.Config, doctor.Failed, filepath.Join("workspace", "opencode.json"), "provider.acme")
		if details := refused.Check(doctor.Config).Details; len(slices.Compact(slices.Sorted(slices.Values(details)))) < len(details) {
			t.Errorf("a complaint is repeated: %q", details)
		}

		p.Write("opencode.json", `{}`)
		p.Configure(`{"enabled_providers":["nobody"]}`)
		p.Write(filepath.Join(filepath.Dir(p.ConfigFile()), "plugins", "bad.js"), `throw new Error("`+secret+`")`)
		empty := p.examine().
			want(doctor.Database, doctor.OK, "your own OpenCode").
			want(doctor.Credentials, doctor.Failed, "no provider").
			want(doctor.Model, doctor.Failed, "no models", "enabled_providers")
		if cli.Major == 2 {
			empty.want(doctor.Config, doctor.Failed, "bad.js: failed to load plugin")
		}

		// A download that stopped early.
		whole, err := os.Open(cli.Path)
		testenv.Check(t, err)
		defer whole.Close()
		start, err := io.ReadAll(io.LimitReader(whole, 1<<20))
		p.cli = filepath.Join(p.Root, sandbox.Executable("damaged"))
		testenv.Check(t, errors.Join(err, os.WriteFile(p.cli, start, 0o755)))
		p.examine().want(doctor.Binary, doctor.Failed, "cannot run", "Reinstall")
	})
}

func TestRealDatabaseSkew(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, v1 testenv.RealCLI) {
		v2 := testenv.CLI(t, 2)
		p := newPatient(t, v1.Path)
		p.CreateDatabase()
		p.examine().want(doctor.Database, doctor.Warning, "1.x cannot start").want(doctor.Model, doctor.OK)

		p = newPatient(t, v1.Path)
		p.examine()
		p.cli = v2.Path
		p.examine().want(doctor.Database, doctor.OK, "the plugin's own")
		p.CreateDatabase()
		p.cli = v1.Path
		p.examine().want(doctor.Database, doctor.Warning, "has migrated it")
	})
}
