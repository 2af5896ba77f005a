package locate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

// A role is what a copy of the test binary does in place of running the tests.
// It is stored beside that copy.
type role struct {
	Stdout, Stderr string
	Status         int
	Hang           bool
}

func TestMain(m *testing.M) {
	self, _ := os.Executable()
	script, err := os.ReadFile(self + ".role")
	if err != nil {
		os.Exit(m.Run())
	}
	var r role
	check(json.Unmarshal(script, &r))
	runs, err := os.OpenFile(self+".runs", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(err)
	fmt.Fprintln(runs, os.TempDir())
	if r.Hang {
		time.Sleep(time.Hour)
	}
	fmt.Print(r.Stdout)
	fmt.Fprint(os.Stderr, r.Stderr)
	os.Exit(r.Status)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var v1, v2 = role{Stdout: "1.19.5\n"}, role{Stdout: "opencode v2.2.5\n"}

// machine is a computer with an empty PATH folder, an empty bundle and no OpenCode.
type machine struct {
	t                 *testing.T
	home, bin, bundle string
	env               environ.Env
}

func newMachine(t *testing.T) *machine {
	home := filepath.Join(t.TempDir(), "Zoë Ng")
	m := &machine{t: t, home: home, bin: filepath.Join(home, "on path"), bundle: filepath.Join(home, "bundle")}
	m.env = environ.Env{"HOME=" + home, "USERPROFILE=" + home, "PATH=" + m.bin, "GORACE=atexit_sleep_ms=0"}
	for _, name := range []string{"SystemRoot", "ComSpec"} {
		m.env = m.env.With(name, os.Getenv(name))
	}
	check(os.MkdirAll(m.bin, 0o755))
	return m
}

// finder returns what a new process on the machine would have.
func (m *machine) finder() *Finder {
	f := &Finder{Env: m.env, BundleDir: m.bundle, StateDir: filepath.Join(m.home, "state"), Spawner: proctree.Local{}, systemFolders: []string{}}
	m.t.Cleanup(func() { <-f.loginShell().done })
	return f
}

func (m *machine) find(override string) CLI {
	m.t.Helper()
	cli, err := m.finder().Find(m.t.Context(), override)
	if err != nil {
		m.t.Fatal(err)
	}
	return cli
}

func exe(folder, name string) string {
	if onWindows {
		name += ".exe"
	}
	return filepath.Join(folder, name)
}

// install puts an OpenCode that plays r in folder.
func install(folder string, r role) string { return installAs(exe(folder, program), r) }

func installAs(path string, r role) string {
	self, err := os.Executable()
	check(err)
	binary, err := os.ReadFile(self)
	check(err)
	write(path, string(binary), 0o755)
	recast(path, r)
	return path
}

// recast changes what a program does without changing its file.
func recast(path string, r role) {
	script, err := json.Marshal(r)
	check(err)
	write(path+".role", string(script), 0o600)
}

func write(path, content string, mode os.FileMode) string {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	_ = os.Remove(path)
	check(os.WriteFile(path, []byte(content), mode))
	return path
}

// runs returns the temp folder of each run of the program at path.
func runs(path string) []string {
	log, _ := os.ReadFile(path + ".runs")
	return strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' })
}

func wantError[E error](t *testing.T, err error, words ...string) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %v, want a %T", err, typed)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
	return typed
}
