package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An Agent is what Ora reads from the answer to initialize.
type Agent struct {
	Name, Version             string
	CanLoad, CanClose, CanMCP bool // CanMCP is for servers over HTTP
}

// Initialize sends ACP's initialize with Ora's capabilities.
func (h *Host) Initialize(ctx context.Context) error {
	result, err := h.Request(ctx, "initialize", json.RawMessage(`{"protocolVersion":1,
		"clientCapabilities":{"fs":{"readTextFile":false,"writeTextFile":false},
			"terminal":false,"session":{"configOptions":{}}},
		"clientInfo":{"name":"ora","version":"0.0.0"}}`))
	if err != nil {
		return err
	}
	o := asObject(result)
	if !isUnsigned(o["protocolVersion"]) {
		return fmt.Errorf("initialize: the result has no protocolVersion: %s", result)
	}
	info := o.child("agentInfo")
	can := o.child("agentCapabilities")
	h.change(func() {
		h.agent = Agent{
			Name:     info.text("name"),
			Version:  info.text("version"),
			CanLoad:  string(can["loadSession"]) == "true",
			CanClose: can.child("sessionCapabilities").set("close"),
			CanMCP:   string(can.child("mcpCapabilities")["http"]) == "true",
		}
	})
	return nil
}

// Agent returns what the agent has said of itself.
func (h *Host) Agent() Agent { return read(h, func() Agent { return h.agent }) }

// Request makes any ACP request, within Ora's limit for that method. Params
// may be a json.RawMessage, and must be fit for JSON. The agent's refusal is an [*Error].
func (h *Host) Request(ctx context.Context, method string, params any) (json.RawMessage, error) {
	return h.roundTrip(ctx, h.acp, h.config.newCall(method, params))
}

// SendACP sends an ACP message byte for byte. If it is a request, one answer
// to it is allowed, which shows in [Host.Received].
func (h *Host) SendACP(raw string) {
	m := asObject([]byte(raw))
	h.change(func() {
		if m.has("method") && m.has("id") {
			h.acp.expect(idKey(m["id"]), &call{})
		}
		h.outbox.push(wrapACP([]byte(raw)))
	})
}

// Received returns every ACP message that has come, byte for byte.
func (h *Host) Received() [][]byte { return snapshot(h, &h.received) }

func wrapACP(message []byte) []byte {
	return slices.Concat([]byte(`{"jsonrpc":"2.0","method":"agent/acp","params":`), message, []byte("}"))
}

func (h *Host) handleACP(raw []byte) error {
	m := asObject(raw)
	if m == nil || !h.started {
		return nil // Ora discards these.
	}
	h.received = append(h.received, raw)
	if err := h.routeACP(m); err != nil {
		return fmt.Errorf("ACP: %w", err)
	}
	return nil
}

func (h *Host) routeACP(m object) error {
	method, named := asString(m["method"])
	switch {
	case m.text("jsonrpc") != "2.0":
		return errors.New(`jsonrpc is not "2.0"`)
	case !named && !m.has("id"):
		return errors.New("a message has neither method nor id")
	case !named:
		return h.acp.settle(m)
	case m.has("id") && method == "session/request_permission":
		return h.handlePermission(m["id"], m.child("params"))
	case m.has("id"):
		h.post(h.acp, message{ID: m["id"], Error: errMethodNotFound})
	case method == "session/update":
		return h.handleUpdate(m.child("params"))
	case method == "_subagent/update":
		// It shares the session's queue. Ora drops a malformed one.
		if s := h.sessions[m.child("params").text("sessionId")]; s != nil && s.enqueue() && s.turn != nil {
			s.turn.show(method, m["params"])
		}
	}
	return nil
}

type heldUpdate struct {
	session string
	update  Update
	at      time.Time
}

func (h *Host) handleUpdate(params object) error {
	update, err := parseUpdate(params)
	if err != nil {
		return fmt.Errorf("session/update does not parse: %w", err)
	}
	id := params.text("sessionId")
	if s := h.sessions[id]; s != nil {
		s.deliver(update)
	} else if h.opening > 0 {
		h.held = append(h.held[max(0, len(h.held)+1-queueSize):], heldUpdate{id, update, h.now})
	}
	return nil
}
