package chat

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Ora puts blocks of its own into a prompt: the transcript of a chat that is handed over, its
// list of Skills, and changes to that list. It sends each once, and counts the model as told.
const (
	handOver     = "<ora_session_handoff>"
	skillsList   = "<available_skills>"
	skillsChange = "<available_skills_update>"
)

// briefing has those of Ora's blocks that have not reached the model.
var briefing relay.Slot[[]json.RawMessage]

// briefs returns the tag with which one of Ora's blocks begins, and "" for any other block.
func briefs(block json.RawMessage) string {
	opening := strings.TrimSpace(rawjson.Value(block).Get("text").Opening(256))
	for _, tag := range []string{handOver, skillsList, skillsChange} {
		if strings.HasPrefix(opening, tag) {
			return tag
		}
	}
	return ""
}

// holdBriefing takes Ora's blocks out of a prompt, where they would hide a command or
// become its arguments.
func holdBriefing(r *relay.Request) {
	if !r.IsPrompt() || !r.Session.IsOpen() {
		return
	}
	held, typed, found := briefing.In(r.Session), []json.RawMessage{}, false
	for element := range rawjson.Value(r.Body()).Get("prompt").Elements() {
		block := json.RawMessage(element)
		tag := briefs(block)
		if tag == "" {
			typed = append(typed, block)
			continue
		}
		found = true
		*held = append(slices.DeleteFunc(*held, func(earlier json.RawMessage) bool {
			return bytes.Equal(earlier, block) || tag == skillsList && briefs(earlier) != handOver
		}), bytes.Clone(block))
	}
	if found {
		r.Message = r.With(typed, "params", "prompt")
	}
}

// addBriefing puts them in front of the next prompt that is no command.
func addBriefing(r *relay.Request) {
	s := r.Session
	if !r.IsPrompt() || len(*briefing.In(s)) == 0 {
		return
	}
	held := briefing.In(s)
	name, _ := splitCommand(typed(schema.Read[schema.Prompt](r.Body())))
	// Without a process there is no menu. A word with no second slash is then likely a command.
	if isOpenCodes(name, s.Commands) || !s.Listed && name != "" && !strings.Contains(name, "/") {
		return
	}
	r.Message = r.With(slices.Concat(*held, schema.Read[schema.RawPrompt](r.Body()).Blocks), "params", "prompt")
	turn := s.Turn
	r.OnAnswer(func(*relay.Output) {
		if turn.Sent() {
			*held = nil
		}
	})
}
