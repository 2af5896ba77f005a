package chat

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// workflowTag begins the block that Ora adds to the prompt of a workflow's step.
const workflowTag = "current_workflow_step"

var workflowBlock = regexp.MustCompile(`(?m)^<` + workflowTag + `[ >]`)

// noteWorkflow marks a turn that is a step of one of Ora's workflows.
func noteWorkflow(r *relay.Request) {
	if r.IsPrompt() && bytes.Contains(r.Body(), []byte(workflowTag)) { // Few prompts need to be decoded.
		r.Session.Turn.Workflow = slices.ContainsFunc(schema.Read[schema.Prompt](r.Body()).Blocks, func(b schema.Block) bool {
			return workflowBlock.MatchString(b.Text)
		})
	}
}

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
