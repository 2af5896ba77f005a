package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A tree is a job object, which no descendant can leave.
type tree struct {
	mu  sync.Mutex
	job windows.Handle // zero once released
}

var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// start keeps the process suspended until it is in the job, so that it cannot
// start a child outside.
func (t *tree) start(cmd *exec.Cmd) (err error) {
	if t.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return fmt.Errorf("create a job: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := t.adopt(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return fmt.Errorf("put the process in a job: %w", err)
	}
	return nil
}

func (t *tree) adopt(pid int) error {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	handle, err := windows.OpenProcess(access, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.Close(handle)
	if err := windows.AssignProcessToJobObject(t.job, handle); err != nil {
		return err
	}
	if status, _, _ := ntResumeProcess.Call(uintptr(handle)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// KillGroup ends the job.
func (t *tree) KillGroup() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = windows.TerminateJobObject(t.job, 1)
}

func (t *tree) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = windows.CloseHandle(t.job)
	t.job = 0
}

// Family lists the leader and its living descendants.
func (t *tree) Family() (family []Info, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job == 0 {
		return nil, nil
	}
	list := new(struct {
		assigned, listed uint32
		pids             [1024]uintptr
	})
	err = windows.QueryInformationJobObject(t.job, windows.JobObjectBasicProcessIdList,
		uintptr(unsafe.Pointer(list)), uint32(unsafe.Sizeof(*list)), nil)
	if err != nil {
		return nil, fmt.Errorf("list the job's processes: %w", err)
	}
	for _, pid := range list.pids[:list.listed] {
		// The system adds a console host of its own.
		if program, ok := programOf(uint32(pid)); ok && !strings.EqualFold(filepath.Base(program), "conhost.exe") {
			family = append(family, Info{int(pid), program})
		}
	}
	return family, nil
}

// programOf reports false for a process that has exited.
func programOf(pid uint32) (string, bool) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, pid)
	if err != nil {
		return "", false
	}
	defer windows.Close(handle)
	if event, _ := windows.WaitForSingleObject(handle, 0); event == windows.WAIT_OBJECT_0 {
		return "", false
	}
	path := make([]uint16, windows.MAX_LONG_PATH)
	size := uint32(len(path))
	_ = windows.QueryFullProcessImageName(handle, 0, &path[0], &size)
	return windows.UTF16ToString(path), true
}

func narrow(*os.File) error { return nil }
