package proctree

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func reportOf(t *testing.T, c Command) (r report) {
	t.Helper()
	stdout, stderr, exit, err := Output(t.Context(), Local{}, c)
	if err != nil || json.Unmarshal(stdout, &r) != nil {
		t.Fatalf("%v, %v; stdout %q, stderr %q", err, exit, stdout, stderr)
	}
	return r
}

func TestProgramGetsItsArgumentsFolderAndEnvironment(t *testing.T) {
	args := []string{"", "a b", `"q" \" \`, "é & $HOME %PATH%", "two\nlines"}
	c := role("report", args...)
	c.Dir = filepath.Join(t.TempDir(), "café au lait")
	check(os.Mkdir(c.Dir, 0o700))
	c.Env = []string{"B=old", "A=x=é y", "B=new"}
	t.Setenv("OURS_ONLY", "1")

	got := reportOf(t, c)
	if !slices.Equal(got.Args, args) {
		t.Errorf("arguments %q, want %q", got.Args, args)
	}
	if !os.SameFile(must(os.Stat(got.Dir)), must(os.Stat(c.Dir))) {
		t.Errorf("folder %q, want %q", got.Dir, c.Dir)
	}
	// Windows adds a few variables of its own.
	env := slices.DeleteFunc(got.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"A", "B", "OURS_ONLY", "GOMAXPROCS"}, name) && !strings.HasPrefix(name, "ORA_")
	})
	if want := []string{"A=x=é y", "B=new"}; !slices.Equal(env, want) {
		t.Errorf("environment %q, want %q", env, want)
	}
	if !slices.Contains(reportOf(t, role("report")).Env, "OURS_ONLY=1") {
		t.Error("a nil Env did not pass on our own")
	}
}

func TestBareNameIsLookedUpAndRelativePathIsOurs(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(self))
	t.Chdir(filepath.Dir(filepath.Dir(self)))
	for _, path := range []string{filepath.Base(self), must(filepath.Rel(must(os.Getwd()), self))} {
		c := role("report", "found")
		c.Path, c.Dir = path, t.TempDir()
		if got := reportOf(t, c).Args; !slices.Equal(got, []string{"found"}) {
			t.Errorf("%s reported %q", path, got)
		}
	}
}

func TestEveryBytePassesAndClosingStdinGivesEOF(t *testing.T) {
	var sent []byte
	for i := range 1 << 20 {
		sent = append(sent, byte(i))
	}
	for _, withSignal := range []bool{false, true} {
		c := role("cat")
		c.StopWithSignal = withSignal
		p := start(t, c)
		go func() {
			must(p.Stdin().Write(sent))
			check(p.Stdin().Close())
		}()
		if got := must(io.ReadAll(p.Stdout())); !bytes.Equal(got, sent) || p.Wait() != (Exit{}) {
			t.Errorf("StopWithSignal %v: %d bytes came back, then %v", withSignal, len(got), p.Wait())
		}
	}
}

func TestOutputOutlivesExitAndStop(t *testing.T) {
	p := start(t, role("print", "2000", "3", "42"))
	p.Wait()
	p.Stop(forever)
	stdout, stderr := must(io.ReadAll(p.Stdout())), must(io.ReadAll(p.Stderr()))
	if len(stdout) != 2000 || string(stderr) != "eee" || p.Wait() != (Exit{Code: 42}) {
		t.Errorf("%d bytes, %q, %v", len(stdout), stderr, p.Wait())
	}
	if _, err := p.Stdin().Write([]byte("late")); err == nil {
		t.Error("a write after the exit succeeded")
	}
}

func TestPipeHeldByAStrangerStillEnds(t *testing.T) {
	r, held, err := os.Pipe()
	check(err)
	defer held.Close()
	must(held.WriteString("last words"))
	out := &outputPipe{file: r}
	read := make(chan []byte)
	go func() { read <- must(io.ReadAll(out)) }()
	release(out)
	if got := string(<-read) + string(must(io.ReadAll(out))); got != "last words" {
		t.Errorf("read %q", got)
	}
}

// foreignProgram is a program that no system here can run: ours, marked as
// being for an Itanium on Windows, and without its magic number elsewhere.
func foreignProgram() []byte {
	program := must(os.ReadFile(self))
	if !bytes.HasPrefix(program, []byte("MZ")) {
		return program[4:4096]
	}
	binary.LittleEndian.PutUint16(program[bytes.Index(program, []byte("PE\x00\x00"))+4:], pe.IMAGE_FILE_MACHINE_IA64)
	return program
}

func TestSpawnNamesWhyAProgramCannotStart(t *testing.T) {
	dir := t.TempDir()
	garbage := filepath.Join(dir, "garbage.exe")
	check(os.WriteFile(garbage, foreignProgram(), 0o700))
	for name, test := range map[string]struct {
		c    Command
		want error
		says string
	}{
		"missing file":   {Command{Path: filepath.Join(dir, "absent.exe")}, fs.ErrNotExist, "absent.exe"},
		"missing script": {Command{Path: filepath.Join(dir, "absent.cmd")}, fs.ErrNotExist, "absent.cmd"},
		"not on PATH":    {Command{Path: "no-such-program"}, fs.ErrNotExist, "no-such-program"},
		"no path":        {Command{}, fs.ErrNotExist, "start"},
		"missing folder": {Command{Path: self, Dir: filepath.Join(dir, "nowhere")}, fs.ErrNotExist, "nowhere"},
		"file as folder": {Command{Path: self, Dir: garbage}, syscall.ENOTDIR, "chdir"},
		"not a program":  {Command{Path: garbage}, syscall.ENOEXEC, "garbage.exe"},
	} {
		t.Run(name, func(t *testing.T) {
			test.c.Scratch = t.TempDir()
			_, spawnErr := Local{}.Spawn(test.c)
			for _, err := range []error{spawnErr, Detach(test.c)} {
				if !errors.Is(err, test.want) || !strings.Contains(err.Error(), test.says) {
					t.Errorf("got %v, want %v naming %s", err, test.want, test.says)
				}
			}
			if exists(test.c.Scratch) {
				t.Error("the scratch folder is left")
			}
		})
	}
}

func TestCleanStopComesFirstAndLeftoversGoToo(t *testing.T) {
	for withSignal, want := range map[bool]string{false: "EOF", true: signalStop} {
		p, b := spawnBrood(t, "polite", withSignal)
		p.Stop(forever)
		b.wantGone(t)
		b.wantStoppedBy(t, want)
		if p.Wait() != (Exit{Code: 7}) {
			t.Errorf("ended with %v", p.Wait())
		}
	}
}

func TestStubbornTreeIsKilledAfterItsGrace(t *testing.T) {
	const grace = 300 * time.Millisecond
	p, b := spawnBrood(t, "stubborn", true)
	began := time.Now()
	p.Stop(grace)
	b.wantGone(t)
	if took := time.Since(began); took < grace || p.Wait() != killed {
		t.Errorf("ended with %v after %v", p.Wait(), took)
	}
}

func TestStopFreesABlockedWriteAndAShorterGraceHurriesIt(t *testing.T) {
	for _, withSignal := range []bool{false, true} {
		p, b := spawnBrood(t, "stubborn", withSignal)
		var stops sync.WaitGroup
		time.AfterFunc(50*time.Millisecond, func() { p.Stop(forever) })
		if _, err := p.Stdin().Write(make([]byte, 8<<20)); err == nil {
			t.Error("a write that nobody read succeeded")
		}
		if !fakecli.Alive(b.pids[0]) {
			t.Error("killed before the grace was over")
		}
		for _, grace := range []time.Duration{forever, 0, forever, -time.Second} {
			stops.Go(func() {
				p.Stop(grace)
				b.wantGone(t)
			})
		}
		stops.Wait()
	}
}

func TestRootsDeathEndsItsLeftoversAndItsOutput(t *testing.T) {
	p, b := spawnBrood(t, "stubborn", false)
	testenv.Eventually(t, "the keeper has seen the tree", watched(time.Now()))
	kill(b.pids[0])
	must(io.ReadAll(p.Stderr())) // which every descendant holds
	if p.Wait() == (Exit{}) {
		t.Error("a killed program ended well")
	}
	b.wantGone(t)
}

func TestOneTreeEndsAlone(t *testing.T) {
	first, _ := spawnBrood(t, "stubborn", false)
	_, second := spawnBrood(t, "stubborn", false)
	first.Stop(0)
	if alive := second.survivors(); !slices.Equal(alive, second.pids) {
		t.Errorf("of the other tree %v only %v run", second.pids, alive)
	}
}

func TestKillingTheOwnerEndsTheTree(t *testing.T) {
	owner, cue := startOwner(t, self, "stubborn", "eof")
	b := cue()
	check(owner.Process.Kill())
	testenv.Eventually(t, "the tree and its scratch folder are gone", b.gone)
}

func TestDetachedProgramOutlivesItsStarterAndHoldsNoneOfItsOutput(t *testing.T) {
	dir := t.TempDir()
	starter, stdout := startDetacher(dir)
	var pid int
	testenv.Eventually(t, "the worker runs", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ = strconv.Atoi(string(text))
		return pid != 0
	})
	wantDisowned(t, pid, starter.Process.Pid)
	killGroup(starter.Process)
	must(io.ReadAll(stdout))
	_ = starter.Wait()

	check(os.WriteFile(filepath.Join(dir, "ping"), nil, 0o600))
	testenv.Eventually(t, "the worker answers and ends", func() bool { return exists(filepath.Join(dir, "pong")) && !fakecli.Alive(pid) })
}

func TestNoGoroutineIsLeft(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	start(t, role("print", "10", "10", "0")).Wait()
	start(t, role("cat")).Stop(forever)
	start(t, role("stubborn")).Stop(0)
	reportOf(t, role("report"))
	check(Detach(role("print", "0", "0", "0")))
}

func TestExitString(t *testing.T) {
	for exit, want := range map[Exit]string{
		{}:                 "exit status 0",
		{Code: 130}:        "exit status 130",
		{Code: 0xC000001D}: "exit status 0xC000001D",
		killed:             "signal 9 (killed)",
	} {
		if got := exit.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
