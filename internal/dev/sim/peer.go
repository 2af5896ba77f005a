package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
)

const rememberedAbandoned = 256

// A peer is the host's end of one of the two JSON-RPC conversations: Ora's
// own, or ACP inside it. Host.mu guards it.
type peer struct {
	wrap      func(message []byte) []byte // makes a frame's payload
	lastID    int
	pending   map[string]*call // by idKey
	abandoned []string
}

func newPeer(wrap func([]byte) []byte) *peer { return &peer{wrap: wrap, pending: map[string]*call{}} }

type call struct {
	method string
	params any
	limit  time.Duration
	// quietSince, if set, lets activity restart the clock. It runs under Host.mu.
	quietSince func() time.Time
	// onAnswer, if set, runs under Host.mu before any later message is handled.
	onAnswer func()

	id       string
	answered bool
	result   json.RawMessage
	err      error
}

// idKey makes equal ids equal keys, however a string is escaped.
func idKey(id []byte) string {
	if text, ok := asString(id); ok {
		return strconv.Quote(text)
	}
	return string(id)
}

func (p *peer) expect(id string, c *call) {
	c.id = id
	p.pending[id] = c
}

// abandon gives up on a call, unless it has been answered.
func (p *peer) abandon(c *call) {
	if p.pending[c.id] != c {
		return
	}
	delete(p.pending, c.id)
	p.abandoned = append(p.abandoned, c.id)
	p.abandoned = p.abandoned[max(0, len(p.abandoned)-rememberedAbandoned):]
}

func (p *peer) settle(response object) error {
	var failure error
	if response.has("error") {
		o := response.child("error")
		code, err := strconv.ParseInt(string(o["code"]), 10, 64)
		if err != nil || o.needStrings("message") != nil {
			return errors.New("an error needs an integer code and a string message")
		}
		failure = &Error{code, o.text("message"), o["data"]}
	} else if !response.has("result") {
		return fmt.Errorf("response %s has neither result nor error", response["id"])
	}
	id := idKey(response["id"])
	c := p.pending[id]
	if c == nil {
		late := slices.Index(p.abandoned, id)
		if late < 0 {
			return fmt.Errorf("response %s answers no open request", id)
		}
		p.abandoned = slices.Delete(p.abandoned, late, late+1)
		return nil
	}
	delete(p.pending, id)
	c.result = response["result"]
	c.err = failure
	if c.onAnswer != nil {
		c.onAnswer()
	}
	c.answered = true
	return nil
}

func (h *Host) roundTrip(ctx context.Context, p *peer, c *call) (json.RawMessage, error) {
	h.change(func() { h.begin(p, c) })
	err := h.awaitAnswer(ctx, c, c.limit, c.quietSince)
	h.change(func() { p.abandon(c) })
	if err = cmp.Or(err, c.err); err != nil {
		return nil, fmt.Errorf("%s: %w", c.method, err)
	}
	return c.result, nil
}

// begin queues a request. The caller holds h.mu.
func (h *Host) begin(p *peer, c *call) {
	p.lastID++
	for p.pending[strconv.Itoa(p.lastID)] != nil { // taken by SendACP
		p.lastID++
	}
	p.expect(strconv.Itoa(p.lastID), c)
	// By pointer, so that nil is sent as null.
	h.post(p, message{ID: []byte(c.id), Method: c.method, Params: &c.params})
}

// awaitAnswer returns nil once the call has an answer, even an error.
func (h *Host) awaitAnswer(ctx context.Context, c *call, limit time.Duration, quietSince func() time.Time) error {
	timeout := fmt.Errorf("%w after %v", ErrTimeout, limit)
	for left := limit; left > 0; left = limit - time.Since(read(h, quietSince)) {
		wait, cancel := context.WithTimeoutCause(ctx, left, timeout)
		err := h.awaitLocked(wait, func() bool { return c.answered })
		cancel()
		if !errors.Is(err, timeout) {
			return err
		}
		h.catchUp(ctx)
		if read(h, func() bool { return c.answered }) {
			return nil
		}
		if quietSince == nil {
			break
		}
	}
	return timeout
}

