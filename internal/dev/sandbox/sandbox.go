// Package sandbox gives OpenCode a throwaway home in which it runs offline,
// against the mock model, and touches nothing of the user's. It separates
// files and settings; it is no security boundary.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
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
	root, err := realpath.Of(root)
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
	"ORA_OPENCODE_LANGUAGE=en",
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
		s.Write(filepath.Join(configDir, "package-lock.json"),
			`{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`))
}

// The models of a new sandbox.
const (
	DefaultModel = "mock/m1"
	OtherModel   = "mock/m2" // has the variants low and high
)

// mockConfig is in the format of OpenCode 1.x, which 2.x reads too. Without
// $schema, 1.x would rewrite the file to add it.
func mockConfig(modelURL string) string {
	return fmt.Sprintf(`{
  "$schema": "https://opencode.ai/config.json",
  "model": %q,
  "enabled_providers": ["mock"],
  "provider": {"mock": {
    "npm": "@ai-sdk/openai-compatible",
    "name": "Mock",
    "options": {"baseURL": %q, "apiKey": "test"},
    "models": {
      "m1": {"name": "Mock One", "limit": {"context": 100000, "output": 4096}},
      "m2": {"name": "Mock Two", "limit": {"context": 100000, "output": 4096}, "reasoning": true,
             "variants": {"low": {"reasoningEffort": "low"}, "high": {"reasoningEffort": "high"}}}
    }
  }}
}
`, DefaultModel, modelURL)
}

// ConfigFile returns the path of OpenCode's global config.
func (s *Sandbox) ConfigFile() string {
	return filepath.Join(s.Env.ConfigHome(), "opencode", "opencode.json")
}

// Configure merges JSON such as {"permission":{"bash":"ask"}} into the global
// config. A null removes its key. Keys come out sorted; where their order
// matters, write [Sandbox.ConfigFile] whole.
func (s *Sandbox) Configure(patch string) error {
	current, err := os.ReadFile(s.ConfigFile())
	if err != nil {
		return err
	}
	var config, changes map[string]any
	if err := json.Unmarshal(current, &config); err != nil {
		return fmt.Errorf("read %s: %w", s.ConfigFile(), err)
	}
	if err := json.Unmarshal([]byte(patch), &changes); err != nil {
		return fmt.Errorf("read the config patch: %w", err)
	}
	merged, err := json.MarshalIndent(merge(config, changes), "", "  ")
	if err != nil {
		return err
	}
	return s.Write(s.ConfigFile(), string(merged)+"\n")
}

func merge(into, changes map[string]any) map[string]any {
	if into == nil {
		into = map[string]any{}
	}
	for key, change := range changes {
		switch change := change.(type) {
		case nil:
			delete(into, key)
		case map[string]any:
			inner, _ := into[key].(map[string]any)
			into[key] = merge(inner, change)
		default:
			into[key] = change
		}
	}
	return into
}

// Executable returns the file name that a program has on this platform.
func Executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

// Checkout returns the root of the plugin's repository, if dir is inside it.
func Checkout(dir string) (root string, found bool) {
	for dir, _ = filepath.Abs(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "assets", "main.js")); err == nil {
			return dir, true
		}
	}
	return "", false
}

// PlaceProgram makes the program at source available as dir/name[.exe], and
// returns that path. The program sees the new path as its own. It may be a
// hard link: replace it, and never change it in place.
func PlaceProgram(source, dir, name string) (string, error) {
	source, err := realpath.Of(source)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, Executable(name))
	// Windows cannot delete a link to a program that is running.
	if runtime.GOOS != "windows" && os.Link(source, path) == nil {
		return path, nil
	}
	return path, copyProgram(source, path)
}

func copyProgram(source, path string) error {
	// A child forked meanwhile would hold the copy open, making it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
