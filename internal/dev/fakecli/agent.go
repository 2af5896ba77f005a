package fakecli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const (
	parseError     = -32700
	methodNotFound = -32601
	invalidParams  = -32602
	internalError  = -32603

	longestV2Line = 32 << 20
)

// agent is one launch of the fake.
type agent struct {
	fake           Fake
	config         Config
	ignoresStop    atomic.Bool
	stoppedReading atomic.Bool
	messages       atomic.Int64 // for message ids

	writing sync.Mutex // may be taken while mu is held, never the other way

	mu          sync.Mutex
	sessions    map[string]session
	turns       map[*call]bool
	permissions map[string]chan Message // by request id
}

func (a *agent) serve() (status int) {
	in := bufio.NewReaderSize(stdin{a}, 64<<10)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			break
		}
		line = line[:len(line)-1]
		a.record(event{Lines: [][]byte{line}})
		if a.config.isV2() && len(line) > longestV2Line {
			fmt.Fprintln(os.Stderr, "message exceeds the 32 MiB limit")
			return 1
		}
		a.dispatch(line)
	}
	a.record(event{Stops: []string{StopEOF}})
	if a.ignoresStop.Load() {
		hang()
	}
	return 0
}

// stdin is standard input until a StopReading step, which may come while a read waits.
type stdin struct{ *agent }

func (in stdin) Read(b []byte) (n int, err error) {
	if !in.stoppedReading.Load() {
		n, err = os.Stdin.Read(b)
	}
	if in.stoppedReading.Load() {
		hang()
	}
	return n, err
}

// dispatch keeps the order of arrival for all but turns and faults.
func (a *agent) dispatch(line []byte) {
	var m Message
	if err := json.Unmarshal(line, &m); err != nil {
		if a.config.isV2() && len(bytes.TrimSpace(line)) > 0 {
			a.newCall(Message{ID: json.RawMessage("null")}).fail(parseError, "Parse error")
		}
		return
	}
	if m.Method == "" {
		a.deliverPermission(m)
		return
	}
	c := a.newCall(m)
	if m.Method == "session/prompt" && !c.beginTurn() {
		return
	}
	faults := a.faultsAt(m.Method)
	if len(faults) == 0 && m.Method != "session/prompt" {
		c.handle()
		return
	}
	go func() {
		if c.run(faults) {
			c.handle()
		}
	}()
}

// handle serves a call. All but a turn are quick, and hold c.mu throughout.
func (c *call) handle() {
	if c.Method == "session/prompt" {
		c.runTurn()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch v2 := c.config.isV2(); {
	case c.Method == "_echo" && c.Params == nil:
		c.answer("null")
	case c.Method == "_echo":
		c.reply("result", c.Params)
	case c.Method == "initialize":
		c.answer(c.config.initializeResult())
	case c.Method == "session/cancel":
		c.cancelTurns()
	case c.Method == "session/new":
		c.newSession()
	case c.Method == "session/load", c.Method == "session/resume":
		c.reopenSession()
	case c.Method == "session/list":
		c.listSessions()
	case c.Method == "session/close", c.Method == "session/delete" && v2:
		c.closeSession()
	case c.Method == "session/set_config_option":
		c.setOption()
	default:
		c.fail(methodNotFound, `"Method not found": `+c.Method)
	}
}

func (c Config) initializeResult() string {
	capabilities := `"mcpCapabilities":{"http":true,"sse":true},` +
		`"sessionCapabilities":{"close":{},"fork":{},"list":{},"resume":{}}`
	if c.isV2() {
		capabilities = `"_meta":{"opencode/child-session-updates":true},"mcpCapabilities":{"http":true,"sse":false},` +
			`"sessionCapabilities":{"additionalDirectories":{},"close":{},"delete":{},"fork":{},"list":{},"resume":{}}`
	}
	return `{"agentCapabilities":{"loadSession":true,"promptCapabilities":{"embeddedContext":true,"image":true},` +
		capabilities + `},` +
		`"agentInfo":{"name":"OpenCode","version":` + encode(c.version()) + `},"protocolVersion":1,` +
		`"authMethods":[{"id":"opencode-login","name":"Login with opencode","description":` +
		encode("Run `opencode auth login` in the terminal") + `}]}`
}

// send writes one message in one write. A closed stdout is the reader's choice.
func (a *agent) send(line []byte) {
	a.writing.Lock()
	defer a.writing.Unlock()
	_, _ = os.Stdout.Write(line)
}

// encode leaves <, > and & alone, as JavaScript does.
func encode(value any) string { return string(rawjson.Encode(value)) }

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

func (c *call) updateLine(update string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%s,"update":%s}}`+"\n",
		encode(c.params.SessionID), update)
}
