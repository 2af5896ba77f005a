package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func increment(n *int) error { *n++; return nil }

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	file := File[int]{Path: filepath.Join(t.TempDir(), "new", "count.json"), Format: 1}
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if err := file.Update(increment); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got, err := file.Load(); got != 20 || err != nil {
		t.Errorf("Load = %d, %v, want 20", got, err)
	}
}

func TestUnreadableFilesAreReportedAndKept(t *testing.T) {
	for content, complaint := range map[string]string{
		`{"format":2,"data":"new shape"}`: "update ora-opencode",
		`{"format":1,"data":`:             "is damaged",
		`{"format":1,"data":"text"}`:      "is damaged",
		`{"data":1}`:                      "names no format",
	} {
		file := File[int]{Path: filepath.Join(t.TempDir(), "count.json"), Format: 1}
		if err := WriteFile(file.Path, []byte(content)); err != nil {
			t.Fatal(err)
		}
		if err := file.Update(increment); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("updating %s: got %v, want an error with %q", content, err, complaint)
		}
		if after, _ := os.ReadFile(file.Path); string(after) != content {
			t.Errorf("%s became %s", content, after)
		}
	}
}

func TestAFileSavedByNotepadOpens(t *testing.T) {
	file := File[int]{Path: filepath.Join(t.TempDir(), "count.json"), Format: 1}
	if err := WriteFile(file.Path, []byte("\ufeff{\r\n\"format\": 1,\r\n\"data\": 7\r\n}\r\n")); err != nil {
		t.Fatal(err)
	}
	if got, err := file.Load(); got != 7 || err != nil {
		t.Errorf("Load = %d, %v, want 7", got, err)
	}
}

func TestRemovedFilesLeaveNothingOfTheirOwn(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.json", "b.json"} {
		file := File[int]{Path: filepath.Join(dir, name), Format: 1}
		if err := errors.Join(file.Update(increment), file.Update(func(*int) error { return ErrRemove })); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != ".lock" {
		t.Errorf("the folder holds %v", left)
	}
}
