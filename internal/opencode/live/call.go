package live

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Call is a tool call, as an event stream tells of it.
type Call struct {
	Session, ID, Tool string
	Input             json.RawMessage
	// Status is one of ACP's.
	Status string
	// Output and Metadata are those of its result. A command has output while it runs.
	Output   string
	Metadata json.RawMessage
}

// Report emits how far a call has come. If show is set, ACP is not going to tell the client of it.
func (r *Root) Report(c Call, show bool) {
	card := c.Card(r.Dir)
	facts := describe(event.Facts{}, card, r.Dir)
	r.Emit(&event.Activity{Header: About(c.Session), Call: c.ID, Status: c.Status, Facts: facts})
	if !show || c.Status == schema.StatusPending {
		return
	}
	if _, shown := r.Agent(c.Session).Shown(c.ID); !shown {
		r.Emit(event.NewCall(c.Session, card, facts))
	}
	if c.Status != schema.StatusInProgress {
		r.Update(c)
	} else if c.Output != "" {
		r.Update(Call{Session: c.Session, ID: c.ID, Output: c.Output})
	}
}

// Update emits a change in a call that has been shown.
func (r *Root) Update(c Call) {
	change := schema.ToolCall{Update: acp.UpdateToolProgress, ID: c.ID, Status: c.Status}
	if c.Output != "" {
		change.Content = []json.RawMessage{schema.TextItem(c.Output)}
	}
	if c.Metadata != nil {
		change.Output = json.RawMessage(rawjson.Value(nil).With(rawjson.Value(c.Metadata), "metadata"))
	}
	known, _ := r.Agent(c.Session).Shown(c.ID)
	r.Emit(event.NewCall(c.Session, change, describe(known, change, r.Dir)))
}

// Card returns the call as ACP would announce it in the workspace dir, once it runs.
func (c Call) Card(dir string) schema.ToolCall {
	input := rawjson.Value(c.Input)
	named := strings.TrimSpace(c.Tool + " " + Detail(c.Tool, input, dir))
	card := schema.ToolCall{
		Update: acp.UpdateToolCall,
		ID:     c.ID,
		Name:   c.Tool,
		Kind:   KindOf(c.Tool),
		Status: schema.StatusInProgress,
		Title:  cmp.Or(input.Get("command").Text(), input.Get("description").Text(), named),
		Input:  c.Input,
	}
	if path := pathIn(input); path != "" {
		card.Locations = []schema.Location{{Path: absolute(dir, path)}}
	}
	return card
}

// pathIn returns the one that a tool's input names, or "".
func pathIn(input rawjson.Value) string {
	return cmp.Or(input.Get("filePath").Text(), input.Get("path").Text())
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "/") {
		return path
	}
	return filepath.Join(dir, path)
}

// AbsoluteLocations returns locations as ACP requires them, and whether that has changed any.
// OpenCode 1.19.5 passes on a path as the model wrote it.
func AbsoluteLocations(dir string, locations []schema.Location) (mended []schema.Location, changed bool) {
	for _, location := range locations {
		location.Path = absolute(dir, location.Path)
		mended = append(mended, location)
	}
	return mended, !slices.Equal(mended, locations)
}

// describe adds what an update says to what is known of a call.
func describe(f event.Facts, change schema.ToolCall, dir string) event.Facts {
	if f.Tool == "" && change.Update == acp.UpdateToolCall {
		f.Tool = cmp.Or(change.Name, change.Title) // Without a name, the first title is that.
		f.Kind = change.Kind
		f.MayWrite = MayChangeAnyFile(f.Tool)
		// In a replay, a to-do list has only a title such as "3 todos".
		isReplayedTodos := change.Name == "" && change.Kind == schema.KindOther && strings.HasSuffix(f.Tool, " todos")
		if f.Tool == "todowrite" || isReplayedTodos {
			f.Kind = event.KindTodo
		}
	}
	f.Title = cmp.Or(change.Title, f.Title)
	if input := rawjson.Value(change.Input); input != nil {
		f.Input = change.Input
		f.Detail = cmp.Or(f.Detail, Detail(f.Tool, input, dir))
		if f.Kind == event.KindTodo && input.Get("todos").IsArray() {
			f.Todos = schema.Read[[]schema.PlanEntry](json.RawMessage(input.Get("todos")))
		}
	}
	f.Paths = slices.Concat(f.Paths, Paths(change))

	metadata := rawjson.Value(change.Output).Get("metadata")
	f.Exit, _ = strconv.Atoi(string(metadata.Get("exit"))) // Only a command that has ended has one.
	if f.Kind == schema.KindSubagent && change.Ended() {
		describeTask(&f, change, metadata)
	}
	return f
}

// wrapped matches a subagent's answer in the markup that the model gets.
var wrapped = regexp.MustCompile(`(?s)^\s*<(?:task|subagent) [^>]*>(?:\s*<summary>.*?</summary>)?(?:\s*<task_\w+>)?` +
	`(.*?)(?:</task_\w+>\s*)?</(?:task|subagent)>\s*$`)

func describeTask(f *event.Facts, end schema.ToolCall, metadata rawjson.Value) {
	f.Subagent = cmp.Or(metadata.Get("sessionId").Text(), metadata.Get("sessionID").Text())
	f.Answer = strings.TrimSpace(termtext.Clean(wrapped.ReplaceAllString(end.Text(), "$1")))
	worksOn := string(metadata.Get("background")) == "true" || metadata.Get("status").Text() == "running"
	switch {
	case end.Status == schema.StatusCompleted && worksOn:
	case end.Status == schema.StatusCompleted:
		f.Outcome = event.Completed
	case strings.HasPrefix(f.Answer, "Subagent failed"):
		f.Outcome = event.Failed
	default:
		f.Outcome = event.Interrupted
	}
}

// Paths returns every path that a tool call's message names.
func Paths(call schema.ToolCall) []string {
	input := rawjson.Value(call.Input)
	paths := []string{input.Get("path").Text(), input.Get("filePath").Text()}
	for _, location := range call.Locations {
		paths = append(paths, location.Path)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// IsPatch reports whether a call applies a patch, which may touch more files than [Paths] finds.
func IsPatch(call schema.ToolCall) bool {
	return rawjson.Value(call.Input).Get("patchText") != nil || rawjson.Value(call.Input).Get("files") != nil
}

// MayChangeAnyFile reports whether a tool runs something of which only a look at the files tells what it has changed.
func MayChangeAnyFile(tool string) bool {
	harmless := []string{
		"todowrite", "question", "skill", "websearch", "codesearch", "list", "lsp", "plan_enter",
		"plan_exit", "invalid",
	}
	kind := KindOf(tool)
	isOurs := strings.HasPrefix(tool, product.Name+"_") // Delegations only read.
	return kind == schema.KindCommand || kind == schema.KindOther && !slices.Contains(harmless, tool) && !isOurs
}

// KindOf returns ACP's kind for a tool of either generation.
func KindOf(tool string) string {
	switch tool {
	case "bash", "shell":
		return schema.KindCommand
	case "edit", "write", "patch", "apply_patch":
		return schema.KindEdit
	case "read":
		return "read"
	case "grep", "glob":
		return "search"
	case "webfetch":
		return "fetch"
	case "task", "subagent":
		return schema.KindSubagent
	}
	return schema.KindOther
}
