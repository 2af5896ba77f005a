package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/bundle"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/npmtest"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, nil) }

const cannotRun = -32002

var hostTriple = map[string]string{
	"linux/amd64":   "x86_64-unknown-linux-gnu",
	"linux/arm64":   "aarch64-unknown-linux-gnu",
	"windows/amd64": "x86_64-pc-windows-msvc",
	"darwin/amd64":  "x86_64-apple-darwin",
	"darwin/arm64":  "aarch64-apple-darwin",
}[runtime.GOOS+"/"+runtime.GOARCH]

// This is the package that users get: the real adapter and the locked OpenCode,
// which the first run downloads.
func TestTheBundledPackageRunsItsOwnOpenCodeAndNoOther(t *testing.T) {
	testenv.Full(t)
	deno, checkout := testenv.Deno(t), testenv.Checkout(t)
	lock, err := os.ReadFile(filepath.Join(checkout, "bundle", "upstream.lock"))
	testenv.Check(t, err)
	if !strings.Contains(string(lock), "["+hostTriple+"]") {
		t.Skip("no OpenCode is locked for this platform")
	}

	// In another process, since the race detector makes compression crawl.
	runOrax := func(result any, args ...string) {
		var complaints strings.Builder
		cmd := exec.Command("go", append([]string{"run", "./cmd/orax", "--json"}, args...)...)
		cmd.Dir, cmd.Stderr = checkout, &complaints
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("orax %q: %v: %s", args, err, &complaints)
		}
		testenv.Check(t, json.Unmarshal(printed, result))
	}
	var release bundle.Release
	runOrax(&release, "package", "--cli", "bundled", "--target", hostTriple, "--out", t.TempDir())
	var installed installation
	runOrax(&installed, "install", release.Packages[0].Path, "--ora-dir", filepath.Join(t.TempDir(), "Zoë's Ora"))
	root := installed.Root

	onPath := t.TempDir()
	_, err = sandbox.PlaceProgram(testenv.CLI(t, 2).Path, onPath, "opencode")
	testenv.Check(t, err)
	rig := testenv.NewRig(t, "")
	rig.Setenv("PATH", onPath+string(os.PathListSeparator)+rig.Env.Get("PATH"))
	rig.Host.Plugin = sim.ThroughDeno(deno, root)

	ora := rig.Start()
	if version := ora.Agent().Version; !strings.Contains(string(lock), `version = "`+version+`"`) {
		t.Errorf("the package runs OpenCode %s, which is not in the lock", version)
	}
	if turn := ora.Chat().Play(mockmodel.Text("hello")); turn.Text != "hello" {
		t.Errorf("the answer is %q", turn.Text)
	}
	testenv.Check(t, errors.Join(ora.Shutdown(), ora.AwaitNoProcesses(testenv.Context(t))))

	testenv.Check(t, os.Truncate(filepath.Join(root, "assets", "bin", sandbox.Executable("opencode")), 4096))
	if err := rig.Launch().StartAgent(testenv.Context(t)); sim.Code(err) != cannotRun {
		t.Errorf("with its OpenCode damaged: got %v, want code %d", err, cannotRun)
	}
}

func TestTheLauncherFindsItsAdapterInTheUniversalPackage(t *testing.T) {
	deno := testenv.Deno(t)
	printed := orax(t, []string{"package", "--json", "--cli", "user_installed", "--root", miniature(t)}, 0)
	var release bundle.Release
	testenv.Check(t, json.Unmarshal([]byte(printed), &release))
	root, err := bundle.Install(t.Context(), release.Packages[0].Path, t.TempDir())
	testenv.Check(t, err)

	plugin := sim.ThroughDeno(deno, root)
	launcher := exec.Command(plugin.Command[0], plugin.Command[1:]...)
	launcher.Env = testenv.NewRig(t, "").Env
	want := sandbox.Executable("ora-opencode-" + hostTriple)
	if ran, err := launcher.Output(); err != nil || filepath.Base(string(ran)) != want {
		t.Errorf("the launcher ran %q (%v), want %s", ran, err, want)
	}
}

func TestOnAnotherPlatformAPackageSaysWhatItWasBuiltFor(t *testing.T) {
	deno, checkout := testenv.Deno(t), miniature(t)
	triple, name, goarch := "aarch64-apple-darwin", "opencode-darwin-arm64", "arm64"
	if triple == hostTriple {
		triple, name, goarch = "x86_64-apple-darwin", "opencode-darwin-x64", "amd64"
	}
	tarballs := lockStandIn(t, checkout, triple, name, "GOOS=darwin", "GOARCH="+goarch)
	printed := orax(t, []string{"package", "--root", checkout, "--from", tarballs}, 0,
		"warning  only Ora 0.6 and earlier", "skipped  "+hostTriple+": no OpenCode is locked")
	file := filepath.Join(checkout, "dist", "packages", "acme.agent-v1.2.3-"+triple+".orax")
	if !strings.Contains(printed, file) {
		t.Fatalf("%s is missing from:\n%s", file, printed)
	}
	orax(t, []string{"install", "--ora-dir", t.TempDir(), file}, 1, "was built for "+triple)

	// Unpacked by hand, it gets past that check.
	archive, err := zip.OpenReader(file)
	testenv.Check(t, err)
	defer archive.Close()
	root := t.TempDir()
	testenv.Check(t, os.CopyFS(root, archive))
	rig := testenv.NewRig(t, "")
	rig.Host.Plugin = sim.ThroughDeno(deno, root)
	if err := rig.Launch().StartAgent(testenv.Context(t)); sim.Code(err) != cannotRun || !strings.Contains(err.Error(), triple) {
		t.Errorf("got %v, want code %d and the triple %s", err, cannotRun, triple)
	}
}

// lockStandIn locks the miniature's own program as a triple's OpenCode, and
// returns the folder with its tarball.
func lockStandIn(t *testing.T, checkout, triple, name string, goEnv ...string) string {
	tarballs := t.TempDir()
	compile := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", filepath.Join(tarballs, "program"), "./cmd/ora-opencode")
	compile.Dir = checkout
	compile.Env = append(compile.Environ(), append(goEnv, "CGO_ENABLED=0")...)
	testenv.Check(t, compile.Run())
	program, err := os.ReadFile(filepath.Join(tarballs, "program"))
	testenv.Check(t, err)

	build, tarball := npmtest.Pack(name, "1.5.0", map[string][]byte{"bin/opencode": program})
	lock := fmt.Appendf(nil, "format = 1\n[%s]\npackage = %q\nversion = %q\nintegrity = %q\n", triple, build.Name, build.Version, build.Integrity)
	testenv.Check(t, errors.Join(
		os.WriteFile(filepath.Join(tarballs, build.Tarball()), tarball, 0o644),
		os.WriteFile(filepath.Join(checkout, "bundle", "upstream.lock"), lock, 0o644)))
	return tarballs
}
