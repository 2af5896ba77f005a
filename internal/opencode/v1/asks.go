package v1

import (
	"bytes"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// refusalWords are in the error of a call whose permission was refused.
const refusalWords = "rejected permission"

// dropDeadAsks keeps the client from being asked about a call that is over. After one
// refusal V1 (1.19.5) fails all the calls that wait for a permission, but still sends
// their requests, each once the one before is answered, and any new one behind them.
func dropDeadAsks() relay.Feature {
	refused := relay.Slot[[]string]{PerProcess: true} // this turn's calls
	return relay.Feature{
		Request: func(r *relay.Request) {
			if r.IsPrompt() {
				*refused.In(r.Session) = nil
			}
		},
		Output: func(o *relay.Output) {
			calls := refused.In(o.Session)
			if call, ok := o.ToolCall(); ok {
				*calls = slices.DeleteFunc(*calls, func(id string) bool { return id == call.ID }) // Some providers use an id again.
				if call.Status == schema.StatusFailed && bytes.Contains(call.Output, []byte(refusalWords)) {
					*calls = append(*calls, call.ID)
					o.Session.WithdrawAsks(call.ID)
				}
			}
			if o.Method() == acp.MethodRequestPermission && slices.Contains(*calls, schema.Read[schema.Permission](o.Body()).ToolCall.ID) {
				o.Drop()
				conn, answer := o.Session.Conn, o.Cancelled()
				conn.Loop.Then(func() { conn.Receive(answer) })
			}
		},
	}
}
