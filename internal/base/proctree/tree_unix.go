//go:build unix

package proctree

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keptTree is the owner's side of a keeper.
type keptTree struct {
	keeper *exec.Cmd // nil if the keeper runs inside this process

	ordersFile, reportsFile *os.File
	reports                 *gob.Decoder
	mu                      sync.Mutex
	orders                  *gob.Encoder
}

func startTree(c Command, stdio *pipes) (tree, error) {
	return startKept(launch{Command: c}, stdio, (*keptTree).startKeeper)
}

// Detach starts a program that outlives this process, its shell and its
// terminal, with no input or output. If we run in a keeper's tree on Linux, the
// program ends with that tree. StopWithSignal and Scratch do not apply.
func Detach(c Command) error {
	c, err := resolve(c)
	if err != nil {
		return err
	}
	// The keeper exits at once, so init adopts the program. It then leaves us no
	// zombie, and is not found among our descendants.
	t, err := startKept(launch{Command: c, Detach: true}, nil, (*keptTree).startKeeperProcess)
	if err != nil {
		return err
	}
	t.close()
	return nil
}

func startKept(l launch, stdio *pipes, startKeeper func(*keptTree, keeperFiles) error) (*keptTree, error) {
	t := &keptTree{}
	files, err := t.connect(stdio)
	if err == nil {
		err = startKeeper(t, files)
	}
	if err != nil {
		closeAll(files[:]...)
		t.close()
		// Not wrapped: the cause says nothing about the program.
		return nil, fmt.Errorf("start a keeper for %s: %s", l.Command.Path, err.Error())
	}
	t.send(l)
	var errno syscall.Errno
	if err := t.reports.Decode(&errno); err != nil {
		t.sweep()
		t.close()
		return nil, fmt.Errorf("the keeper for %s ended before starting it: %w", l.Command.Path, err)
	}
	if errno != 0 {
		t.close()
		return nil, startError(l.Command, errno)
	}
	return t, nil
}

// connect opens the files that the keeper is to own.
func (t *keptTree) connect(stdio *pipes) (files keeperFiles, err error) {
	if files[ordersFile], t.ordersFile, err = os.Pipe(); err != nil {
		return files, err
	}
	if t.reportsFile, files[reportsFile], err = os.Pipe(); err != nil {
		return files, err
	}
	t.orders = gob.NewEncoder(t.ordersFile)
	t.reports = gob.NewDecoder(t.reportsFile)
	if stdio == nil {
		return files, nil
	}
	for i, file := range stdio.theirs {
		// Fd also makes the pipe blocking, as programs expect.
		if files[stdinFile+i], err = duplicate(file.Fd()); err != nil {
			return files, err
		}
	}
	// Ours must stay non-blocking, or Close could not free a blocked write.
	raw, err := stdio.ours[0].SyscallConn()
	if err != nil {
		return files, err
	}
	controlErr := raw.Control(func(fd uintptr) { files[stdinWriterFile], err = duplicate(fd) })
	return files, errors.Join(controlErr, err)
}

func duplicate(fd uintptr) (*os.File, error) {
	copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), "pipe"), nil
}

// startKeeper falls back on a goroutine when an update has taken our
// executable away. That does all a keeper does, except outlive us.
func (t *keptTree) startKeeper(files keeperFiles) error {
	err := t.startKeeperProcess(files)
	if errors.Is(err, fs.ErrNotExist) {
		return t.startKeeperGoroutine(files)
	}
	return err
}

func (t *keptTree) startKeeperGoroutine(files keeperFiles) error {
	go (&keeper{files: files}).run()
	return nil
}

func (t *keptTree) startKeeperProcess(files keeperFiles) error {
	self, err := ownExecutable()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path:        self,
		Args:        []string{keeperName},
		Env:         []string{keeperMarker + "=1", "GOMAXPROCS=1"},
		ExtraFiles:  files[:],
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	t.keeper = cmd
	closeAll(files[:]...)
	return nil
}

// send ignores failure: it means that the keeper is gone, which wait sees.
func (t *keptTree) send(message any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.orders.Encode(message)
}

func (t *keptTree) stdinClosed()             { t.send(order{CloseStdin: true}) }
func (t *keptTree) stop(grace time.Duration) { t.send(order{Stop: true, Grace: grace}) }

func (t *keptTree) wait() Exit {
	defer t.close()
	var exit Exit
	if err := t.reports.Decode(&exit); err != nil {
		t.sweep()
		return killed
	}
	return exit
}

// sweep kills what a killed keeper left. The keeper is not yet reaped, so its
// pid, which names its session, cannot have gone to anybody else.
func (t *keptTree) sweep() {
	if t.keeper == nil {
		return
	}
	left := family{session: t.keeper.Process.Pid}
	for end := time.Now().Add(killTimeout); time.Now().Before(end); time.Sleep(killPoll) {
		if reached, _ := left.signal(syscall.SIGKILL); reached == 0 {
			return
		}
	}
}

func (t *keptTree) close() {
	closeAll(t.ordersFile, t.reportsFile)
	if t.keeper != nil {
		_ = t.keeper.Wait() // its report has said all that matters
	}
}

// CanDetach reports whether what [Detach] starts outlives whoever has started us.
func CanDetach() bool { return true }
