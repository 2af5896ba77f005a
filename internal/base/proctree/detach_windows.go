package proctree

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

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
