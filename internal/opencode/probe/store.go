package probe

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// The store drops the lists that were saved longest ago to stay within these.
const (
	maxFiles = 2500
	maxBytes = 32 << 20
)

// store is a [discovery.Store] with two files for each answer: the workspace's own, and one
// for any workspace with the same inputs.
type store struct {
	dir  string
	log  *slog.Logger
	hide func(fingerprint string) (string, error)
}

// entry is a file's content.
type entry struct {
	discovery.Saved
	// CommandInputs is the keyed hash of the fingerprint for which the commands hold.
	CommandInputs string `json:"commandInputs"`
}

// NewStore returns the lists that are saved in the launcher's state folder.
func NewStore(l *opencode.Launcher) discovery.Store {
	return &store{dir: filepath.Join(l.StateDir, "lists"), log: l.Log, hide: l.Hide}
}

func (s *store) file(dir, inputs string) (state.File[entry], error) {
	name, err := s.hide(dir + "\x00" + inputs)
	return state.File[entry]{Path: filepath.Join(s.dir, name+".json"), Format: 1}, err
}

func (s *store) Load(dir string, inputs discovery.Inputs) (discovery.Saved, bool) {
	commands, _ := s.hide(inputs.Commands) // Without a key there is no file either.
	for _, owner := range []string{dir, ""} {
		file, err := s.file(owner, inputs.Models)
		if err != nil {
			break
		}
		saved, err := file.Load()
		if err != nil || len(saved.Models) == 0 {
			continue
		}
		if saved.CommandInputs != commands {
			saved.Commands = nil
		}
		if owner != dir {
			saved.Probed = time.Time{}
		}
		return saved.Saved, true
	}
	return discovery.Saved{}, false
}

func (s *store) Save(dir string, inputs discovery.Inputs, saved discovery.Saved) {
	commands, _ := s.hide(inputs.Commands)
	for _, owner := range []string{dir, ""} {
		file, err := s.file(owner, inputs.Models)
		switch {
		case err != nil:
		case len(saved.Models) == 0:
			err = os.RemoveAll(file.Path)
		default:
			err = file.Save(entry{saved, commands})
		}
		if err != nil {
			s.log.Info("could not save a list of models", "error", err)
			return
		}
	}
	s.prune()
}

func (s *store) prune() {
	entries, _ := os.ReadDir(s.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // Another process may have removed it.
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for i, file := range files {
		size += file.Size()
		if i >= maxFiles || size > maxBytes {
			_ = os.Remove(filepath.Join(s.dir, file.Name()))
		}
	}
}