// post queues a message. The caller holds h.mu.
func (h *Host) post(p *peer, m message) {
	m.JSONRPC = "2.0"
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // as Ora does
	if err := encoder.Encode(m); err != nil {
		panic(err)
	}
	h.outbox.push(p.wrap(bytes.TrimSpace(out.Bytes())))
}

type message struct {
	Error   *Error          `json:"error,omitempty"`
	ID      json.RawMessage `json:"id,omitempty"`
	JSONRPC string          `json:"jsonrpc"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  any             `json:"result,omitempty"`
}

// An Error is a JSON-RPC error.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

// Code returns the JSON-RPC code in err, or zero if it has none.
func Code(err error) int64 {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

var errMethodNotFound = &Error{Code: -32601, Message: "Method not found"}

// What the host sends in Ora's own protocol.
type (
	workspaceParams struct {
		Cwd         string `json:"cwd"`
		HostVersion string `json:"hostVersion,omitempty"` // in agent/start
	}
	discoverParams struct {
		Cwd             string          `json:"cwd"`
		Deadline        int64           `json:"deadline"`
		IncludeCommands bool            `json:"includeCommands"`
		Skills          json.RawMessage `json:"skills,omitempty"`
	}
	effectParams struct {
		ResourceIDs []string `json:"resourceIds"`
		TargetID    string   `json:"targetId"`
	}
	verifyParams struct {
		ConsumerRevisionID string `json:"consumerRevisionId"`
		Generation         int    `json:"generation"`
		ProjectionDigest   string `json:"projectionDigest"`
		TargetID           string `json:"targetId"`
	}
	storageResult struct {
		Bytes []byte `json:"bytes_base64"`
	}
)

// What the host sends in ACP.
type (
	sessionParams struct {
		SessionID string `json:"sessionId"`
	}
	openParams struct {
		Cwd        string      `json:"cwd"`
		MCPServers []MCPServer `json:"mcpServers"`
		SessionID  string      `json:"sessionId,omitempty"` // in session/load
	}
	optionParams struct {
		ConfigID  string `json:"configId"`
		SessionID string `json:"sessionId"`
		Value     string `json:"value"`
	}
	promptParams struct {
		Prompt    []any  `json:"prompt"`
		SessionID string `json:"sessionId"`
	}
	textBlock struct {
		Text string `json:"text"`
		Type string `json:"type"`
	}
	permissionResult struct {
		Outcome struct {
			OptionID json.RawMessage `json:"optionId,omitempty"`
			Outcome  string          `json:"outcome"`
		} `json:"outcome"`
	}
)

// A mailbox is a queue without a bound, so that neither pipe ever holds up
// the other side of the host.
type mailbox[T any] struct {
	loop   *loop.Loop // guards the rest
	items  []T
	closed bool
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{loop: loop.New()} }

func (m *mailbox[T]) push(item T) {
	m.loop.Do(func() {
		if !m.closed {
			m.items = append(m.items, item)
		}
	})
}

func (m *mailbox[T]) close() { m.loop.Do(func() { m.closed = true }) }

func (m *mailbox[T]) len() (n int) {
	m.loop.Do(func() { n = len(m.items) })
	return n
}

// all yields items until the mailbox is closed and empty. It is for one reader.
func (m *mailbox[T]) all(yield func(T) bool) {
	for {
		_ = m.loop.Await(context.Background(), func() bool { return len(m.items) > 0 || m.closed })
		if m.len() == 0 || !yield(m.pop()) {
			return
		}
	}
}

func (m *mailbox[T]) pop() (item T) {
	m.loop.Do(func() {
		item = m.items[0]
		clear(m.items[:1])
		m.items = m.items[1:]
	})
	return item
}
