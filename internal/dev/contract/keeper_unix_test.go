//go:build unix

package contract_test

// On macOS an adapter of the release that outlives an upgrade starts today's
// executable as its keeper. The reverse cannot happen, since a keeper serves only
// the process that started it.
//
// The files in testdata/keeper are the bytes on the two pipes. The release's process
// package wrote each launch and the orders that follow it, and its ora-opencode, as
// their keeper, wrote the reports.

import (
	"bufio"
	"encoding/gob"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// reports are what a keeper says, as the release decodes it: whether the program
// started, and how it ended.
type reports struct {
	errno syscall.Errno
	exit  struct {
		Code   int
		Signal syscall.Signal
	}
	ended bool
}

func decodeReports(t *testing.T, stream io.Reader) (r reports) {
	t.Helper()
	decoder := gob.NewDecoder(stream)
	testenv.Check(t, decoder.Decode(&r.errno))
	r.ended = decoder.Decode(&r.exit) == nil
	return r
}

func TestTodaysKeeperServesTheRelease(t *testing.T) {
	// Each program is /bin/sh, in the folder work, with WORD=hello for its environment.
	// Its first line shows that it is ready for the orders.
	for name, test := range map[string]struct{ stdout, file string }{
		// echo $WORD ${PWD##*/}; cat; exit 7. It is to be stopped by signal, so only
		// the order to close stdin ends cat.
		"close-stdin": {stdout: "hello work\n"},
		// trap 'echo bye; exit 3' TERM; echo ready; while :; do sleep 1 & wait; done.
		// The order is to stop within an hour.
		"stop": {stdout: "ready\nbye\n"},
		// trap '' TERM; echo ready; exec sleep 600. The order is to stop within 1 ms.
		"kill": {stdout: "ready\n"},
		// The program does not exist.
		"absent": {},
		// echo $WORD >detached, which is how a job's worker is started.
		"detach": {file: "detached"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			testenv.Check(t, os.Mkdir(filepath.Join(dir, "work"), 0o700))
			testenv.Check(t, os.Mkdir(filepath.Join(dir, "scratch"), 0o700))
			detached := test.file != ""
			k := startKeeper(t, dir, detached)

			_, err := k.orders.WriteString(read(t, "testdata", "keeper", name+".launch"))
			testenv.Check(t, err)
			var first, rest string
			if test.stdout != "" {
				stdout := bufio.NewReader(k.stdout)
				first, _ = stdout.ReadString('\n') // What is missing shows below.
				k.stdin.Close()
				_, err = k.orders.WriteString(read(t, "testdata", "keeper", name+".orders"))
				testenv.Check(t, err)
				rest, _ = stdout.ReadString(0)
			}
			if first+rest != test.stdout {
				t.Errorf("the program printed %q, want %q", first+rest, test.stdout)
			}
			today := decodeReports(t, k.reports)
			if release := decodeReports(t, strings.NewReader(read(t, "testdata", "keeper", name+".reports"))); today != release {
				t.Errorf("the keeper reports %+v, and the release's %+v", today, release)
			}
			testenv.Check(t, k.process.Wait())

			if detached {
				testenv.Eventually(t, "the program has run", func() bool {
					content, _ := os.ReadFile(filepath.Join(dir, "work", test.file))
					return string(content) == "hello\n"
				})
			} else if _, err := os.Stat(filepath.Join(dir, "scratch")); err == nil {
				t.Error("the scratch folder is left")
			}
		})
	}
}

// keeper is the owner's end of a keeper's pipes.
type keeper struct {
	process                        *exec.Cmd
	orders, reports, stdin, stdout *os.File
}

// startKeeper starts today's executable with the name, the environment and the
// descriptors that the release gives a keeper.
func startKeeper(t *testing.T, dir string, detached bool) keeper {
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		testenv.Check(t, err)
		t.Cleanup(func() {
			r.Close()
			w.Close()
		})
		return r, w
	}
	orders, ourOrders := pipe()
	ourReports, reports := pipe()
	stdin, ourStdin := pipe()
	ourStdout, stdout := pipe()
	_, stderr := pipe()

	process := exec.CommandContext(testenv.Context(t), testenv.Double(t, testenv.Adapter))
	process.Args, process.Dir = []string{"ora-keeper"}, dir
	process.Env = []string{"ORA_OPENCODE_KEEPER=1", "GOMAXPROCS=1"}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	process.ExtraFiles = []*os.File{orders, reports, stdin, stdout, stderr, ourStdin}
	if detached {
		clear(process.ExtraFiles[2:])
	}
	testenv.Check(t, process.Start())
	for _, theirs := range []*os.File{orders, reports, stdin, stdout, stderr} {
		theirs.Close()
	}
	deadline, _ := testenv.Context(t).Deadline()
	testenv.Check(t, ourStdout.SetReadDeadline(deadline))
	return keeper{process, ourOrders, ourReports, ourStdin, ourStdout}
}
