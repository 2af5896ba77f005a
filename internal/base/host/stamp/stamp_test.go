package stamp

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestStampFollowsWritesAndNotReads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	after := func(err error) string {
		t.Helper()
		info, statErr := os.Stat(path)
		if err := errors.Join(err, statErr); err != nil {
			t.Fatal(err)
		}
		return Of(info)
	}
	save := func(content string, modified time.Time) error {
		return errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, modified, modified))
	}
	packed := time.Date(1985, 10, 26, 0, 0, 0, 0, time.UTC)
	first := after(save("one", packed))
	if _, err := os.ReadFile(path); after(err) != first {
		t.Error("reading changed the stamp")
	}
	if after(save("three", packed)) == first {
		t.Error("another size went unnoticed")
	}
	if after(save("two", packed.Add(time.Hour))) == first {
		t.Error("another time went unnoticed")
	}
}
