package live

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// Call is a tool call of either generation, for which ACP makes no card.
type Call struct {
	ID, Tool string
	Input    json.RawMessage
}

// callInput is what a card shows of any tool's input.
type callInput struct {
	Command     string `json:"command"`
	Description string `json:"description"`
	Path        string `json:"path"`
	FilePath    string `json:"filePath"`
}

// Card returns the call as ACP would announce it in the workspace dir, once it runs.
func (c Call) Card(dir string) schema.ToolCall {
	input := schema.Read[callInput](c.Input)
	card := schema.ToolCall{
		Update: acp.UpdateToolCall, ID: c.ID, Name: c.Tool, Kind: KindOf(c.Tool), Status: schema.StatusInProgress, Input: c.Input,
		Title: cmp.Or(input.Command, input.Description, strings.TrimSpace(c.Tool+" "+present.Detail(c.Tool, rawjson.Value(c.Input), dir))),
	}
	if path := cmp.Or(input.FilePath, input.Path); path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		card.Locations = []schema.Location{{Path: path}}
	}
	return card
}

// Progress returns an update of a card. Status, text and metadata may each be empty.
func Progress(id, status, text string, metadata json.RawMessage) schema.ToolCall {
	card := schema.ToolCall{Update: acp.UpdateToolProgress, ID: id, Status: status}
	if text != "" {
		card.Content = []json.RawMessage{schema.TextItem(text)}
	}
	if metadata != nil {
		card.Output = json.RawMessage(rawjson.Value(nil).With(rawjson.Value(metadata), "metadata"))
	}
	return card
}

// Show passes on a card of a root, or of a subagent that is at work.
func (w *Watcher) Show(session string, card schema.ToolCall) {
	if sub := w.Family.Working(session); sub != nil {
		sub.Report(relay.Event{Kind: relay.EventCard, Card: card})
	} else if r := w.RootOf(session); r != nil && r.ID == session && r.InTurn {
		r.Interject(acp.NewUpdate(session, card))
	}
}

// MayChangeAnyFile reports whether a tool runs something of which only a snapshot tells what it has changed.
func MayChangeAnyFile(tool string) bool {
	kind := KindOf(tool)
	return kind == schema.KindCommand || kind == schema.KindOther && !slices.Contains([]string{"todowrite", "question", "skill", "websearch", "invalid"}, tool)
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
