package locate

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// memory is what one process leaves for the next. All of it can be learnt
// again, so a file that cannot be read or written costs only time.
type memory struct {
	Versions  map[string]knownVersion `json:"versions,omitempty"` // by path
	ShellPath []string                `json:"shellPath,omitempty"`
}

type knownVersion struct {
	Stamp   string `json:"stamp"`
	Version string `json:"version"`
	Major   int    `json:"major"`
}

func (f *Finder) memoryFile() state.File[memory] {
	return state.File[memory]{Path: filepath.Join(f.StateDir, "cli.json"), Format: 1}
}

// MemoryError reports why what was remembered on disk cannot be used, if so.
func (f *Finder) MemoryError() error {
	if _, err := f.memoryFile().Load(); f.StateDir != "" && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *Finder) recall() memory {
	if f.StateDir == "" {
		return memory{}
	}
	m, _ := f.memoryFile().Load()
	return m
}

func (f *Finder) remember(change func(*memory)) {
	if f.StateDir == "" {
		return
	}
	_ = f.memoryFile().Update(func(m *memory) error {
		if m.Versions == nil {
			m.Versions = map[string]knownVersion{}
		}
		change(m)
		return nil
	})
}
