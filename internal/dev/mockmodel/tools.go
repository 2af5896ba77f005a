package mockmodel

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Args are the arguments of a tool call.
type Args = map[string]any

// A call is a tool call in the spelling of each OpenCode generation.
type call struct {
	V1 invocation  `json:"v1"`
	V2 *invocation `json:"v2,omitempty"` // nil if the same
}

type invocation struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

func invoke(name string, args Args) invocation {
	if args == nil {
		args = Args{}
	}
	return invocation{name, json.RawMessage(rawjson.Encode(args))}
}

func portable(v1, v2 invocation) Step { return Step{Calls: []call{{v1, &v2}}} }

// Tool calls a tool by its exact name.
func Tool(name string, args Args) Step {
	return Step{Calls: []call{{V1: invoke(name, args)}}}
}

// Shell runs a command.
func Shell(command string) Step {
	return portable(
		invoke("bash", Args{"command": command, "description": command}),
		invoke("shell", Args{"command": command}))
}

// Write writes a file.
func Write(path, content string) Step {
	return portable(
		invoke("write", Args{"filePath": path, "content": content}),
		invoke("write", Args{"path": path, "content": content}))
}

// Read reads a file.
func Read(path string) Step {
	return portable(invoke("read", Args{"filePath": path}), invoke("read", Args{"path": path}))
}

// Subagent hands a task to an agent such as "general", which plays the steps.
func Subagent(agent, description string, steps ...Step) Step {
	return subagent(agent, Args{"description": description, "prompt": Script(steps...)})
}

// BackgroundSubagent is a [Subagent] that the turn does not wait for. V1 needs
// OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS for it.
func BackgroundSubagent(agent, description string, steps ...Step) Step {
	return subagent(agent, Args{"description": description, "prompt": Script(steps...), "background": true})
}

func subagent(agent string, task Args) Step {
	v1, v2 := maps.Clone(task), task
	v1["subagent_type"], v2["agent"] = agent, agent
	return portable(invoke("task", v1), invoke("subagent", v2))
}

var notInToolNames = regexp.MustCompile(`[^\w-]`)

// MCP calls a tool of an MCP server: directly where it is offered so, and
// otherwise through V2's execute tool.
func MCP(server, tool string, args Args) Step {
	server, tool = notInToolNames.ReplaceAllString(server, "_"), notInToolNames.ReplaceAllString(tool, "_")
	direct := invoke(server+"_"+tool, args)
	code := fmt.Sprintf("return await tools[%q][%q](%s)", server, tool, direct.Args)
	return portable(direct, invoke("execute", Args{"code": code}))
}

// Parallel makes the tool calls of several steps at once.
func Parallel(steps ...Step) Step {
	var all Step
	for _, step := range steps {
		all.Calls = append(all.Calls, step.Calls...)
	}
	return all
}

// spelledFor picks the spelling that suits the request. A tool that is not on
// offer is called all the same, as a disobedient model would.
func (c call) spelledFor(r Request) invocation {
	if c.V2 == nil || r.v1 || c.V1.Name != c.V2.Name && slices.Contains(r.Tools, c.V1.Name) {
		return c.V1
	}
	return *c.V2
}
