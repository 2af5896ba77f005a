package mockmodel

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// A Step is one thing the model does. Steps are streamed as one reply up to
// and including a tool call; the steps after it answer that call's result.
// Build it with this package's functions; the fields are exported for JSON alone.
type Step struct {
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Hold      string `json:"hold,omitempty"`
	Calls     []call `json:"calls,omitempty"`

	Duration time.Duration `json:"duration,omitempty"`
	CallID   string        `json:"id,omitempty"`
	Reason   string        `json:"finish,omitempty"`
	Page     string        `json:"page,omitempty"`
	Bodiless bool          `json:"noBody,omitempty"`

	Status   int           `json:"status,omitempty"`
	Wait     time.Duration `json:"retryAfter,omitempty"`
	Attempts int           `json:"times,omitempty"`
}

// Text streams an answer, one word to a chunk.
func Text(text string) Step { return Step{Text: text} }

// Reasoning streams a thought, one word to a chunk.
func Reasoning(text string) Step { return Step{Reasoning: text} }

// Empty says nothing. As a reply's only step it makes a well-formed stream
// without content.
func Empty() Step { return Step{} }

// NoBody answers with status 200 and not one byte.
func NoBody() Step { return Step{Bodiless: true} }

// Finish ends the reply for a reason in the provider's spelling, such as
// "length", "content_filter" or "eos". If OpenCode then asks again, the same
// reply is played again.
func Finish(reason string) Step { return Step{Reason: reason} }

// NoReason has [Finish] end a chat completion without any.
const NoReason = "none"

// Sealed is the signature, or the encrypted content, of reasoning in the formats that have one.
const Sealed = "mock-sealed-reasoning"

// WebPage answers with status 200 and that HTML.
func WebPage(html string) Step { return Step{Page: html} }

// Pause sends nothing for that long. At the start of a reply, not even headers.
func Pause(d time.Duration) Step { return Step{Duration: d} }

// Slowly makes the arguments of a tool call arrive in pieces, over that long.
func (s Step) Slowly(d time.Duration) Step {
	s.Duration = d
	return s
}

// WithID gives a tool call that id, as from a provider that numbers its calls anew in each reply.
func (s Step) WithID(id string) Step {
	s.CallID = id
	return s
}

// Hold waits until [Server.Release] opens the gate or the request is cancelled.
func Hold(gate string) Step { return Step{Hold: gate} }

// Fail answers with an HTTP error, however often the request is retried.
// After other output in the same reply it breaks the connection instead.
func Fail(status int) Step { return Step{Status: status} }

// RetryAfter adds that header to a [Fail] step.
func (s Step) RetryAfter(wait time.Duration) Step {
	s.Wait = wait
	return s
}

// Saying gives a [Fail] step the provider's words.
func (s Step) Saying(words string) Step {
	s.Text = words
	return s
}

// Times limits a [Fail] step to n attempts. The next one goes past it.
func (s Step) Times(n int) Step {
	s.Attempts = n
	return s
}

// Script returns prompt text that makes the model play the steps. It is one
// word of plain ASCII, so it survives quoting, markup and diffs. A script that
// runs out answers "done".
func Script(steps ...Step) string {
	return "mock-script:" + base64.RawURLEncoding.EncodeToString(rawjson.Encode(steps)) + ":"
}

var scriptPattern = regexp.MustCompile(`mock-script:([\w-]+):`)

// scriptedReply returns the steps that the request's script has come to. The last
// script counts, since Ora may put a transcript with older ones in front of a prompt.
func scriptedReply(r Request) (steps []Step, err error) {
	matches := scriptPattern.FindAllStringSubmatch(r.Prompt(), -1)
	if matches == nil {
		return []Step{Text("ok")}, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(matches[len(matches)-1][1])
	if err = cmp.Or(err, json.Unmarshal(encoded, &steps)); err != nil {
		return nil, fmt.Errorf("the script in the prompt is damaged: %w", err)
	}
	for range r.Replies() {
		end := slices.IndexFunc(steps, func(s Step) bool { return len(s.Calls) > 0 || s.Reason != "" || s.Bodiless })
		if end < 0 {
			steps = nil
		} else if len(steps[end].Calls) > 0 {
			steps = steps[end+1:]
		}
	}
	if len(steps) == 0 {
		return []Step{Text("done")}, nil
	}
	return steps, nil
}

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

// Edit replaces a passage in a file.
func Edit(path, before, after string) Step {
	return portable(
		invoke("edit", Args{"filePath": path, "oldString": before, "newString": after}),
		invoke("edit", Args{"path": path, "oldString": before, "newString": after}))
}

// Patch applies the sections of a patch. OpenCode offers that tool to models named like GPT.
func Patch(sections string) Step {
	args := Args{"patchText": "*** Begin Patch\n" + sections + "*** End Patch"}
	return portable(invoke("apply_patch", args), invoke("patch", args))
}

// Todos writes a to-do list from pairs of a text and its status. V2 needs experimental.todo for it.
func Todos(pairs ...string) Step {
	todos := []Args{}
	for pair := range slices.Chunk(pairs, 2) {
		todos = append(todos, Args{"content": pair[0], "status": pair[1], "priority": "high"})
	}
	return Tool("todowrite", Args{"todos": todos})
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
	v1 := maps.Clone(task)
	v2 := task
	v1["subagent_type"] = agent
	v2["agent"] = agent
	return portable(invoke("task", v1), invoke("subagent", v2))
}

var notInToolNames = regexp.MustCompile(`[^\w-]`)

// MCP calls a tool of an MCP server: directly where it is offered so, and
// otherwise through V2's execute tool.
func MCP(server, tool string, args Args) Step {
	server = notInToolNames.ReplaceAllString(server, "_")
	tool = notInToolNames.ReplaceAllString(tool, "_")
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
