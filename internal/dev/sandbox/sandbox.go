// Package sandbox gives OpenCode a throwaway home in which it runs offline,
// against the mock model, and touches nothing of the user's. It separates
// files and settings; it is no security boundary.
package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

// A Sandbox is a home and a workspace, with the environment that points there.
type Sandbox struct {
	Root      string
	Workspace string // an empty git repository
	Env       environ.Env
}

// New fills the folder root, which the caller removes afterwards. OpenCode's
// only provider is the one at modelURL.
func New(root, modelURL string) (*Sandbox, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	// OpenCode reports resolved paths, and macOS keeps temporary files behind a link.
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Root: root, Env: append(inherited(), offline...)}
	for _, f := range folders {
		dir := filepath.Join(root, f.path)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		for _, name := range f.variables {
			s.Env = s.Env.With(name, dir)
		}
	}
	s.Workspace, err = s.NewWorkspace("workspace")
	return s, errors.Join(err,
		s.Write(filepath.Join(s.Env.Home(), ".gitconfig"), "[user]\n\tname = Sandbox\n\temail = sandbox@localhost\n"),
		s.Write(s.ConfigFile(), mockConfig(modelURL)),
		s.SkipInstall(filepath.Dir(s.ConfigFile())))
}

var folders = []struct {
	path      string
	variables []string
}{
	{"home", []string{"HOME", "USERPROFILE"}},
	{"home/.config", []string{"XDG_CONFIG_HOME"}},
	{"home/.cache", []string{"XDG_CACHE_HOME"}},
	{"home/.local/share", []string{"XDG_DATA_HOME", "APPDATA"}},
	{"home/.local/state", []string{"XDG_STATE_HOME", "LOCALAPPDATA"}},
	{"tmp", []string{"TMPDIR", "TMP", "TEMP"}},
}

var offline = environ.Env{
	"OPENCODE_DISABLE_AUTOUPDATE=1",
	"OPENCODE_DISABLE_MODELS_FETCH=1",
	"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
	"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	"DENO_NO_UPDATE_CHECK=1",
	"npm_config_offline=true",
	"npm_config_fetch_retries=0",
}

// inherited returns what programs need in order to run at all. Everything
// else stays out, provider keys and proxies above all.
func inherited() environ.Env {
	needed := []string{"PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "LANG"}
	return slices.DeleteFunc(environ.Current(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return !slices.Contains(needed, name) && !strings.HasPrefix(name, "WINE")
	})
}

// NewWorkspace makes another empty git repository. It lays the files down
// itself, so git need not be installed.
func (s *Sandbox) NewWorkspace(name string) (string, error) {
	dir := filepath.Join(s.Root, name)
	git := filepath.Join(dir, ".git")
	return dir, errors.Join(
		s.Write(filepath.Join(git, "HEAD"), "ref: refs/heads/main\n"),
		s.Write(filepath.Join(git, "config"), "[core]\n\trepositoryformatversion = 0\n\tbare = false\n"),
		os.MkdirAll(filepath.Join(git, "objects"), 0o700),
		os.MkdirAll(filepath.Join(git, "refs", "heads"), 0o700))
}

// Write writes a file and the folders above it. A relative path is taken to
// be in the workspace.
func (s *Sandbox) Write(path, content string) error {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Workspace, path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// SkipInstall makes OpenCode 1.x believe that it has already installed its
// plugin library in a config folder, such as a workspace's .opencode.
func (s *Sandbox) SkipInstall(configDir string) error {
	return errors.Join(
		s.Write(filepath.Join(configDir, "node_modules", ".keep"), ""),
		s.Write(filepath.Join(configDir, "package-lock.json"), `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`))
}
