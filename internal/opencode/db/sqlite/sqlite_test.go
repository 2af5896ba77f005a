package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// The sample was copied from under a SQLite connection in mid-transaction. Its
// pages have 512 bytes, so that small tables need interior and overflow pages.
const sample = "testdata/open.db"

// copyOf copies those of the sample's files that have an edit.
func copyOf(t *testing.T, edits map[string]func([]byte) []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "copy.db")
	for suffix, edit := range edits {
		content, err := os.ReadFile(sample + suffix)
		if err = errors.Join(err, os.WriteFile(path+suffix, edit(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return path
}

func same(content []byte) []byte { return content }

func want(t *testing.T, path, name string, rows ...Row) {
	t.Helper()
	if got, err := table(path, name); err != nil || !reflect.DeepEqual(got, rows) {
		t.Errorf("%s: got %v, %v; want %v", name, got, err, rows)
	}
}

func TestEveryKindOfValue(t *testing.T) {
	want(t, sample, "kinds", Row{nil, int64(0), int64(1), int64(-2), int64(70000), int64(1800000000000), 1.5, "Zoë", []byte{0, 255}})
}

func TestRowsAcrossManyPages(t *testing.T) {
	var rows []Row
	for n := range 40 {
		rows = append(rows, Row{int64(n), strings.Repeat("x", n*n)})
	}
	want(t, sample, "many", rows...)
}

func TestOnlyCommitsInTheLogCount(t *testing.T) {
	want(t, sample, "login", Row{"committed"})
	want(t, sample, "late", Row{"here"})
	want(t, sample, "chat")
	want(t, copyOf(t, map[string]func([]byte) []byte{"": same}), "login", Row{"old"})
}

func TestALogLongerThanOneIndexBlock(t *testing.T) {
	const filler = (indexBlockSize/2 - indexStart) / 4 // frames of no page, which push the real ones into the second block
	want(t, copyOf(t, map[string]func([]byte) []byte{
		"": same,
		"-wal": func(log []byte) []byte {
			return append(append(log[:logHeaderSize:logHeaderSize], make([]byte, filler*(frameHeaderSize+512))...), log[logHeaderSize:]...)
		},
		"-shm": func(index []byte) []byte {
			longer := make([]byte, 2*indexBlockSize)
			copy(longer, index[:indexStart])
			copy(longer[indexBlockSize:], index[indexStart:])
			binary.NativeEndian.PutUint32(longer[16:], filler+binary.NativeEndian.Uint32(index[16:]))
			return longer
		},
	}), "login", Row{"committed"})
}

func TestFailures(t *testing.T) {
	only := func(content string) string {
		return copyOf(t, map[string]func([]byte) []byte{"": func([]byte) []byte { return []byte(content) }})
	}
	for path, want := range map[string]error{
		"testdata/absent.db": fs.ErrNotExist,
		sample:               ErrNoTable,
		only(""):             ErrNoTable,
		only("some text"):    errDamaged,
	} {
		if _, err := table(path, "absent"); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}
	unindexed := copyOf(t, map[string]func([]byte) []byte{"": same, "-wal": same})
	if rows, err := table(unindexed, "login"); err == nil {
		t.Errorf("a log without an index gave %v", rows)
	}
}

func TestDamageGivesErrorsAndNoPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	damage := func(content []byte) []byte {
		for range 20 {
			content[random.IntN(len(content))] = byte(random.Uint32())
		}
		return content
	}
	failures := 0
	for range 200 {
		path := copyOf(t, map[string]func([]byte) []byte{"": damage, "-wal": damage, "-shm": damage})
		if _, err := table(path, "many"); err != nil {
			failures++
		}
	}
	if failures == 0 {
		t.Error("no damage was noticed")
	}
}

func table(path, name string, columns ...string) ([]Row, error) {
	return Fold(path, name, columns, func(rows *[]Row, row Row) { *rows = append(*rows, row) })
}

func TestAChainOfPagesThatLoopsIsDamage(t *testing.T) {
	// A row of a terabyte, which spills into page 2, which spills into itself.
	const size, pageSize = 1 << 40, 512
	file, err := os.Create(filepath.Join(t.TempDir(), "loop.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	page := bytes.Repeat([]byte{0, 0, 0, 2}, pageSize/4)
	if _, err := file.WriteAt(page, pageSize); err != nil {
		t.Fatal(err)
	}
	db := &database{file: file, pageSize: pageSize, usable: pageSize, seen: map[uint32]bool{}}
	const local = 39 // how much of it the cell holds
	cell := slices.Concat([]byte{0xa0, 0x80, 0x80, 0x80, 0x80, 0, 1}, make([]byte, local), page[:4])
	if err := db.row(&cursor{rest: cell}, nil); !errors.Is(err, errDamaged) || !db.seen[2] {
		t.Errorf("got %v after reading pages %v", err, db.seen)
	}
}

func TestOnlyAWriterThatOverwritesSpoilsAReading(t *testing.T) {
	const commits, salts = 8, 32 // places in the index
	for why, c := range map[string]struct {
		changed []int
		want    int
	}{
		"a commit":                {[]int{commits}, 1},
		"a commit and checkpoint": {[]int{commits, indexCheckpoint + 1}, 2},
		"a new log":               {[]int{salts}, 2},
	} {
		path := copyOf(t, map[string]func([]byte) []byte{"": same, "-wal": same, "-shm": same})
		index, err := os.ReadFile(path + "-shm")
		log, logErr := os.ReadFile(path + "-wal")
		for _, place := range c.changed {
			index[place]++
		}
		copy(log[16:24], index[salts:])
		readings := 0
		rows, readErr := Fold(path, "login", nil, func(rows *int, _ Row) {
			*rows++
			readings++
			err = errors.Join(err, os.WriteFile(path+"-shm", index, 0o600), os.WriteFile(path+"-wal", log, 0o600))
		})
		if err := errors.Join(err, logErr, readErr); err != nil || rows != 1 || readings != c.want {
			t.Errorf("%s: %d rows after %d readings, want 1 after %d: %v", why, rows, readings, c.want, err)
		}
	}
}
