package present

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// linesInSight leaves one of Ora's 14 for the count of those above.
	linesInSight = 12
	// longestLine is in characters.
	longestLine = 300
)

// toolCard is what earlier updates have said of a tool call. Later ones leave it out.
type toolCard struct {
	kind, title string
	// todos is set for a to-do list, and plan is that list.
	todos bool
	plan  []schema.PlanEntry
	ended bool
}

// toolFacts is what we read of a call's rawInput, and of the metadata in its rawOutput.
type toolFacts struct {
	Todos    []schema.PlanEntry `json:"todos"`
	Metadata struct {
		Exit int `json:"exit"`
		// A subagent that works on is "running" in 2.x.
		Background bool   `json:"background"`
		Status     string `json:"status"`
	} `json:"metadata"`
}

// Tools returns the feature that redraws OpenCode's cards, a subagent's too.
func Tools() relay.Feature {
	var slot relay.Slot[map[callKey]*toolCard]
	return relay.Feature{
		Request: func(r *relay.Request) {
			if r.IsPrompt() || r.Opens() {
				r.OnAnswer(func(*relay.Output) { clear(*slot.In(r.Session)) })
			}
		},
		Output: func(o *relay.Output) {
			subagent, call, ok := o.Card()
			if !ok {
				return
			}
			cards, key := slot.In(o.Session), callKey{subagent, call.ID}
			if *cards == nil {
				*cards = map[callKey]*toolCard{}
			}
			if call.Update == acp.UpdateToolCall {
				(*cards)[key] = &toolCard{kind: call.Kind, todos: isTodoList(call)}
			}
			if card := (*cards)[key]; card != nil {
				card.redraw(o, call)
			}
		},
	}
}

// isTodoList knows the call by its name, which 1.x gives as the title unless it is replayed.
func isTodoList(call schema.ToolCall) bool {
	return cmp.Or(call.Name, call.Title) == "todowrite" || call.Name == "" && strings.HasSuffix(call.Title, " todos") && call.Kind == schema.KindOther
}

func (c *toolCard) redraw(o *relay.Output, call schema.ToolCall) {
	c.title = cmp.Or(call.Title, c.title)
	switch {
	case c.ended && call.Status == "": // Live output, which the call's end has overtaken.
		o.Drop()
	case c.todos:
		c.showPlan(o, call)
	case c.kind == schema.KindCommand:
		c.showCommand(o, call)
	case c.kind == schema.KindSubagent && call.Ended() && call.Content != nil:
		o.Set("content", []json.RawMessage{schema.TextItem(answerOf(call))})
	}
	if c.kind == schema.KindSubagent && call.Status == schema.StatusFailed { // It may quote a provider's error.
		if redacted, changed := secret.RedactJSON(rawjson.Value(o.Get("params", "update"))); changed {
			o.Message = o.With(json.RawMessage(redacted), "params", "update")
		}
	}
	c.ended = c.ended || call.Ended()
}

func (c *toolCard) showPlan(o *relay.Output, call schema.ToolCall) {
	if todos := schema.Read[toolFacts](call.Input).Todos; todos != nil {
		c.plan = todos
	}
	if call.Status != schema.StatusCompleted {
		o.Drop()
		return
	}
	plan := schema.Plan{Kind: acp.UpdatePlan, Entries: []schema.PlanEntry{}}
	for _, entry := range c.plan {
		if entry.Priority != "high" && entry.Priority != "low" {
			entry.Priority = "medium"
		}
		// ACP has no state for an entry that was cancelled.
		if slices.Contains([]string{schema.StatusPending, schema.StatusInProgress, schema.StatusCompleted}, entry.Status) {
			plan.Entries = append(plan.Entries, entry)
		}
	}
	o.Message = o.With(plan, "params", "update")
}

// ExitStatus returns that of a command. OpenCode calls one that has failed "completed".
func ExitStatus(call schema.ToolCall) int { return schema.Read[toolFacts](call.Output).Metadata.Exit }

// overwritten matches what a terminal would no longer show, as of a progress bar.
var overwritten = regexp.MustCompile(`[^\n]*\r([^\r\n])`)

func (c *toolCard) showCommand(o *relay.Output, call schema.ToolCall) {
	if len(call.Locations) > 0 {
		o.Set("locations", []schema.Location{}) // It is only the working folder.
	}
	if exit := ExitStatus(call); exit != 0 {
		o.Set("status", schema.StatusFailed)
		o.Set("title", lang.Sprintf("Exit %d: %s", exit, c.title))
	}
	output := call.Text()
	if output == "" {
		return
	}
	output = strings.TrimRight(termtext.Clean(overwritten.ReplaceAllString(output, "$1")), "\n")
	lines := strings.Split(output, "\n")
	if len(lines) <= linesInSight {
		o.Set("content", Verbatim(o.Session, output))
		return
	}
	newest := []string{"…"}
	for _, line := range lines[len(lines)-linesInSight:] {
		newest = append(newest, termtext.Shorten(line, longestLine))
	}
	content := Verbatim(o.Session, strings.Join(newest, "\n"))
	if call.Ended() {
		content = append(content, Verbatim(o.Session, lang.Sprintf("The whole output:")+"\n"+output)...)
	}
	o.Set("content", content)
}

// wrapped matches a subagent's answer in the markup that the model gets.
var wrapped = regexp.MustCompile(`(?s)^\s*<(?:task|subagent) [^>]*>(?:\s*<summary>.*?</summary>)?(?:\s*<task_\w+>)?(.*?)(?:</task_\w+>\s*)?</(?:task|subagent)>\s*$`)

func answerOf(call schema.ToolCall) string {
	if facts := schema.Read[toolFacts](call.Output).Metadata; facts.Background || facts.Status == "running" {
		return lang.Sprintf("It goes on in the background.")
	}
	return strings.TrimSpace(termtext.Clean(wrapped.ReplaceAllString(call.Text(), "$1")))
}
