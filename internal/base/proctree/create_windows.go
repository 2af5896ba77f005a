package proctree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// jobListAttribute is PROC_THREAD_ATTRIBUTE_JOB_LIST, which os/exec cannot
// set. With it a process is born in its job: there is no moment at which it
// could start a child outside, or be stranded by our death.
const jobListAttribute = 0x0002000D

// createProcess starts c with no console window, inside job unless that is 0.
// It inherits stdio and no other handle.
func createProcess(c Command, stdio [3]*os.File, job windows.Handle, flags uint32) (windows.Handle, error) {
	program, line, err := commandLine(c)
	if err != nil {
		return 0, err
	}
	program16, programErr := windows.UTF16PtrFromString(program)
	line16, lineErr := windows.UTF16PtrFromString(line)
	env16, envErr := environmentBlock(c.Env)
	var dir16 *uint16
	if c.Dir != "" {
		dir16, err = windows.UTF16PtrFromString(c.Dir)
	}
	if err := errors.Join(programErr, lineErr, envErr, err); err != nil {
		return 0, startError(c, err)
	}

	var handles [3]windows.Handle
	for i, file := range stdio {
		handles[i] = windows.Handle(file.Fd())
		if err := windows.SetHandleInformation(handles[i], windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT); err != nil {
			return 0, os.NewSyscallError("SetHandleInformation", err)
		}
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return 0, os.NewSyscallError("InitializeProcThreadAttributeList", err)
	}
	defer attributes.Delete()
	err = attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&handles), unsafe.Sizeof(handles))
	if err == nil && job != 0 {
		err = attributes.Update(jobListAttribute, unsafe.Pointer(&job), unsafe.Sizeof(job))
	}
	if err != nil {
		return 0, os.NewSyscallError("UpdateProcThreadAttribute", err)
	}

	startup := windows.StartupInfoEx{ProcThreadAttributeList: attributes.List()}
	startup.Cb = uint32(unsafe.Sizeof(startup))
	startup.Flags = windows.STARTF_USESTDHANDLES
	startup.StdInput, startup.StdOutput, startup.StdErr = handles[0], handles[1], handles[2]
	flags |= windows.CREATE_NO_WINDOW | windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT
	var created windows.ProcessInformation
	err = windows.CreateProcess(program16, line16, nil, nil, true, flags, &env16[0], dir16, &startup.StartupInfo, &created)
	if errors.Is(err, windows.ERROR_BAD_EXE_FORMAT) || errors.Is(err, windows.ERROR_EXE_MACHINE_TYPE_MISMATCH) {
		err = fmt.Errorf("%w: %w", syscall.ENOEXEC, err)
	}
	if err != nil {
		return 0, startError(c, err)
	}
	closeHandle(created.Thread)
	return created.Process, nil
}

func commandLine(c Command) (program, line string, err error) {
	if ext := strings.ToLower(filepath.Ext(c.Path)); ext != ".cmd" && ext != ".bat" {
		return c.Path, windows.ComposeCommandLine(append([]string{c.Path}, c.Args...)), nil
	}
	// cmd.exe would start even without the script.
	if _, err := os.Stat(c.Path); err != nil {
		return "", "", startError(c, errors.Unwrap(err))
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return "", "", os.NewSyscallError("GetSystemDirectory", err)
	}
	line, err = batchCommandLine(c.Path, c.Args)
	return filepath.Join(system, "cmd.exe"), line, err
}

// environmentBlock lays env out as Windows wants it: sorted by name, each
// entry ended by NUL, and another NUL after the last.
func environmentBlock(env []string) ([]uint16, error) {
	name := func(entry string) string {
		name, _, _ := strings.Cut(entry, "=")
		return strings.ToUpper(name)
	}
	byName := func(a, b string) int { return strings.Compare(name(a), name(b)) }
	var block []uint16
	for _, entry := range slices.SortedStableFunc(slices.Values(env), byName) {
		entry16, err := windows.UTF16FromString(entry)
		if err != nil {
			return nil, err
		}
		block = append(block, entry16...)
	}
	return append(block, 0, 0), nil
}

// closeHandle ignores the error, which only a handle that is not open causes.
func closeHandle(h windows.Handle) { _ = windows.CloseHandle(h) }
