package locate

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// cache is kept on disk for our next process. All of it can be learnt again, so
// a file that cannot be read or written costs only time.
type cache struct {
	Versions  map[string]knownVersion `json:"versions,omitempty"` // by path
	ShellPath []string                `json:"shellPath,omitempty"`
}

type knownVersion struct {
	Stamp   string `json:"stamp"`
	Version string `json:"version"`
	Major   int    `json:"major"`
}

func (f *Finder) cacheFile() state.File[cache] {
	return state.File[cache]{Path: filepath.Join(f.StateDir, "cli.json"), Format: 1}
}

// CacheError reports why the cache on disk cannot be used, if so.
func (f *Finder) CacheError() error {
	if _, err := f.cacheFile().Load(); f.StateDir != "" && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *Finder) loadCache() cache {
	if f.StateDir == "" {
		return cache{}
	}
	c, _ := f.cacheFile().Load()
	return c
}

func (f *Finder) updateCache(change func(*cache)) {
	if f.StateDir == "" {
		return
	}
	_ = f.cacheFile().Update(func(c *cache) error {
		if c.Versions == nil {
			c.Versions = map[string]knownVersion{}
		}
		change(c)
		return nil
	})
}
