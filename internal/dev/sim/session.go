package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const queueSize = 256

// ErrOverflow fails a turn or load whose updates came faster than Ora takes them.
var ErrOverflow = fmt.Errorf("the session's queue of %d items overflowed", queueSize)

// A Session is one chat.
type Session struct {
	ID  string
	Cwd string

	host *Host
	// Host.mu guards the rest.
	options  []Option
	commands []Command
	updates  []Update
	turn     *Running
	loading  context.CancelCauseFunc // fails the load in flight
	queued   float64
	lastItem time.Time
}

// An MCPServer is an entry of mcpServers, in ACP's own shape.
type MCPServer = map[string]any

// NewSession opens a chat in a workspace.
func (h *Host) NewSession(ctx context.Context, cwd string, servers ...MCPServer) (*Session, error) {
	s := &Session{Cwd: cwd, host: h}
	c := &call{method: "session/new"}
	c.quietSince = func() (last time.Time) {
		if len(h.held) > 0 {
			last = h.held[len(h.held)-1].at
		}
		return last
	}
	c.onAnswer = func() {
		result := asObject(c.result)
		c.err = cmp.Or(c.err, result.needStrings("sessionId"))
		if c.err != nil {
			return
		}
		s.ID = result.text("sessionId")
		s.options = parseOptions(result)
		h.sessions[s.ID] = s
		for _, held := range h.held {
			if held.session == s.ID {
				s.deliver(held.update)
			}
		}
	}
	h.change(func() { h.opening++ })
	defer h.change(func() {
		h.opening--
		if h.opening == 0 {
			h.held = nil
		}
	})
	return s.open(ctx, c, openParams{Cwd: cwd}, servers)
}

// LoadSession attaches a chat, which an earlier plugin process may have opened.
// For a chat that this host knows, it returns the same Session.
func (h *Host) LoadSession(ctx context.Context, id, cwd string, servers ...MCPServer) (*Session, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var s *Session
	h.change(func() {
		s = h.sessions[id]
		if s == nil {
			s = &Session{ID: id, Cwd: cwd, host: h}
			h.sessions[id] = s
		}
		s.loading = abort
	})
	defer h.change(func() { s.loading = nil })
	c := &call{method: "session/load", quietSince: func() time.Time { return s.lastItem }}
	c.onAnswer = func() {
		s.enqueue()
		s.loading = nil
		switch result := asObject(c.result); {
		case ctx.Err() != nil:
			c.err = context.Cause(ctx)
		case c.err == nil && result == nil:
			c.err = errors.New("the result must be an object")
		case result.has("configOptions"):
			s.options = parseOptions(result)
		}
	}
	return s.open(ctx, c, openParams{SessionID: id, Cwd: cwd}, servers)
}

// open makes the call that opens s, and returns s if it succeeds.
func (s *Session) open(ctx context.Context, c *call, params openParams, servers []MCPServer) (*Session, error) {
	h := s.host
	params.MCPServers = append([]MCPServer{}, servers...)
	c.params = params
	c.limit = h.config.scaled(callLimit)
	if len(servers) > 0 {
		c.limit = h.config.scaled(mcpSetupLimit)
		overHTTP := slices.ContainsFunc(servers, func(server MCPServer) bool { return server["type"] == "http" })
		if agent := h.Agent(); !agent.CanLoad || overHTTP && !agent.CanMCP {
			return nil, fmt.Errorf("%s: the agent lacks a capability that these MCP servers need", c.method)
		}
	}
	if _, err := h.roundTrip(ctx, h.acp, c); err != nil {
		return nil, err
	}
	return s, nil
}

// SetOption picks a value, such as a model for the option "model".
func (s *Session) SetOption(ctx context.Context, id, value string) error {
	c := s.host.config.newCall("session/set_config_option", optionParams{SessionID: s.ID, ConfigID: id, Value: value})
	c.onAnswer = func() {
		if result := asObject(c.result); result.has("configOptions") {
			s.options = parseOptions(result)
		} else if c.err == nil {
			c.err = errors.New("the result has no configOptions")
		}
	}
	_, err := s.host.roundTrip(ctx, s.host.acp, c)
	return err
}

// Close sends session/close.
func (s *Session) Close(ctx context.Context) error {
	_, err := s.host.Request(ctx, "session/close", sessionParams{s.ID})
	return err
}

// Option returns the picker with this id or category, or a zero Option.
func (s *Session) Option(name string) Option {
	for _, option := range snapshot(s.host, &s.options) {
		if option.ID == name || option.Category == name {
			return option
		}
	}
	return Option{}
}

// Title returns the latest that the agent has given the chat.
func (s *Session) Title() (title string) {
	for _, u := range s.Updates() {
		if u.Kind == "session_info_update" {
			title = cmp.Or(u.members.text("title"), title)
		}
	}
	return title
}

// Commands returns the slash menu, which is nil until the agent sends one.
func (s *Session) Commands() []Command { return snapshot(s.host, &s.commands) }

// Updates returns every update so far, even those that Ora discards because
// they came outside a turn or during a load.
func (s *Session) Updates() []Update { return snapshot(s.host, &s.updates) }

// enqueue accounts for one more item in Ora's queue, and reports whether it
// fits. The level follows from arrival times, so nothing is really delayed.
func (s *Session) enqueue() bool {
	now := s.host.now
	rate := s.host.config.DrainRate
	s.queued = max(0, s.queued-rate*now.Sub(s.lastItem).Seconds()) + 1
	s.lastItem = now
	if rate == 0 || s.queued <= queueSize {
		return true
	}
	s.queued = 0
	if s.turn != nil {
		s.turn.abort(ErrOverflow)
	}
	if s.loading != nil {
		s.loading(ErrOverflow)
	}
	return false
}

func (s *Session) deliver(u Update) {
	if !s.enqueue() {
		return
	}
	s.updates = append(s.updates, u)
	switch u.Kind {
	case "available_commands_update":
		s.commands = parseCommands(u.members)
	case "config_option_update":
		s.options = parseOptions(u.members)
	}
	if s.turn != nil {
		s.turn.apply(u)
	}
}
