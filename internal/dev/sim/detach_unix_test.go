//go:build unix

package sim_test

import "syscall"

var detached = &syscall.SysProcAttr{Setsid: true}
