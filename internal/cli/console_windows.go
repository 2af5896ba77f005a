package cli

import "golang.org/x/sys/windows"

// An old console prints escape sequences as they are, unless it is asked to obey them.
func init() {
	for _, stream := range []windows.Handle{windows.Stdout, windows.Stderr} {
		var mode uint32
		if windows.GetConsoleMode(stream, &mode) == nil {
			// Windows 10 and later can.
			_ = windows.SetConsoleMode(stream, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
		}
	}
}
