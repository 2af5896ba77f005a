package probe_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

func TestWhatCountsAsAChange(t *testing.T) {
	const (
		nothing, models, commands = "nothing", "models", "commands"

		global = "home/.config/opencode/"
		auth   = "home/.local/share/opencode/auth.json"
		cache  = "home/.cache/opencode/models.json"
	)
	// The steps build on each other. The probe is in workspace/sub.
	steps := []struct{ why, path, content, inV1, inV2 string }{
		{"global config", global + "opencode.json", `{"model":"a/b"}`, models, models},
		{"an edit of the same length", global + "opencode.json", `{"model":"a/c"}`, models, models},
		{"the $schema that V1 adds", global + "opencode.json", "{\n  \"$schema\": \"https://opencode.ai/config.json\",\"model\":\"a/c\"}", nothing, nothing},
		{"a BOM and a line end", global + "opencode.json", "\ufeff{\"model\":\"a/c\"}\r\n", nothing, nothing},
		{"the empty config that V1 creates", global + "opencode.jsonc", "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}", nothing, nothing},
		{"a broken config", global + "opencode.jsonc", `{`, models, models},
		{"V1's older name", global + "config.json", `{"a":1}`, models, nothing},
		{"V1's home folder", "home/.opencode/opencode.json", `{"a":1}`, models, nothing},
		{"OPENCODE_CONFIG", "extra.json", `{"a":1}`, models, models},
		{"the workspace", "workspace/sub/opencode.jsonc", `{"key":"{file:~/key}","plugin":[["./mine.js",{}],"from-npm"]}`, models, models},
		{"a file that a config reads", "home/key", "secret", models, models},
		{"a file that the environment's config reads", "workspace/sub/token", "secret", models, models},
		{"a plugin that a config names", "workspace/sub/mine.js", "x", models, models},
		{"the repository's root", "workspace/.opencode/opencode.json", `{"a":1}`, models, models},
		{"above the repository", "opencode.json", `{"a":1}`, nothing, models},
		{"a plugin", "workspace/.opencode/plugins/p/index.js", `import "../../lib/x"`, models, models},
		{"a file that it imports, in a circle", "workspace/.opencode/lib/x.ts", `import "../plugins/p/index.js"`, models, models},
		{"an install", "workspace/.opencode/plugins/p/node_modules/x", "x", nothing, nothing},
		{"the file that V1 adds", "workspace/.opencode/.gitignore", "x", nothing, nothing},
		{"the user's work", "workspace/sub/main.go", "x", nothing, nothing},
		{"a command", "workspace/.opencode/commands/ship.md", "x", commands, commands},
		{"a skill", "workspace/.opencode/skills/lint/SKILL.md", "x", commands, commands},
		{"no logins", auth, `{}`, nothing, nothing},
		{"a login", auth, `{"a":{"type":"oauth","refresh":"r","access":"1","expires":1}}`, models, models},
		{"a renewed token", auth, `{"a":{"type":"oauth","refresh":"r","access":"2","expires":2}}`, nothing, nothing},
		{"another account", auth, `{"a":{"type":"oauth","refresh":"s","access":"2","expires":2}}`, models, models},
		{"a catalogue", cache, `{"a":1}`, models, nothing},
		{"the same catalogue again", cache, `{"a":1}`, nothing, nothing},
		{"a new database", "home/.local/share/opencode/opencode.db", "", nothing, nothing},
		{"an unreadable database", "home/.local/share/opencode/opencode.db", "noise", models, models},
	}
	eachFake(t, func(t *testing.T, version string) {
		d, _ := newFakeDesk(t, fakecli.Config{Version: version})
		d.UseCatalogue()
		d.Setenv("OPENCODE_CONFIG", filepath.Join(d.Root, "extra.json"))
		d.Setenv("OPENCODE_CONFIG_CONTENT", `{"key":"{file:token}"}`)
		dir := filepath.Join(d.Workspace, "sub")
		testenv.Check(t, os.Mkdir(dir, 0o700))
		var lastModels, lastCommands string
		changed := func() string {
			inputs, err := probe.Source{Launcher: d.cli()}.Inputs(testenv.Context(t), dir)
			m, c := inputs.Models, inputs.Commands
			testenv.Check(t, err)
			defer func() { lastModels, lastCommands = m, c }()
			switch {
			case m != lastModels:
				return models
			case c != lastCommands:
				return commands
			}
			return nothing
		}
		changed()
		for _, step := range steps {
			d.Write(filepath.Join(d.Root, step.path), step.content)
			want := map[string]string{fakecli.V1: step.inV1, fakecli.V2: step.inV2}[version]
			if got := changed(); got != want {
				t.Errorf("%s changed %s, want %s", step.why, got, want)
			}
		}

		binary, err := os.ReadFile(d.path)
		testenv.Check(t, errors.Join(err, os.Remove(d.path), os.WriteFile(d.path, binary, 0o755)))
		if changed() != models {
			t.Error("a new binary went unnoticed")
		}
	})
}

func TestConfigDirAddsInV1AndReplacesInV2(t *testing.T) {
	eachFake(t, func(t *testing.T, version string) {
		d, _ := newFakeDesk(t, fakecli.Config{Version: version})
		d.Setenv("OPENCODE_CONFIG_DIR", filepath.Join(d.Root, "mine"))
		for i, path := range []string{filepath.Join(d.Root, "mine", "opencode.json"), d.ConfigFile()} {
			d.ids()
			before := d.spawns.Load()
			d.Write(path, `{"a":`+strconv.Itoa(i)+`}`)
			d.wantIDs(sandbox.DefaultModel, sandbox.OtherModel)
			if probed, want := d.spawns.Load() > before, i == 0 || version == fakecli.V1; probed != want {
				t.Errorf("after a change to %s, probed is %v", path, probed)
			}
		}
	})
}
