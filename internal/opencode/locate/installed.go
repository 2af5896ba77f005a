package locate

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Installed returns the OpenCode in the highest version of our package that Ora has, or "".
// Ora keeps a package in <namespace>/<identifier>/<version>.
func (f *Finder) Installed() (path string) {
	if f.PluginsDir == "" {
		return ""
	}
	suffix := ""
	highest := ""
	if onWindows {
		suffix = ".exe"
	}
	// The official plugin has the same identifier, but not our program.
	ours, _ := fs.Glob(os.DirFS(f.PluginsDir), "*/*/*/assets/bin/"+product.Name+suffix)
	for _, name := range ours {
		candidate := filepath.Join(f.PluginsDir, filepath.Dir(name), program+suffix)
		version := "v" + strings.Split(name, "/")[2]
		if executable(candidate) && semver.Compare(version, highest) > 0 {
			path = candidate
			highest = version
		}
	}
	return path
}

// borrow returns a package's OpenCode, or a copy. Windows cannot remove a program that
// runs, so there the original would keep Ora from updating the plugin.
func (f *Finder) borrow(path string, copied bool) (CLI, error) {
	info, err := os.Stat(path)
	if err != nil || !copied {
		return CLI{Path: path, Source: Installed}, err
	}
	copies := filepath.Join(f.StateDir, "opencode")
	own := filepath.Join(copies, fmt.Sprint(info.Size(), "-", info.ModTime().Unix()), filepath.Base(path))
	if !executable(own) {
		earlier, _ := os.ReadDir(copies)
		for _, entry := range earlier {
			if entry.Name() != filepath.Base(filepath.Dir(own)) {
				_ = os.RemoveAll(filepath.Join(copies, entry.Name())) // One that still runs goes next time.
			}
		}
		if err := state.CopyProgram(path, own); err != nil && !executable(own) { // Another process may have been first.
			return CLI{}, lang.Errorf("could not copy the plugin's OpenCode: %w", err)
		}
	}
	return CLI{Path: own, Source: Installed}, nil
}
