//go:build unix

package outbox

import (
	"io"
	"os"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/loop"
)

func TestAFileTakesWhatFitsAndNeverWaits(t *testing.T) {
	for _, blocking := range []bool{false, true} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		if blocking {
			w.Fd()
		}
		tryWrite, written := New(loop.New(), w).tryWrite, 0
		for n := 1; n > 0; written += n {
			n = tryWrite(make([]byte, pipeBuf))
		}
		w.Close()
		if read, _ := io.ReadAll(r); written == 0 || len(read) != written {
			t.Errorf("blocking: %t. %d bytes were written and %d read", blocking, written, len(read))
		}
		r.Close()
	}
}
