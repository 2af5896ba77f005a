//go:build unix

package proctree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/proctable"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const (
	signalStop         = "SIGTERM"
	catchesDoubleForks = runtime.GOOS == "linux"
)

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func killGroup(leader *os.Process) { check(syscall.Kill(-leader.Pid, syscall.SIGKILL)) }

func parentOf(pid int) int {
	e, ok := proctable.LookUp(pid)
	if !ok {
		panic("no such process")
	}
	return e.Parent
}

// startDetacher leaves a stray copy of stdout open in the starter, as shells do.
func startDetacher(dir string) (*exec.Cmd, io.Reader) {
	cmd := exec.Command(self, role("detacher", dir).Args...)
	stdout := must(cmd.StdoutPipe())
	cmd.ExtraFiles = append(make([]*os.File, 30), cmd.Stdout.(*os.File))
	cmd.SysProcAttr = ownSession()
	check(cmd.Start())
	readPids(stdout)
	return cmd, stdout
}

func wantDisowned(t *testing.T, pid, starter int) {
	t.Helper()
	if e, _ := proctable.LookUp(pid); e.Parent == starter || e.Session != pid {
		t.Errorf("worker %+v is still tied to its starter %d", e, starter)
	}
}

func TestFileWithoutExecuteBitIsAPermissionError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plain")
	check(os.WriteFile(path, []byte("#!/bin/sh\n"), 0o600))
	if _, err := (Local{}).Spawn(Command{Path: path}); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}

func TestSignalIsReportedAndArgumentsNeedNotBeText(t *testing.T) {
	c := Command{Path: "/bin/sh", Args: []string{"-c", `printf %s "$0"; kill -HUP $$`, "caf\xe9"}}
	stdout, _, exit, err := Output(t.Context(), Local{}, c)
	if string(stdout) != "caf\xe9" || exit != (Exit{Code: -1, Signal: syscall.SIGHUP}) || err != nil {
		t.Errorf("got %q, %v, %v", stdout, exit, err)
	}
}

func TestProgramInheritsNoneOfTheKeepersFiles(t *testing.T) {
	script := `for fd in 0 1 2 3 4 5 6 7 8 9; do if (true <&$fd) 2>/dev/null || (true >&$fd) 2>/dev/null; then printf $fd; fi; done`
	if stdout, _, _, err := Output(t.Context(), Local{}, Command{Path: "/bin/sh", Args: []string{"-c", script}}); string(stdout) != "012" {
		t.Errorf("open descriptors: %q, %v", stdout, err)
	}
}

func TestKillingTheOwnersGroupGivesTheCleanStopAndLeavesNothing(t *testing.T) {
	for stop, want := range map[string]string{"eof": "EOF", "signal": "SIGTERM"} {
		owner, cue := startOwner(t, self, "polite", stop)
		b := cue()
		keeper := parentOf(b.pids[0])
		killGroup(owner.Process)
		testenv.Eventually(t, "the tree and its keeper are gone", func() bool { return b.gone() && !fakecli.Alive(keeper) })
		b.wantStoppedBy(t, want)
	}
}

func TestTerminatedKeeperEndsTheTreeFirst(t *testing.T) {
	p, b := spawnBrood(t, "polite", false)
	check(syscall.Kill(parentOf(b.pids[0]), syscall.SIGTERM))
	if exit := p.Wait(); exit != (Exit{Code: 7}) {
		t.Errorf("ended with %v", exit)
	}
	b.wantGone(t)
}

func TestOwnerEndsTheTreeOfAKilledKeeper(t *testing.T) {
	p, b := spawnBrood(t, "stubborn", true)
	b.abandonOrphan() // only the keeper knew where it came from
	kill(parentOf(b.pids[0]))
	if exit := p.Wait(); exit != killed {
		t.Errorf("ended with %v", exit)
	}
	b.wantGone(t)
}

func TestRootGetsItsCleanStopWhenOwnerAndKeeperAreKilledTogether(t *testing.T) {
	for _, stop := range []string{"eof", "signal"} {
		owner, cue := startOwner(t, self, "polite", stop)
		b := cue()
		keeper := parentOf(b.pids[0])
		check(owner.Process.Signal(syscall.SIGSTOP))
		kill(keeper)
		check(owner.Process.Kill())
		testenv.Eventually(t, "the root has stopped cleanly", func() bool { return exists(b.note) && !fakecli.Alive(b.pids[0]) })
		for _, pid := range b.survivors() {
			kill(pid)
		}
	}
}

