package proctree

// TryWrite writes nothing, since any write to an anonymous pipe may wait.
func (inputPipe) TryWrite([]byte) (written int) { return 0 }
