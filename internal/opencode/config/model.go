package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// ModelChange is what [Workspace.SetDefaultModel] did.
type ModelChange struct {
	Model string `json:"model"`
	File  string `json:"file"`
	// Previous is what the file named before, if anything.
	Previous string `json:"previous,omitempty"`
}

// SetDefaultModel writes model into the config that decides the default: the one
// whose model is in force, or else the user's global one. No other byte of the
// file changes.
func (w Workspace) SetDefaultModel(ctx context.Context, model string) (ModelChange, error) {
	var fileErr error // only read once Read has succeeded
	file, err := Read(ctx, w, func(s Snapshot) (file editable) {
		file, fileErr = s.decidingFile()
		return file
	})
	switch {
	case err != nil:
		return ModelChange{}, err
	case fileErr != nil:
		return ModelChange{}, fileErr
	case file.path == inlineVariable:
		return ModelChange{}, fmt.Errorf("%s sets the model, and overrides every file: change it there", inlineVariable)
	case filepath.Dir(file.path) == ManagedFolder(w.Env):
		return ModelChange{}, fmt.Errorf("%s sets the model for everyone on this machine: ask its administrator to change it", file.path)
	}
	change := ModelChange{Model: model, File: file.path, Previous: file.model()}
	if change.Previous == model {
		return change, nil
	}
	if err := replaceFile(file.path, file.withModel(model)); err != nil {
		return ModelChange{}, fmt.Errorf(`%w: set "model" in %s yourself`, err, file.path)
	}
	return change, nil
}

// DefaultModel returns the default that is in force, as it is written, and the
// config that names it. The model is "" if no config that can be read does.
func (s Snapshot) DefaultModel() (model, path string) {
	file, _ := s.decidingFile()
	return file.model(), file.path
}

// decidingFile returns the config whose model is in force, or else the user's
// global one.
func (s Snapshot) decidingFile() (editable, error) {
	for _, path := range FilesIn(ManagedFolder(s.Env)) {
		if managed, _ := readEditable(path); managed.model() != "" {
			return managed, nil
		}
	}
	if inline, _ := parseEditable(inlineVariable, []byte(s.Env.Get(inlineVariable))); inline.model() != "" {
		return inline, nil
	}
	resolved, _ := filepath.EvalSymlinks(s.Dir)
	global, others := s.Rules.Precedence(s.Env, cmp.Or(resolved, s.Dir))
	for _, path := range slices.Backward(slices.Concat(global, others)) {
		if file, err := readEditable(path); err != nil || file.model() != "" {
			return file, err
		}
	}
	plain, commented := global[len(global)-2], global[len(global)-1]
	if _, err := os.Stat(commented); err == nil {
		return readEditable(commented)
	}
	return readEditable(plain)
}

// replaceFile changes a file of the user's in one step. Its mode stays, and so
// does a link to it.
func replaceFile(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if _, err := os.Lstat(path); err == nil {
		return errors.New("it is a link to nothing")
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode()
	}
	if !mode.IsRegular() {
		return errors.New("the config is no ordinary file")
	}
	if mode&0o200 == 0 {
		return errors.New("the config is read-only")
	}
	if err := state.WriteFile(path, content); err != nil {
		return err
	}
	return os.Chmod(path, mode.Perm())
}
