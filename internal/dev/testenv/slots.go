package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// takeSlot waits until the machine has room for another test on the real
// OpenCode, which keeps a core busy for most of its time. There is one slot
// more than there are cores, to fill the time that such tests spend waiting.
// A slot is a locked file, because each package's tests are a process apart.
func takeSlot(t testing.TB) {
	t.Helper()
	cache, err := os.UserCacheDir()
	Check(t, err)
	dir := filepath.Join(cache, "ora-opencode", "test-slots")
	Check(t, os.MkdirAll(dir, 0o700))
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		for i := range runtime.GOMAXPROCS(0) + 1 {
			slot := flock.New(filepath.Join(dir, fmt.Sprint(i)))
			taken, err := slot.TryLock()
			Check(t, err)
			if taken {
				t.Cleanup(func() { Check(t, slot.Close()) })
				t.Logf("waited %.1fs for a free core", time.Since(began).Seconds())
				return
			}
		}
	}
}
