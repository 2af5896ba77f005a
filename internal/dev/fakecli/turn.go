package fakecli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	gatePoll = 5 * time.Millisecond
	// writeGap gives the reader a chance to see raw writes apart.
	writeGap = 5 * time.Millisecond
)

// beginTurn runs in order of arrival, so that a cancel right behind the prompt
// finds it. It reports whether the prompt was accepted.
func (c *call) beginTurn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[c.params.SessionID] == nil {
		c.failUnknownSession()
		return false
	}
	for turn := range c.turns {
		if turn.params.SessionID == c.params.SessionID && c.config.isV2() {
			c.fail(internalError, "Internal error: session already has an active ACP prompt")
			return false
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	c.cancelled = ctx.Done()
	c.turns[c] = true
	return true
}

func (c *call) endTurn() {
	if c.cancel != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.turns, c)
	}
}

func (c *call) cancelTurns() {
	for turn := range c.turns {
		if turn.params.SessionID == c.params.SessionID {
			turn.cancel()
		}
	}
}

func (c *call) runTurn() {
	var prompt strings.Builder
	for _, block := range c.params.Prompt {
		prompt.WriteString(block.Text)
	}
	steps, err := parseScript(prompt.String())
	if err != nil {
		c.fail(invalidParams, "Invalid params: the script is damaged: "+err.Error())
		return
	}
	c.remember(Step{Kind: "user", Text: prompt.String()})
	if c.run(steps) {
		c.perform(End(cmp.Or(c.stopReason, "end_turn")))
	}
}

// stream sends the updates of a step that is part of the conversation, live or
// replayed.
func (c *call) stream(s Step) {
	switch s.Kind {
	case "user":
		c.messageID = ""
		c.send(c.chunkLine("user_message_chunk", s.Text))
		c.messageID = ""
	case "say":
		c.send(c.chunkLine("agent_message_chunk", s.Text))
	case "chunks":
		line := c.chunkLine("agent_message_chunk", ChunkText(0, s.Size))
		end := bytes.LastIndexByte(line, '"')
		const delta = `{"directory":"/w","payload":{"id":"evt_0","type":"message.part.delta","properties":` +
			`{"sessionID":%q,"messageID":"msg_0","partID":"prt_0","field":"text","delta":%q}}}`
		event := fmt.Appendf(nil, "data: "+delta+"\n\n", c.params.SessionID, ChunkText(0, s.Size))
		for range s.Number {
			if s.Text != "" {
				events <- event
			}
			c.send(line)
			increment(line[end-s.Size : end])
		}
	case "event":
		events <- []byte("data: " + strings.ReplaceAll(s.Text, SessionID, c.params.SessionID) + "\n\n")
	case "toolCalls":
		for i := range s.Number {
			c.send(
				c.updateLine(
					fmt.Sprintf(
						`{"sessionUpdate":"tool_call","toolCallId":"call_%d","title":"bash",`+
							`"kind":"execute","status":"pending"}`, i)))
			c.send(c.updateLine(
				fmt.Sprintf(`{"sessionUpdate":"tool_call_update","toolCallId":"call_%d","status":"completed"}`, i)))
		}
	}
}

func (c *call) chunkLine(kind, text string) []byte {
	if c.messageID == "" {
		c.messageID = fmt.Sprintf("msg_%d_%d", os.Getpid(), c.messages.Add(1))
	}
	return c.updateLine(fmt.Sprintf(`{"sessionUpdate":%q,"messageId":%q,"content":{"type":"text","text":%s}}`,
		kind, c.messageID, encode(text)))
}

// increment counts in place, so that a chunk costs little but its write.
func increment(digits []byte) {
	for i, digit := range slices.Backward(digits) {
		if digit != '9' {
			digits[i]++
			return
		}
		digits[i] = '0'
	}
}

var filler = regexp.MustCompile(`\{\{fill (\d+)\}\}`)

func (c *call) writeRaw(to *os.File, writes [][]byte) {
	placeholders := strings.NewReplacer(RequestID, string(c.ID), SessionID, c.params.SessionID)
	for i, write := range writes {
		if i > 0 {
			time.Sleep(writeGap)
		}
		_, _ = to.WriteString(filler.ReplaceAllStringFunc(placeholders.Replace(string(write)),
			func(placeholder string) string {
				size, err := strconv.Atoi(filler.FindStringSubmatch(placeholder)[1])
				check(err)
				return strings.Repeat("x", size)
			}))
	}
}

func (c *call) awaitGate(name string) (open bool) {
	c.record(event{Gates: []string{name}})
	for end := time.Now().Add(longestHang); time.Now().Before(end); {
		if _, err := os.Stat(c.fake.file("gate-" + name)); err == nil {
			return true
		}
		select {
		case <-c.cancelled:
			return c.perform(End("cancelled"))
		case <-time.After(gatePoll):
		}
	}
	return c.perform(Exit(1))
}

func (c *call) askPermission() (open bool) {
	answered := make(chan Message, 1)
	c.mu.Lock()
	id := strconv.Itoa(len(c.permissions))
	c.permissions[id] = answered
	c.mu.Unlock()
	params := `{"sessionId":` + encode(c.params.SessionID) + `,"toolCall":{"toolCallId":"call_ask_` + id + `",` +
		`"title":"echo hi","kind":"execute","status":"pending","rawInput":{"command":"echo hi"}},"options":[` +
		`{"optionId":"once","kind":"allow_once","name":"Allow once"},` +
		`{"optionId":"always","kind":"allow_always","name":"Always allow"},` +
		`{"optionId":"reject","kind":"reject_once","name":"Reject"}]}`
	c.send([]byte(`{"jsonrpc":"2.0","id":` + id + `,"method":"session/request_permission","params":` + params + "}\n"))

	var result struct {
		Outcome struct{ Outcome, OptionID string }
	}
	select {
	case m := <-answered:
		_ = json.Unmarshal(m.Result, &result) // anything else counts as an error
	case <-c.cancelled:
	}
	// A cancel that came before the answer wins, however the two were scheduled.
	select {
	case <-c.cancelled:
		return c.perform(End("cancelled"))
	default:
		return c.perform(Say("permission: " + cmp.Or(result.Outcome.OptionID, result.Outcome.Outcome, "error")))
	}
}

func (a *agent) deliverPermission(m Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case a.permissions[string(m.ID)] <- m:
	default: // It answers nothing that waits.
	}
}
