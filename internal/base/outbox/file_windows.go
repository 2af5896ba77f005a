package outbox

import "os"

// tryWriteFile writes nothing, since any write to an anonymous pipe may wait.
func tryWriteFile(*os.File, []byte) (written int) { return 0 }
