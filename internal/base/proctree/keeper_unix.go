//go:build unix

package proctree

import (
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// keeperMarker makes this executable a keeper. On macOS an update may
	// put a newer one in our place, so the messages below may only grow.
	keeperMarker = "ORA_OPENCODE_KEEPER"
	// keeperName leaves "opencode" out, so that killing everything of that
	// name spares the process that cleans up.
	keeperName = "ora-keeper"

	// orphanGrace is the time for a clean stop once the owner is gone.
	orphanGrace = 1500 * time.Millisecond
	// leftoverGrace is the time between SIGTERM and SIGKILL for what the
	// root leaves behind.
	leftoverGrace = 200 * time.Millisecond
	// watchPoll is how often a keeper that cannot adopt looks for new
	// descendants, to know them once their parents are gone.
	watchPoll = 500 * time.Millisecond
)

// The owner sends one launch and then orders. The keeper reports a
// syscall.Errno, 0 if the program runs, and an Exit when the tree is gone.
type (
	launch struct {
		Command Command
		Detach  bool
	}
	order struct {
		CloseStdin bool
		Stop       bool
		Grace      time.Duration
	}
)

// keeperFiles are what a keeper inherits, from descriptor 3 up.
type keeperFiles [stdinWriterFile + 1]*os.File

const (
	ordersFile = iota
	reportsFile
	stdinFile
	stdoutFile
	stderrFile
	// stdinWriterFile is a copy of the owner's end. It keeps EOF from a
	// program whose clean stop is SIGTERM, even when the owner is killed.
	stdinWriterFile
)

