package proctree

import (
	"context"

	"golang.org/x/sys/windows"
)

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
