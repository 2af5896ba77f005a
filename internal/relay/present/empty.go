package present

import (
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// EmptyAnswers returns the feature that fails a turn in which the model has neither answered nor
// used a tool. OpenCode ends such a turn like any other, and Ora's workflows count that as a success.
func EmptyAnswers() relay.Feature {
	var usedTool relay.Slot[bool]
	return relay.Feature{
		Request: func(r *relay.Request) {
			if !r.IsPrompt() || isCommand(r) {
				return
			}
			s := r.Session
			turn := s.Turn
			*usedTool.In(s) = false
			r.OnAnswer(func(answer *relay.Output) {
				if answer.Err() != nil || !turn.Sent() || turn.Cancelled() {
					return
				}
				reason := schema.Read[schema.TurnEnd](answer.Body()).StopReason
				if reason == schema.StopCancelled || turn.Answered || reason == schema.StopEndTurn && *usedTool.In(s) {
					return
				}
				answer.Message = turn.Fail(answer.Message, noAnswer(s, reason))
			})
		},
		Output: func(o *relay.Output) {
			if _, isCall := o.ToolCall(); isCall || o.Update() == acp.UpdatePlan {
				*usedTool.In(o.Session) = true
			}
		},
	}
}

// isCommand reports whether a prompt runs one of OpenCode's commands, which need not say anything.
func isCommand(prompt *relay.Request) bool {
	for block := range rawjson.Value(prompt.Body()).Get("prompt").Elements() {
		words := strings.Fields(block.Get("text").Opening(256))
		if len(words) > 0 {
			name, slashed := strings.CutPrefix(words[0], "/")
			return slashed && !prompt.Session.Turn.Workflow && (name == "compact" || slices.Contains(prompt.Session.Commands, name))
		}
	}
	return false
}

func noAnswer(s *relay.Session, stopReason string) Failure {
	remedy := lang.Sprintf("Send your message again, or choose another model.")
	switch stopReason {
	case schema.StopMaxTokens:
		return Failure{What: lang.Sprintf("%s reached its limit on output before it had answered", modelOf(s)), Remedy: remedy}
	case schema.StopRefusal:
		return Failure{
			What:   lang.Sprintf("%s refused to answer, or the provider's filter stopped it", modelOf(s)),
			Remedy: lang.Sprintf("Change your message, or choose another model."),
		}
	}
	return Failure{What: lang.Sprintf("%s gave no answer", modelOf(s)), Remedy: remedy}
}
