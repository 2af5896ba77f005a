package proctree

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// forever is a grace that no test waits out, and the life of a stubborn process.
const forever = 5 * time.Minute

// self is the test binary, which plays every other process too. A copy of it
// finds the original in rolesVariable.
var self = cmp.Or(os.Getenv(rolesVariable), must(os.Executable()))

const rolesVariable = "PROCTREE_TEST_ROLES"

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "play" {
		syscall.Exit(play(os.Args[2], os.Args[3:]))
	}
	testenv.Main(m, nil)
}

func role(name string, args ...string) Command {
	return Command{Path: self, Args: append([]string{"play", name}, args...)}
}

type report struct {
	Args, Env []string
	Dir       string
}

func play(name string, args []string) int {
	switch name {
	case "report":
		check(json.NewEncoder(os.Stdout).Encode(report{args, os.Environ(), must(os.Getwd())}))
	case "cat":
		must(io.Copy(os.Stdout, os.Stdin))
	case "print": // so many bytes on stdout and on stderr, then an exit status
		must(os.Stderr.Write(bytes.Repeat([]byte("e"), must(strconv.Atoi(args[1])))))
		must(os.Stdout.Write(bytes.Repeat([]byte("o"), must(strconv.Atoi(args[0])))))
		return must(strconv.Atoi(args[2]))
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		announce(os.Getpid())
		time.Sleep(forever)
	case "middle": // the first half of a double fork
		announce(startDirectly(role("stubborn"), ownSession())...)
	case "parent":
		return playParent(args[0], args[1])
	case "owner":
		c := role("parent", args[:2]...)
		c.StopWithSignal, c.Scratch = args[2] == "signal", args[3]
		must(os.Stdin.Read(make([]byte, 1))) // the test's cue
		announce(readPids(must(Local{}.Spawn(c)).Stdout())...)
		time.Sleep(forever)
	case "relay": // owns any program, and lends it our stdin and stdout
		p := must(Local{}.Spawn(Command{Path: args[1], Args: args[2:], StopWithSignal: args[0] == "signal"}))
		go func() { must(io.Copy(p.Stdin(), os.Stdin)) }()
		must(io.Copy(os.Stdout, p.Stdout()))
	case "detacher":
		check(Detach(role("worker", args[0])))
		announce()
		time.Sleep(forever)
	case "worker": // answers the file "ping" with "pong"
		check(os.WriteFile(filepath.Join(args[0], "pid"), fmt.Append(nil, os.Getpid()), 0o600))
		for end := time.Now().Add(forever); !exists(filepath.Join(args[0], "ping")) && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
		check(os.WriteFile(filepath.Join(args[0], "pong"), nil, 0o600))
	}
	return 0
}

// playParent starts stubborn descendants of each kind, and announces its own
// pid and theirs. A "polite" parent leaves at the first request to stop and
// notes which that was; a "stubborn" one never reads or leaves.
func playParent(manners, note string) int {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	announce(slices.Concat(
		[]int{os.Getpid()},
		startDirectly(role("stubborn"), nil),
		startDirectly(role("stubborn"), ownSession()),
		startDirectly(role("middle"), nil),
	)...)
	if manners == "stubborn" {
		time.Sleep(forever)
	}
	stops := make(chan string)
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		stops <- "EOF"
	}()
	go func() {
		<-terminated
		stops <- "SIGTERM"
	}()
	how := <-stops
	select {
	case other := <-stops: // the wrong one must not come at all, not merely second
		how += " and " + other
	case <-time.After(50 * time.Millisecond):
	}
	check(os.WriteFile(note, []byte(how), 0o600))
	return 7
}

// startDirectly starts c, holding our stderr, and returns what it announces.
func startDirectly(c Command, attr *syscall.SysProcAttr) []int {
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, attr
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	pids := readPids(stdout)
	if pids[0] != cmd.Process.Pid {
		check(cmd.Wait())
	}
	return pids
}

func announce(pids ...int) { check(json.NewEncoder(os.Stdout).Encode(pids)) }

func readPids(from io.Reader) (pids []int) {
	check(json.Unmarshal(must(bufio.NewReader(from).ReadBytes('\n')), &pids))
	return pids
}

// brood is a running "parent".
type brood struct {
	pids          []int // the parent, a child, a child in its own session, an orphan in its own session
	note, scratch string
}

func newBrood(t *testing.T) *brood {
	dir := t.TempDir()
	b := &brood{note: filepath.Join(dir, "note"), scratch: filepath.Join(dir, "scratch é")}
	check(os.MkdirAll(filepath.Join(b.scratch, "litter"), 0o700))
	return b
}

func spawnBrood(t *testing.T, manners string, withSignal bool) (Process, *brood) {
	b := newBrood(t)
	c := role("parent", manners, b.note)
	c.StopWithSignal, c.Scratch = withSignal, b.scratch
	p := start(t, c)
	b.pids = readPids(p.Stdout())
	b.wantAlive(t)
	return p, b
}

// startOwner starts a process that, once cued, owns a brood through this package.
func startOwner(t *testing.T, executable, manners, stop string) (owner *exec.Cmd, cue func() *brood) {
	b := newBrood(t)
	owner = exec.Command(executable, role("owner", manners, b.note, stop, b.scratch).Args...)
	owner.SysProcAttr = ownSession()
	stdin, stdout := must(owner.StdinPipe()), must(owner.StdoutPipe())
	check(owner.Start())
	t.Cleanup(func() {
		_ = owner.Process.Kill()
		_ = owner.Wait()
	})
	return owner, func() *brood {
		must(stdin.Write([]byte{0}))
		b.pids = readPids(stdout)
		b.wantAlive(t)
		return b
	}
}

func (b *brood) survivors() []int {
	return slices.DeleteFunc(slices.Clone(b.pids), func(pid int) bool { return !fakecli.Alive(pid) })
}

func (b *brood) gone() bool { return len(b.survivors()) == 0 && !exists(b.scratch) }

func (b *brood) wantAlive(t *testing.T) {
	t.Helper()
	if alive := b.survivors(); len(alive) != 4 {
		t.Fatalf("of %v only %v run", b.pids, alive)
	}
	// Where orphans are not adopted, this one is past the documented limit.
	if !catchesDoubleForks {
		b.abandonOrphan()
	}
}

func (b *brood) abandonOrphan() {
	if len(b.pids) == 4 {
		kill(b.pids[3])
		b.pids = b.pids[:3]
	}
}

func (b *brood) wantGone(t *testing.T) {
	t.Helper()
	if !b.gone() {
		t.Errorf("of %v, %v survive; scratch folder left: %v", b.pids, b.survivors(), exists(b.scratch))
	}
}

func (b *brood) wantStoppedBy(t *testing.T, want string) {
	t.Helper()
	if got, err := os.ReadFile(b.note); string(got) != want {
		t.Errorf("stopped by %q (%v), want %s", got, err, want)
	}
}

func start(t *testing.T, c Command) Process {
	t.Helper()
	p, err := Local{}.Spawn(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Stop(0) })
	return p
}

func kill(pid int) {
	p := must(os.FindProcess(pid))
	check(p.Kill())
	check(p.Release())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// watched reports whether a keeper that has to poll has had time to look.
func watched(since time.Time) func() bool {
	return func() bool { return catchesDoubleForks || time.Since(since) > 2*time.Second }
}
