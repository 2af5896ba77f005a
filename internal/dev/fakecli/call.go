package fakecli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// call is a request or notification being handled, or the launch itself.
type call struct {
	*agent
	Message
	params struct {
		SessionID, Cwd, ConfigID, Value string
		MCPServers                      json.RawMessage
		Prompt                          []struct{ Text string }
	}

	cancel     context.CancelFunc
	cancelled  <-chan struct{} // nil unless a cancel is heeded
	stopReason string
	messageID  string
}

func (a *agent) newCall(m Message) *call {
	c := &call{agent: a, Message: m}
	if m.Method != "_echo" {
		_ = json.Unmarshal(m.Params, &c.params) // each method checks what it needs
	}
	return c
}

// run performs steps, and reports whether the call is still to be answered.
func (c *call) run(steps []Step) bool {
	for _, step := range steps {
		if !c.perform(step) {
			return false
		}
	}
	return true
}

func (c *call) perform(s Step) (open bool) {
	switch s.Kind {
	case "say", "chunks", "toolCalls":
		c.remember(s)
		c.stream(s)
	case "sayOptions":
		return c.perform(Say(c.describeOptions()))
	case "stdout":
		c.writing.Lock()
		c.writeRaw(os.Stdout, s.Writes)
		c.writing.Unlock()
	case "stderr":
		c.writeRaw(os.Stderr, s.Writes)
	case "askPermission":
		return c.askPermission()
	case "gate":
		return c.awaitGate(s.Text)
	case "awaitCancel":
		<-c.cancelled
		c.cancelled, c.stopReason = nil, s.Text
	case "ignoreCancel":
		c.cancelled = nil
	case "hang":
		hang()
	case "answer":
		c.answer(s.Text)
		return false
	case "fail":
		c.fail(s.Number, s.Text)
		return false
	case "noAnswer":
		c.endTurn()
		return false
	case "exit":
		os.Exit(s.Number)
	case "kill":
		die(syscall.Signal(s.Number))
	case "stopReading":
		c.stoppedReading.Store(true)
	case "ignoreStop":
		c.ignoresStop.Store(true)
	case "spawnChild":
		c.spawnChild(nil)
	case "spawnSetsidChild":
		c.spawnChild(ownSession())
	default:
		check(fmt.Errorf("unknown step %q", s.Kind))
	}
	return true
}

func (c *call) answer(result string) { c.reply("result", []byte(result)) }

func (c *call) fail(code int, message string) {
	c.reply("error", rawjson.Encode(acp.Error{Code: int64(code), Message: message}))
}

func (c *call) reply(member string, value []byte) {
	c.endTurn() // first, as the next prompt may follow the answer at once
	if c.ID != nil {
		c.send(slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), c.ID, []byte(`,"`+member+`":`), value, []byte("}\n")))
	}
}

// updateLine wraps update, which is JSON, as a session/update of this call's session.
func (c *call) updateLine(update string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%s,"update":%s}}`+"\n",
		encode(c.params.SessionID), update)
}
