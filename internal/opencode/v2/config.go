package v2

import (
	"cmp"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

func (rules) Layout(env environ.Env, dir string) config.Layout {
	l := config.Layout{Catalogue: config.Resolve(dir, env.Get("OPENCODE_MODELS_PATH"))}
	l.AddFolder(config.ManagedFolder(env))
	l.AddFolder(globalFolder(env, dir))
	if old := oldConfig(env); old != "" {
		l.Files = append(l.Files, old)
	}
	l.AddProject(env, dir, func(string) bool { return false })
	return l
}

// globalFolder lets OPENCODE_CONFIG_DIR replace the user's folder, where V1 reads both.
func globalFolder(env environ.Env, dir string) string {
	return cmp.Or(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR")), config.UserFolder(env))
}

func (r rules) Precedence(env environ.Env, dir string) (global, others []string) {
	project := r.Layout(env, dir).Project
	slices.Reverse(project)
	return config.FilesIn(globalFolder(env, dir)), slices.Concat(
		[]string{config.Resolve(dir, cmp.Or(oldConfig(env), env.Get(configVariable)))},
		config.FilesIn(project...),
		config.FilesIn(config.DotFolders(project)...),
	)
}

// Instructions also come from above the repository, as far as the user's home.
func (rules) Instructions(env environ.Env, dir string) (files, folders []string) {
	home, _ := realpath.Of(env.Home())
	folders = config.Upwards(dir, workspace.Root(dir))
	above := config.Upwards(dir, home)
	if !slices.Contains(above, home) {
		above = folders
	}
	files = config.Glob("AGENTS.md", append(above, globalFolder(env, dir))...)
	return append(files, otherInstructions(env, dir)...), folders
}

// RuleBase is the session's own folder, where V1 has the top of the repository.
func (rules) RuleBase(dir string) string { return dir }

// DisabledServer is a whole entry, because V2 skips a partial one.
func (rules) DisabledServer() rawjson.Value {
	return rawjson.Value(`{"type":"local","command":["disabled"],"enabled":false}`)
}

func (rules) AgentSection() string { return "agent" }
