package present

import (
	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Usage returns the feature that gives a turn the tokens of all its requests, its subagents'
// too. OpenCode 1.19.5 counts only the last (anomalyco/opencode#41660), and says that the
// context is empty when it does not know.
func Usage() relay.Feature {
	var slot relay.Slot[schema.Usage]
	return relay.Feature{
		Request: func(r *relay.Request) {
			if !r.IsPrompt() {
				return
			}
			sum := slot.In(r.Session)
			*sum = schema.Usage{}
			r.OnAnswer(func(answer *relay.Output) {
				// OpenCode's own count is the higher if events were lost.
				if answer.Err() == nil && sum.Total > schema.Read[schema.TurnEnd](answer.Body()).Usage.Total {
					answer.Message = answer.With(*sum, "result", "usage")
				}
			})
		},
		Output: func(o *relay.Output) {
			if o.Update() == acp.UpdateUsage && schema.ReadUpdate[schema.ContextUsage](o.Body()).Used == 0 {
				o.Drop()
			}
		},
		Event: func(s *relay.Session, e *relay.Event) {
			sum := slot.In(s)
			*sum = sum.Plus(e.Usage)
		},
	}
}