func TestSpawnWorksAfterAnUpdateDeletedOurExecutable(t *testing.T) {
	old := filepath.Join(t.TempDir(), "old")
	// Copied by another process: a file we had open for writing could be busy.
	check(exec.Command("cp", self, old).Run())
	t.Setenv(rolesVariable, self)
	owner, cue := startOwner(t, old, "polite", "eof")
	check(os.Remove(old))
	b := cue()
	check(owner.Process.Kill())
	if runtime.GOOS == "linux" {
		testenv.Eventually(t, "the tree is gone", b.gone)
	}
	testenv.Eventually(t, "the root has stopped cleanly", func() bool { return exists(b.note) && !fakecli.Alive(b.pids[0]) })
	for _, pid := range b.survivors() {
		kill(pid)
	}
}

// A keeper in a goroutine cannot adopt, so on Linux this also runs the logic
// that macOS relies on.
func TestKeeperThatCannotAdoptFollowsParentsAndSessions(t *testing.T) {
	for manners, want := range map[string]Exit{"polite": {Code: 7}, "stubborn": killed} {
		b := newBrood(t)
		p := must(spawn(role("parent", manners, b.note), func(c Command, stdio *pipes) (tree, error) {
			c.StopWithSignal, c.Scratch = true, b.scratch
			return startKept(launch{Command: c}, stdio, (*keptTree).startKeeperGoroutine)
		}))
		b.pids = readPids(p.Stdout())
		b.abandonOrphan()
		p.Stop(map[string]time.Duration{"polite": forever}[manners])
		b.wantGone(t)
		if p.Wait() != want {
			t.Errorf("the %s parent ended with %v", manners, p.Wait())
		}
	}
}

func TestNoDescriptorOrZombieIsLeft(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // finalizers would hide a leak
	cycle := func() int {
		start(t, role("print", "10", "10", "0")).Wait() // its output is never read
		start(t, role("cat")).Stop(forever)
		if _, err := (Local{}).Spawn(Command{Path: "/no/such/program"}); err == nil {
			t.Error("a missing program started")
		}
		check(Detach(role("print", "0", "0", "0")))
		return len(must(os.ReadDir("/dev/fd")))
	}
	if before, after := cycle(), cycle(); after != before {
		t.Errorf("%d descriptors became %d", before, after)
	}
	if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Errorf("a child is left: %d, %v", pid, err)
	}
}

func TestFamilyHoldsOursAndNobodyElse(t *testing.T) {
	row := func(pid, parent, session int, started int64) proctable.Entry {
		return proctable.Entry{Identity: proctable.Identity{Pid: pid, Started: started}, Parent: parent, Session: session}
	}
	others := []proctable.Entry{row(1, 0, 1, 0), row(5, 1, 5, 1), row(6, 5, 0, 2)}
	f := family{session: 10}
	for _, step := range []struct {
		name  string
		table []proctable.Entry
		want  []int
	}{
		{
			"keeper, root, its orphan, a setsid child and that one's orphan",
			[]proctable.Entry{row(10, 5, 10, 10), row(11, 10, 10, 11), row(12, 1, 10, 12), row(13, 11, 13, 13), row(14, 1, 13, 14)},
			[]int{11, 12, 13, 14},
		},
		{
			"the root is gone, and its setsid child is remembered",
			[]proctable.Entry{row(10, 5, 10, 10), row(13, 1, 13, 13), row(15, 13, 15, 15)},
			[]int{13, 15},
		},
		{
			"a stranger has got a member's pid, and another is older than its supposed parent",
			[]proctable.Entry{row(10, 5, 10, 10), row(13, 5, 13, 99), row(16, 13, 13, 99), row(15, 1, 15, 15), row(7, 15, 7, 3)},
			[]int{15},
		},
	} {
		var got []int
		for _, e := range f.members(slices.Concat(others, step.table)) {
			got = append(got, e.Pid)
		}
		if slices.Sort(got); !slices.Equal(got, step.want) {
			t.Errorf("%s: got %v, want %v", step.name, got, step.want)
		}
	}
}

func TestReusedPidIsNotSignalled(t *testing.T) {
	p := start(t, role("stubborn"))
	current, _ := proctable.LookUp(readPids(p.Stdout())[0])
	earlier := proctable.Identity{Pid: current.Pid, Started: current.Started - 1}
	if err := send(earlier, syscall.SIGKILL); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("got %v", err)
	}
	check(send(current.Identity, syscall.SIGHUP))
	if exit := p.Wait(); exit.Signal != syscall.SIGHUP {
		t.Errorf("ended with %v", exit)
	}
}

func BenchmarkSpawn(b *testing.B) {
	b.Run("kept", func(b *testing.B) {
		for b.Loop() {
			must(Local{}.Spawn(Command{Path: "true"})).Wait()
		}
	})
	b.Run("direct", func(b *testing.B) {
		for b.Loop() {
			check(exec.Command("true").Run())
		}
	})
}
