package opencode

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

// A layout is where one generation looks for its settings, for one workspace.
type layout struct {
	files      []string // config files, which need not exist
	folders    []string // config folders that exist, with plugins, commands and skills
	project    []string // the workspace and those folders above it that count
	catalogues []string
}

func (*v1) layout(env environ.Env, dir string) layout {
	global := configFolder(env)
	l := layout{files: []string{filepath.Join(global, "config.json")}}
	l.addFolder(global)
	l.addProject(env, dir, func(folder string) bool {
		_, err := os.Lstat(filepath.Join(folder, ".git"))
		return err == nil
	})
	l.addFolder(filepath.Join(env.Home(), ".opencode"))
	l.addFolder(fromDir(dir, env.Get("OPENCODE_CONFIG_DIR")))
	l.addFolder(managedFolder(env))
	l.catalogues = []string{cmp.Or(fromDir(dir, env.Get("OPENCODE_MODELS_PATH")), filepath.Join(env.CacheHome(), "opencode", "models.json"))}
	return l
}

func (g *v2) layout(env environ.Env, dir string) layout {
	var l layout
	l.addFolder(managedFolder(env))
	l.addFolder(g.globalFolder(env, dir))
	l.addProject(env, dir, func(string) bool { return false })
	if path := env.Get("OPENCODE_MODELS_PATH"); path != "" {
		l.catalogues = []string{fromDir(dir, path)}
	}
	return l
}

// globalFolder lets OPENCODE_CONFIG_DIR replace the user's folder, where V1 reads both.
func (*v2) globalFolder(env environ.Env, dir string) string {
	return cmp.Or(fromDir(dir, env.Get("OPENCODE_CONFIG_DIR")), configFolder(env))
}

func (l *layout) addFolder(folder string) {
	if info, err := os.Stat(folder); err == nil && info.IsDir() && !slices.Contains(l.folders, folder) {
		l.folders = append(l.folders, folder)
		l.files = append(l.files, configsIn(folder)...)
	}
}

// configsIn returns the config files that folders may hold. No folder holds none.
func configsIn(folders ...string) (files []string) {
	for _, folder := range folders {
		if folder != "" {
			files = append(files, filepath.Join(folder, "opencode.json"), filepath.Join(folder, "opencode.jsonc"))
		}
	}
	return files
}

// addProject climbs from dir, and from where dir really is, up to a top.
func (l *layout) addProject(env environ.Env, dir string, isTop func(folder string) bool) {
	if path := env.Get("OPENCODE_CONFIG"); path != "" {
		l.files = append(l.files, fromDir(dir, path))
	}
	if off := env.Get("OPENCODE_DISABLE_PROJECT_CONFIG"); dir == "" || off == "1" || strings.EqualFold(off, "true") {
		return
	}
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, folder := range []string{dir, cmp.Or(resolved, dir)} {
		for ; !slices.Contains(l.project, folder); folder = filepath.Dir(folder) {
			l.project = append(l.project, folder)
			l.files = append(l.files, configsIn(folder)...)
			l.addFolder(filepath.Join(folder, ".opencode"))
			if isTop(folder) {
				break
			}
		}
	}
}

// configs returns those that say something, the environment's included.
func (l layout) configs(env environ.Env) []document {
	var configs []document
	for _, path := range l.files {
		configs = append(configs, readDocument(path, parseConfig))
	}
	if content := env.Get(inlineConfig); content != "" {
		inline := parseConfig(strings.NewReader(content))
		inline.path = inlineConfig
		configs = append(configs, inline)
	}
	return slices.DeleteFunc(configs, func(d document) bool { return d.digest == "" })
}

const inlineConfig = "OPENCODE_CONFIG_CONTENT"

// managedFolder holds an administrator's config.
func managedFolder(env environ.Env) string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/opencode"
	case "windows":
		return filepath.Join(cmp.Or(env.Get("ProgramData"), `C:\ProgramData`), "opencode")
	default:
		return "/etc/opencode"
	}
}

func configFolder(env environ.Env) string { return filepath.Join(env.ConfigHome(), "opencode") }

func dataFolder(env environ.Env) string { return filepath.Join(env.DataHome(), "opencode") }

func logFolder(env environ.Env) string { return filepath.Join(dataFolder(env), "log") }

// userDatabase is the one that the user's own OpenCode opens.
func userDatabase(env environ.Env) string {
	return fromDir(dataFolder(env), cmp.Or(env.Get("OPENCODE_DB"), "opencode.db"))
}

// fromDir returns where path leads from dir. No path leads nowhere.
func fromDir(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
