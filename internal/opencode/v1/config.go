package v1

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

func (rules) Layout(env environ.Env, dir string) config.Layout {
	l := config.Layout{
		Files:  []string{filepath.Join(config.UserFolder(env), "config.json")},
		Recent: recentFile(env),
		Catalogue: cmp.Or(config.Resolve(dir, env.Get("OPENCODE_MODELS_PATH")),
			filepath.Join(env.CacheHome(), "opencode", "models.json")),
	}
	l.AddFolder(config.UserFolder(env))
	l.AddProject(env, dir, config.IsRepository)
	l.AddFolder(filepath.Join(env.Home(), ".opencode"))
	l.AddFolder(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR")))
	l.AddFolder(config.ManagedFolder(env))
	return l
}

// recentFile is where OpenCode's terminal keeps the models that the user has chosen.
func recentFile(env environ.Env) string {
	return filepath.Join(env.StateHome(), "opencode", "model.json")
}

// Precedence has the innermost of the project's files win, but the outermost of
// its .opencode folders.
func (r rules) Precedence(env environ.Env, dir string) (global, others []string) {
	project := r.Layout(env, dir).Project
	dotFolders := config.DotFolders(append(project, env.Home()))
	slices.Reverse(project)
	user := config.UserFolder(env)
	return append([]string{filepath.Join(user, "config.json")}, config.FilesIn(user)...), slices.Concat(
		[]string{config.Resolve(dir, env.Get("OPENCODE_CONFIG"))},
		config.FilesIn(project...),
		config.FilesIn(dotFolders...),
		config.FilesIn(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR"))),
	)
}

// Logins are in a file of their own, apart from the one to OpenCode's console.
func (rules) Logins(env environ.Env) (config.Logins, error) {
	logins, _ := config.LoginsInFile(env)
	console, err := db.ConsoleLogin(env)
	if console != "" {
		logins.List = append(logins.List, config.Login{Value: rawjson.Encode(console)})
	}
	return logins, err
}

// RuleBase is the top of the repository, or outside one the top of the disk.
func (rules) RuleBase(dir string) string {
	top := workspace.Root(dir)
	if !config.IsRepository(top) {
		return filepath.VolumeName(top) + string(filepath.Separator)
	}
	return top
}

func (rules) DisabledServer() rawjson.Value { return rawjson.Value(`{"enabled":false}`) }

// AgentSection is an older name for "agent", which V1 merges in after that.
func (rules) AgentSection() string { return "mode" }

func (r rules) Instructions(env environ.Env, dir string) (files, folders []string) {
	folders = config.Upwards(dir, r.RuleBase(dir))
	global := cmp.Or(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR")), config.UserFolder(env))
	return config.FirstInstructions(env, global, folders), folders
}
