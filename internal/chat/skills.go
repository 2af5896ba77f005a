package chat

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// withoutShortNames returns the commands that a workflow's step can run, which must name them in
// full. A step begins with the names of its Skills, each behind a slash.
func withoutShortNames(commands []Command) []Command {
	commands = slices.Clone(commands)
	for i, command := range commands {
		if !strings.HasPrefix(command.Name, Prefix) {
			commands[i].Name = Prefix + command.Name
		}
	}
	return commands
}

// BesideSkills returns our commands under the names that they have beside the Skills of the workspace
// dir, and those in Ora's folders. OpenCode 2.x does not list Skills among its commands. It reads the disk.
func BesideSkills(commands []Command, dir string, folders []string) []Command {
	var names []string
	installed, _ := fs.Glob(os.DirFS(dir), ".opencode/skills/*/SKILL.md") // The pattern is valid.
	for _, file := range installed {
		names = append(names, path.Base(path.Dir(file)))
	}
	for _, folder := range folders {
		names = append(names, filepath.Base(folder))
	}
	return beside(commands, names)
}

// skillFolders returns those that Ora has named in the params that opened a session.
func skillFolders(params json.RawMessage) []string {
	return schema.Read[[]string](json.RawMessage(rawjson.Value(params).Get("_meta", "ora/skillDirectories")))
}
