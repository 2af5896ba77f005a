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
		if err := windows.SetHandleInformation(handles[i], windows.HANDLE_FLAG_INHERIT,
			windows.HANDLE_FLAG_INHERIT); err != nil {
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
	startup.StdInput = handles[0]
	startup.StdOutput = handles[1]
	startup.StdErr = handles[2]
	flags |= windows.CREATE_NO_WINDOW | windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT
	var created windows.ProcessInformation
	err = windows.CreateProcess(program16, line16, nil, nil, true, flags, &env16[0], dir16,
		&startup.StartupInfo, &created)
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

// batchCommandLine returns the command line on which cmd.exe runs a .cmd or
// .bat file. Inside quotes cmd.exe takes everything as text except a quote, a
// line break and %NAME%, and none of those can be escaped there.
func batchCommandLine(script string, args []string) (string, error) {
	if strings.Count(script, "%") > 1 {
		return "", fmt.Errorf("cmd.exe would read part of the path %s as a variable; "+
			"use a folder without %% in its name, or an .exe", script)
	}
	words := []string{`"` + script + `"`}
	for i, arg := range args {
		if strings.ContainsAny(arg, "\"%\r\n\x00") {
			return "", fmt.Errorf("argument %d holds a quote, a %% or a line break, "+
				"which cmd.exe cannot pass to %s; use an .exe", i+1, script)
		}
		words = append(words, quoteForBatch(arg))
	}
	// No AutoRun commands (/d), no !NAME! (/v:off), and only the outer quotes removed (/s).
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

// quoteForBatch leaves plain words bare, since scripts compare %1 with them.
func quoteForBatch(arg string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	// To the program behind the script, a final backslash would escape the quote.
	backslashes := arg[len(strings.TrimRight(arg, `\`)):]
	return `"` + arg + backslashes + `"`
}

// Detach starts a program that outlives this process, its shell and its
// console, with no input or output. If we run in a job that lets nothing
// break away, the program ends with that job. StopWithSignal and Scratch do
// not apply.
func Detach(c Command) error {
	process, err := startDetached(c, nil)
	if err == nil {
		closeHandle(process)
	}
	return err
}

// startDetached connects the null device to all of stdio but a given stdin.
func startDetached(c Command, stdin *os.File) (windows.Handle, error) {
	c, err := resolve(c)
	if err != nil {
		return 0, err
	}
	stdio := [3]*os.File{stdin}
	for i := range stdio {
		if stdio[i] != nil {
			continue
		}
		if stdio[i], err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
			return 0, err
		}
		defer stdio[i].Close()
	}
	process, err := createProcess(c, stdio, 0, windows.CREATE_NEW_PROCESS_GROUP|windows.CREATE_BREAKAWAY_FROM_JOB)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return createProcess(c, stdio, 0, windows.CREATE_NEW_PROCESS_GROUP)
	}
	return process, err
}
