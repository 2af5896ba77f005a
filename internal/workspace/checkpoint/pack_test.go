package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func store(t *testing.T, p *Pack, content string) Version {
	t.Helper()
	v := Version{Digest: digestOf([]byte(content)), Exists: true}
	if err := errors.Join(p.Put(v, []byte(content)), p.Flush()); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAPackOutlivesAnUnfinishedRecordAndNoticesDamage(t *testing.T) {
	folder := t.TempDir()
	open := func() *Pack {
		p := OpenPack(folder)
		t.Cleanup(p.Close)
		return p
	}
	first, second := open(), open()
	damaged := store(t, first, "to be damaged")
	shared := store(t, second, "from another process")
	cut := store(t, first, "cut short by a full disk")
	path := filepath.Join(folder, packName)
	content, _ := os.ReadFile(path)
	content[headerSize+4] ^= 1
	if err := os.WriteFile(path, content[:len(content)-3], 0o600); err != nil {
		t.Fatal(err)
	}
	later := store(t, open(), "later")

	reader := open()
	for v, want := range map[Version]string{damaged: "", shared: "from another process", cut: "", later: "later"} {
		if got, err := reader.Get(v); string(got) != want || errors.Is(err, ErrLost) != (want == "") {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}
