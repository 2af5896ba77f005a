package outbox

import "syscall"

// fileWriter writes nothing, since any write to an anonymous pipe may wait.
func fileWriter(syscall.RawConn) func([]byte) int { return func([]byte) int { return 0 } }
