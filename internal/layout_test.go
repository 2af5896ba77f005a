package internal_test

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// These limits keep the tree readable. The layers are enforced in .golangci.yml.
const (
	maxFolders      = 12
	maxPackageLines = 2500
)

func TestInternalHasFewFolders(t *testing.T) {
	entries, err := os.ReadDir(".")
	testenv.Check(t, err)
	folders := slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !entry.IsDir() })
	if len(folders) > maxFolders {
		t.Errorf("internal/ has %d folders, and may have %d: put the new package inside its layer", len(folders), maxFolders)
	}
}

func TestNoPackageIsTooLong(t *testing.T) {
	checkout := os.DirFS("..")
	lines := map[string]int{} // of source for every platform, by package
	for _, top := range []string{"acp", "bundle", "cmd", "discovery", "internal"} {
		testenv.Check(t, fs.WalkDir(checkout, top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(checkout, name)
			lines[path.Dir(name)] += bytes.Count(source, []byte("\n"))
			return err
		}))
	}
	for pkg, n := range lines {
		if n > maxPackageLines {
			t.Errorf("%s has %d lines of source, and may have %d: split it", pkg, n, maxPackageLines)
		}
	}
}
