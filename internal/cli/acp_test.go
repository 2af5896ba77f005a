package cli

import (
	"io"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

func TestACPEndsWithItsInputEvenIfNobodyReadsItsOutput(t *testing.T) {
	dir := t.TempDir()
	env := environ.Env(nil).With("ORA_OPENCODE_STATE_DIR", dir).With("ORA_OPENCODE_BIN", filepath.Join(dir, "absent"))
	synctest.Test(t, func(t *testing.T) {
		stdin, requests := io.Pipe()
		unread, stdout := io.Pipe()
		status := make(chan int, 1)
		go func() {
			status <- (&app{env: env, stdin: stdin, stdout: stdout, stderr: io.Discard}).execute(t.Context(), []string{"acp"})
		}()
		_, _ = requests.Write(acp.NewRequest(1, acp.MethodInitialize, struct{}{}).Line())
		synctest.Wait()
		requests.Close()
		time.Sleep(time.Minute)
		if len(status) == 0 || <-status != statusDone {
			t.Error("it did not end well")
		}
		unread.Close()
	})
}
