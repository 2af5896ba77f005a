package config

import (
	"io/fs"
	"net"
	"os"
	"testing"
)

// The socket stands in for /dev/null, to which people link a config to blank it.
func TestOnlyAnOrdinaryFileIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir()) // A socket's path must be short.
	socket, err := net.Listen("unix", "opencode.json")
	if err != nil {
		t.Skip(err)
	}
	defer socket.Close()
	refusal := ReplaceFile("opencode.json", []byte("{}"))
	if info, err := os.Lstat("opencode.json"); refusal == nil || err != nil || info.Mode()&fs.ModeType == 0 {
		t.Errorf("it was replaced: %v, %v", refusal, err)
	}
}
