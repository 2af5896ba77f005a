// Package briefing knows the blocks that Ora puts into a prompt beside the user's words: the
// transcript of a chat that is handed over, its list of Skills, changes to that list, and the step of
// a workflow. Ora sends each of the first three once, and then counts the model as told.
package briefing

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

const (
	handOver     = "<ora_session_handoff>"
	skillsList   = "<available_skills>"
	skillsChange = "<available_skills_update>"
	workflowTag  = "current_workflow_step"
)

var (
	leadingBlock = regexp.MustCompile(
		`(?s)^<(?:available_skills\w*|ora_session_handoff|picked_skill)>.*?` +
			`</(?:available_skills\w*|ora_session_handoff|picked_skill)>`)
	workflowBlock = regexp.MustCompile(`(?m)^<` + workflowTag + `[ >]`)
)

// Blocks are those that have not reached the model yet.
type Blocks []json.RawMessage

// Take returns a prompt without Ora's blocks, and the blocks.
func Take(m acp.Message) (acp.Message, Blocks) {
	typed := []json.RawMessage{}
	var oras Blocks
	for block := range rawjson.Value(m.Body()).Get("prompt").Elements() {
		if tagOf(json.RawMessage(block)) == "" {
			typed = append(typed, json.RawMessage(block))
		} else {
			oras = append(oras, bytes.Clone(block))
		}
	}
	if oras == nil {
		return m, nil
	}
	return m.With(typed, "params", "prompt"), oras
}

// With returns b and later blocks, without those that the later ones have outdated.
func (b Blocks) With(later Blocks) Blocks {
	for _, block := range later {
		b = slices.DeleteFunc(b, func(earlier json.RawMessage) bool {
			return bytes.Equal(earlier, block) || tagOf(block) == skillsList && tagOf(earlier) != handOver
		})
		b = append(b, block)
	}
	return b
}

// Without returns the blocks of b that are not among others.
func (b Blocks) Without(others Blocks) Blocks {
	return slices.DeleteFunc(b, func(block json.RawMessage) bool {
		return slices.ContainsFunc(others, func(other json.RawMessage) bool { return bytes.Equal(other, block) })
	})
}

// tagOf returns the tag with which one of Ora's blocks begins, and "" for any other block.
func tagOf(block json.RawMessage) string {
	opening := strings.TrimSpace(rawjson.Value(block).Get("text").Opening(256))
	for _, tag := range []string{handOver, skillsList, skillsChange} {
		if strings.HasPrefix(opening, tag) {
			return tag
		}
	}
	return ""
}

// First returns the block with which a prompt begins as OpenCode has stored it, or "".
func First(stored string) string { return leadingBlock.FindString(stored) }

// In returns all the blocks with which a stored prompt begins.
func In(stored string) (blocks Blocks) {
	for block := First(stored); block != ""; block = First(stored) {
		blocks = append(blocks, prompt.TextBlock(block))
		stored = strings.TrimSpace(stored[len(block):])
	}
	return blocks
}

// IsWorkflowStep reports whether a prompt is a step of one of Ora's workflows, and no person's message.
func IsWorkflowStep(m acp.Message) bool {
	hasBlock := func(b schema.Block) bool { return workflowBlock.MatchString(b.Text) }
	return bytes.Contains(m.Body(), []byte(workflowTag)) && // Few prompts need to be decoded.
		slices.ContainsFunc(schema.Read[schema.Prompt](m.Body()).Blocks, hasBlock)
}
