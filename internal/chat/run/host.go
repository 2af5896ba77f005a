package run

import (
	"context"
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// A Host is an OpenCode in which any number of runs can take place at once. It starts with the
// first, and again after a crash.
type Host struct {
	// Dir is the folder of the chat that it is beside, as that spells it.
	Dir string

	conn *chat.Conn
	// isChats is set if it serves chats too. Servers are then the MCP servers of the one that the runs are for.
	isChats bool
	servers []json.RawMessage
	// isForOne is set if it ends with its only run.
	isForOne bool
	backlog  int // of its runs; for the ordering point
}

// NewHost returns one that must be closed. Of the gate's config, only Off counts.
func NewHost(launcher *opencode.Launcher, options opencode.Options, gate gate.Config) *Host {
	h := &Host{}
	h.conn = chat.New(chat.Config{
		Loop:     loop.New(),
		Log:      launcher.Log,
		Outbox:   nobody{h},
		View:     view.Client{New: func(view.Screen) view.View { return &client{} }, Unattended: true},
		Launcher: launcher,
		Gate:     gate,
		Options:  func() opencode.Options { return options },
		Settings: func() settings.Values { return settings.Values{Stall: launcher.Settings().Stall} },
	})
	return h
}

// Beside returns the OpenCode of a turn's chat. It returns nil without a turn, or if that OpenCode
// cannot keep a job and a chat apart.
func Beside(ctx context.Context, launcher *opencode.Launcher, turn *chat.Turn) *Host {
	if cli, err := launcher.Find(ctx); turn == nil || err != nil || !launcher.GenerationOf(cli).Shares {
		return nil
	}
	h := &Host{Dir: turn.Session.Dir, isChats: true}
	h.conn, h.servers = turn.Hosting()
	return h
}

// Close returns when the host's processes are gone.
func (h *Host) Close() {
	h.conn.Loop.Do(func() { h.conn.Stop(stopGrace) })
	h.conn.Wait()
}

// nobody stands where a connection has its own client. A host's runs are all guests.
type nobody struct{ *Host }

func (nobody) Send(acp.Message) error { return nil }
func (n nobody) Backlog() int         { return n.backlog }
