package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// A Layout is where one generation looks for its settings, for one workspace.
type Layout struct {
	Files     []string // config files, which need not exist
	Folders   []string // config folders that exist, with plugins, commands and skills
	Project   []string // the workspace, then those folders above it that count
	Recent    string   // the file with the models last chosen in the terminal, if that decides the default
	Catalogue string   // the file that lists the known models, or ""
}

// AddFolder adds a config folder, if it exists.
func (l *Layout) AddFolder(folder string) {
	if info, err := os.Stat(folder); err == nil && info.IsDir() && !slices.Contains(l.Folders, folder) {
		l.Folders = append(l.Folders, folder)
		l.Files = append(l.Files, FilesIn(folder)...)
	}
}

// FilesIn returns the config files that folders may hold. It skips an empty name.
func FilesIn(folders ...string) (files []string) {
	for _, folder := range folders {
		if folder != "" {
			files = append(files, filepath.Join(folder, "opencode.json"), filepath.Join(folder, "opencode.jsonc"))
		}
	}
	return files
}

// AddProject adds OPENCODE_CONFIG, then dir and the folders above it, up to the
// first for which isTop is true. If links lead to dir, its real path counts too.
func (l *Layout) AddProject(env environ.Env, dir string, isTop func(folder string) bool) {
	if path := env.Get("OPENCODE_CONFIG"); path != "" {
		l.Files = append(l.Files, Resolve(dir, path))
	}
	if dir == "" || env.IsOn("OPENCODE_DISABLE_PROJECT_CONFIG") {
		return
	}
	resolved, _ := realpath.Of(dir)
	for _, folder := range []string{dir, cmp.Or(resolved, dir)} {
		for ; !slices.Contains(l.Project, folder); folder = filepath.Dir(folder) {
			l.Project = append(l.Project, folder)
			l.Files = append(l.Files, FilesIn(folder)...)
			l.AddFolder(filepath.Join(folder, ".opencode"))
			if isTop(folder) {
				break
			}
		}
	}
}

// IsRepository reports whether a folder is the top of one.
func IsRepository(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, ".git"))
	return err == nil
}

// ManagedFolder holds an administrator's config.
func ManagedFolder(env environ.Env) string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/opencode"
	case "windows":
		return filepath.Join(cmp.Or(env.Get("ProgramData"), `C:\ProgramData`), "opencode")
	default:
		return "/etc/opencode"
	}
}

// UserFolder holds the user's global config.
func UserFolder(env environ.Env) string { return filepath.Join(env.ConfigHome(), "opencode") }

// LogFolder holds OpenCode's own logs.
func LogFolder(env environ.Env) string { return filepath.Join(db.Folder(env), "log") }

// DotFolders returns the .opencode folder of each of parents.
func DotFolders(parents []string) (folders []string) {
	for _, parent := range parents {
		folders = append(folders, filepath.Join(parent, ".opencode"))
	}
	return folders
}

// Resolve returns path as seen from dir. An empty path stays empty.
func Resolve(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
