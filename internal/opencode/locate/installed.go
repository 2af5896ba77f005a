package locate

import (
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
	highest := ""
	// The official plugin has the same identifier, but not our program.
	ours, _ := fs.Glob(os.DirFS(f.PluginsDir), "*/*/*/assets/bin/"+exeName(product.Name))
	for _, name := range ours {
		candidate := filepath.Join(f.PluginsDir, filepath.Dir(name), exeName(program))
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
	if _, err := os.Stat(path); err != nil || !copied {
		return CLI{Path: path, Source: Installed}, err
	}
	own, err := state.CopyPrograms(filepath.Join(f.StateDir, "opencode"), "", path)
	if err != nil {
		return CLI{}, lang.Errorf("could not copy the plugin's OpenCode: %w", err)
	}
	return CLI{Path: own, Source: Installed}, nil
}

// OfChats returns the path of the OpenCode that Ora's chats use, or "" if that is cli or unknown.
func (f *Finder) OfChats(cli CLI) string {
	path := f.loadCache().OfChats
	if !executable(path) {
		if cli.Source == Bundled || cli.Source == Installed {
			return ""
		}
		path = f.Installed()
	}
	if path == cli.Path {
		return ""
	}
	return path
}

// NoteForChats tells later processes that Ora's chats use cli. See [Finder.FollowsChats].
func (f *Finder) NoteForChats(cli CLI) {
	path := cli.Path
	if cli.Source == Bundled { // An update moves it.
		path = ""
	}
	if f.loadCache().OfChats != path {
		f.updateCache(func(c *cache) { c.OfChats = path })
	}
}
