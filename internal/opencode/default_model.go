package opencode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// precedenceRules says which of a generation's configs wins.
type precedenceRules interface {
	// precedence returns the user's config files for the workspace dir, which
	// need not exist. Each overrides those before it. The global ones apply in
	// every workspace, and come first.
	precedence(env environ.Env, dir string) (global, others []string)
}

// ModelChange is what [Launcher.SetDefaultModel] did.
type ModelChange struct {
	Model string `json:"model"`
	File  string `json:"file"`
	// Previous is what the file named before, if anything.
	Previous string `json:"previous,omitempty"`
}

// SetDefaultModel writes model into the config that decides the default in the
// workspace dir: the one whose model is in force, or else the user's global one.
// No other byte of the file changes.
func (l *Launcher) SetDefaultModel(ctx context.Context, dir, model string) (ModelChange, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return ModelChange{}, err
	}
	config, err := decidingConfig(generationOf(cli), l.Env, dir)
	switch {
	case err != nil:
		return ModelChange{}, err
	case config.path == inlineConfig:
		return ModelChange{}, fmt.Errorf("%s sets the model, and overrides every file: change it there", inlineConfig)
	case filepath.Dir(config.path) == managedFolder(l.Env):
		return ModelChange{}, fmt.Errorf("%s sets the model for everyone on this machine: ask its administrator to change it", config.path)
	}
	change := ModelChange{Model: model, File: config.path, Previous: config.model()}
	if change.Previous == model {
		return change, nil
	}
	if err := replaceFile(config.path, config.withModel(model)); err != nil {
		return ModelChange{}, fmt.Errorf(`%w: set "model" in %s yourself`, err, config.path)
	}
	return change, nil
}

// decidingConfig returns the config whose model is in force in dir, or else the
// user's global one.
func decidingConfig(gen precedenceRules, env environ.Env, dir string) (configText, error) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for _, path := range configsIn(managedFolder(env)) {
		if managed, _ := readConfigText(path); managed.model() != "" {
			return managed, nil
		}
	}
	if inline, _ := parseConfigText(inlineConfig, []byte(env.Get(inlineConfig))); inline.model() != "" {
		return inline, nil
	}
	global, others := gen.precedence(env, dir)
	for _, path := range slices.Backward(slices.Concat(global, others)) {
		if config, err := readConfigText(path); err != nil || config.model() != "" {
			return config, err
		}
	}
	// Both generations read the last two, and V1 alone any before them.
	plain, commented := global[len(global)-2], global[len(global)-1]
	if _, err := os.Stat(commented); err == nil {
		return readConfigText(commented)
	}
	return readConfigText(plain)
}

// precedence has the outermost .opencode folder win, unlike the files beside them.
func (g *v1) precedence(env environ.Env, dir string) (global, others []string) {
	folder := configFolder(env)
	project := g.layout(env, dir).project
	return append([]string{filepath.Join(folder, "config.json")}, configsIn(folder)...), slices.Concat(
		[]string{fromDir(dir, env.Get("OPENCODE_CONFIG"))},
		configsIn(reversed(project)...),
		configsIn(dotFolders(append(project, env.Home()))...),
		configsIn(fromDir(dir, env.Get("OPENCODE_CONFIG_DIR"))),
	)
}

func (g *v2) precedence(env environ.Env, dir string) (global, others []string) {
	project := reversed(g.layout(env, dir).project)
	return configsIn(g.globalFolder(env, dir)), slices.Concat(
		[]string{fromDir(dir, env.Get("OPENCODE_CONFIG"))},
		configsIn(project...),
		configsIn(dotFolders(project)...),
	)
}

func dotFolders(parents []string) (folders []string) {
	for _, parent := range parents {
		folders = append(folders, filepath.Join(parent, ".opencode"))
	}
	return folders
}

func reversed(list []string) []string {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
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