func init() {
	if os.Getenv(keeperMarker) == "" {
		return
	}
	k := keeper{
		files:     inheritedFiles(),
		adopts:    becomeKeeper(),
		family:    family{session: os.Getpid()},
		signalled: make(chan os.Signal, 1),
	}
	signal.Notify(k.signalled, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	k.run()
	syscall.Exit(0) // os.Exit would linger for a second under the race detector
}

// inheritedFiles takes the keeper's files, and closes the strays that the
// owner itself inherited: a shell's spare copy of its stdout may be among them.
func inheritedFiles() (files keeperFiles) {
	inherited := func(fd int) bool {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		return err == nil && flags&unix.FD_CLOEXEC == 0
	}
	for i := range files {
		if inherited(3 + i) {
			syscall.CloseOnExec(3 + i)
			files[i] = os.NewFile(uintptr(3+i), "pipe")
		}
	}
	open, _ := os.ReadDir("/dev/fd") // strays do no harm to the tree itself
	for _, file := range open {
		if fd, _ := strconv.Atoi(file.Name()); fd >= 3 && inherited(fd) {
			_ = syscall.Close(fd)
		}
	}
	return files
}

// keeper starts one program and sees its tree to the end. One goroutine both
// reaps and signals, so the root's pid is never used after it was given up.
type keeper struct {
	files     keeperFiles
	adopts    bool // orphaned descendants become our children
	family    family
	signalled chan os.Signal

	command  Command
	root     int
	exit     *Exit     // nil while the root runs
	deadline time.Time // when to kill; zero until the tree is ending
}

func (k *keeper) run() {
	defer closeAll(k.files[:]...)
	orders := gob.NewDecoder(k.files[ordersFile])
	reports := gob.NewEncoder(k.files[reportsFile])
	var l launch
	if orders.Decode(&l) != nil {
		return
	}
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	defer signal.Stop(childEnded)

	// A report fails only if the owner is gone, which the orders show too.
	errno := k.start(l)
	_ = reports.Encode(errno)
	if l.Detach {
		return
	}
	exit := killed
	if errno == 0 {
		done := make(chan struct{})
		defer close(done)
		exit = k.watch(receive(orders, done), childEnded)
	}
	removeScratch(l.Command.Scratch)
	_ = reports.Encode(exit)
}

func (k *keeper) start(l launch) syscall.Errno {
	c := l.Command
	attr := &syscall.ProcAttr{
		Dir:   c.Dir,
		Env:   c.Env,
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	if !l.Detach {
		stdio := k.files[stdinFile : stderrFile+1]
		defer closeAll(stdio...)
		for i, file := range stdio {
			attr.Files[i] = file.Fd()
		}
		if k.family.session != 0 {
			attr.Sys = rootAttributes(c)
		}
		if !c.StopWithSignal {
			k.files[stdinWriterFile].Close()
		}
	}
	root, err := syscall.ForkExec(c.Path, append([]string{c.Path}, c.Args...), attr)
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		return errno
	}
	k.command = c
	k.root = root
	k.family.add(root)
	return 0
}

// receive delivers the owner's orders. If the owner dies, it delivers a final stop.
func receive(from *gob.Decoder, done <-chan struct{}) <-chan order {
	orders := make(chan order)
	go func() {
		for alive := true; alive; {
			var o order
			alive = from.Decode(&o) == nil
			if !alive {
				o = order{Stop: true, Grace: orphanGrace}
			}
			select {
			case orders <- o:
			case <-done:
				return
			}
		}
	}()
	return orders
}

func (k *keeper) watch(orders <-chan order, childEnded <-chan os.Signal) Exit {
	for !k.advance() {
		select {
		case o := <-orders:
			if o.CloseStdin {
				k.files[stdinWriterFile].Close()
			}
			if o.Stop {
				k.stop(o.Grace)
			}
		case <-k.signalled:
			k.command.StopWithSignal = true // the owner may still hold stdin open
			k.stop(orphanGrace)
		case <-childEnded:
		case <-k.nextScan():
		}
	}
	if k.exit == nil {
		return killed
	}
	return *k.exit
}

func (k *keeper) stop(grace time.Duration) {
	if !k.adopts {
		k.family.signal(0) // record the root's children now, while it is still their parent
	}
	if k.deadline.IsZero() && k.command.StopWithSignal {
		_ = syscall.Kill(k.root, syscall.SIGTERM) // SIGKILL follows either way
	}
	k.killWithin(grace)
}

func (k *keeper) killWithin(grace time.Duration) {
	if at := time.Now().Add(max(grace, 0)); k.deadline.IsZero() || at.Before(k.deadline) {
		k.deadline = at
	}
}

func (k *keeper) overdue() bool { return !k.deadline.IsZero() && !time.Now().Before(k.deadline) }

// advance does what is due, and reports whether the tree is gone.
func (k *keeper) advance() bool {
	rootRan := k.exit == nil
	hasChildren := k.reap()
	if k.adopts && !hasChildren {
		return true
	}
	var sig syscall.Signal // 0 only checks who is alive
	switch {
	case k.overdue():
		sig = syscall.SIGKILL
	case rootRan && k.exit != nil:
		sig = syscall.SIGTERM
		k.killWithin(leftoverGrace)
	case k.adopts:
		return false
	}
	reached, refused := k.family.signal(sig)
	if sig == syscall.SIGKILL && k.exit == nil {
		_ = syscall.Kill(k.root, sig) // even if the process table is hidden from us
	}
	// What refuses our signals, such as a command under sudo, is not waited for.
	return reached == 0 && (!hasChildren || refused > 0 && sig == syscall.SIGKILL) ||
		k.overdue() && time.Since(k.deadline) > killTimeout
}

// reap collects the children that have ended, and reports whether any remain.
func (k *keeper) reap() bool {
	which := k.root
	if k.adopts {
		which = -1
	}
	for k.adopts || k.exit == nil {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(which, &status, syscall.WNOHANG, nil)
		switch {
		case err != nil:
			return false
		case pid == 0:
			return true
		case pid == k.root && k.exit == nil:
			k.exit = &Exit{Code: status.ExitStatus()}
			if status.Signaled() {
				k.exit.Signal = status.Signal()
			}
		}
	}
	return false
}

// nextScan fires when there may be work that no event will announce.
func (k *keeper) nextScan() <-chan time.Time {
	switch {
	case k.overdue(), !k.adopts && !k.deadline.IsZero():
		return time.After(killPoll)
	case !k.deadline.IsZero():
		return time.After(time.Until(k.deadline))
	case !k.adopts:
		return time.After(watchPoll)
	default:
		return nil
	}
}
