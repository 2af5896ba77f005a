package proctree

import (
	"context"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const killedStatus = 137

// jobTree is a job that Windows terminates when our handle to it closes.
type jobTree struct {
	root    windows.Handle
	janitor *janitor

	mu     sync.Mutex
	job    windows.Handle // 0 once closed
	killed bool
}

func startTree(c Command, stdio *pipes) (tree, error) {
	job, err := newJob()
	if err != nil {
		return nil, err
	}
	root, err := createProcess(c, stdio.theirs, job, 0)
	if err != nil {
		closeHandle(job)
		return nil, err
	}
	return &jobTree{root: root, job: job, janitor: startJanitor(c.Scratch)}, nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, os.NewSyscallError("CreateJobObject", err)
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	// A crash must end the process, not leave it waiting on a dialog.
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
		windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
	defer pin(&limits).Unpin()
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		closeHandle(job)
		return 0, os.NewSyscallError("SetInformationJobObject", err)
	}
	return job, nil
}

func (*jobTree) stdinClosed() {}

// stop sets a timer at each call, so the earliest deadline holds. The later ones
// find the job closed.
func (t *jobTree) stop(grace time.Duration) { time.AfterFunc(grace, t.kill) }

func (t *jobTree) kill() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job != 0 && !t.killed {
		t.killed = windows.TerminateJobObject(t.job, killedStatus) == nil
	}
}

func (t *jobTree) wait() Exit {
	// Neither call can fail on a handle that CreateProcess gave us.
	var status uint32
	_, _ = windows.WaitForSingleObject(t.root, windows.INFINITE)
	_ = windows.GetExitCodeProcess(t.root, &status)
	closeHandle(t.root)

	t.mu.Lock()
	defer t.mu.Unlock()
	for end := time.Now().Add(killTimeout); time.Now().Before(end); time.Sleep(killPoll) {
		if windows.TerminateJobObject(t.job, killedStatus) != nil || activeProcesses(t.job) == 0 {
			break
		}
	}
	closeHandle(t.job)
	t.job = 0
	t.janitor.dismiss()
	if t.killed && status == killedStatus {
		return killed
	}
	return Exit{Code: int(status)}
}

func activeProcesses(job windows.Handle) uint32 {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_, _, active, _ uint32
	}
	defer pin(&accounting).Unpin()
	// On failure the count stays 0, and closing the job ends what is left.
	_ = windows.QueryInformationJobObject(job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return accounting.active
}

// pin holds a value still for a call that takes its address as a number.
func pin(pointer any) *runtime.Pinner {
	var pinner runtime.Pinner
	pinner.Pin(pointer)
	return &pinner
}

// AwaitParent returns once our parent, whose pid is given, has ended, or ctx has.
func AwaitParent(ctx context.Context, pid int) {
	parent, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return
	}
	defer windows.CloseHandle(parent) //nolint:errcheck // nothing can be done about it
	for ctx.Err() == nil {
		if event, _ := windows.WaitForSingleObject(parent, 500); event != uint32(windows.WAIT_TIMEOUT) {
			return
		}
	}
}

// CanDetach reports whether what [Detach] starts outlives whoever has started us. Ora runs us in
// a job object that ends with it, and lets nothing out.
func CanDetach() bool {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	err := windows.QueryInformationJobObject(0, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)), nil)
	const waysOut = windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK | windows.JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK
	flags := limits.BasicLimitInformation.LimitFlags
	return err != nil || flags&windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE == 0 || flags&waysOut != 0
}
