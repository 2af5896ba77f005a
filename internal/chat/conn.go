// Package chat gives the relay's messages their meaning. It serves Ora, editors, runs and jobs alike:
// they differ only in their view.
//
// To follow a prompt, read [Turn.serve] and [Turn.prepare]. They are ordinary code in the background,
// as is all that serves a request. What OpenCode does meanwhile comes as events, at the ordering
// point, to [Chat.handle]. A function that takes a context runs in the background, and reaches the
// state of a [Chat] only through [relay.Conn.Do].
package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

// Config describes a [Conn].
type Config struct {
	Loop *loop.Loop
	Log  *slog.Logger
	// Outbox reaches the client, which is of the kind that View describes.
	Outbox     relay.Client
	View       view.Client
	Companions []Companion
	Launcher   *opencode.Launcher
	// Options returns how to start OpenCode. It may wait.
	Options func() opencode.Options
	// Settings returns those in force, without waiting. Only Stall, Idle and AllowsAll are used.
	Settings func() settings.Values
	Gate     gate.Config
	// Picker is Ora's, or nil.
	Picker Picker
	// RequiredServer names an MCP server in OpenCode's config, for whose tools a prompt waits.
	RequiredServer string
	// InitializeLimit is that of [relay.Config].
	InitializeLimit time.Duration
}

// Conn is one client's connection, with all its chats.
type Conn struct {
	*relay.Conn
	config   Config
	commands []Command
}

// New returns a Conn. No process starts before the first request.
func New(config Config) *Conn {
	c := &Conn{config: config, commands: Commands(config.Companions...)}
	relayed := relay.Config{
		Loop:            config.Loop,
		Log:             config.Log,
		Client:          config.Outbox,
		Handler:         handler{c},
		Start:           c.start,
		Idle:            func() time.Duration { return config.Settings().Idle },
		InitializeLimit: config.InitializeLimit,
	}
	if !config.View.Unattended { // A run has one process, for one session.
		relayed.Fingerprint = func(ctx context.Context, dir string) string {
			return config.Launcher.Fingerprint(ctx, cmp.Or(dir, config.Options().Dir))
		}
	}
	c.Conn = relay.New(relayed)
	return c
}

// agent is a process, as the relay and the chats know it.
type agent struct {
	*opencode.Process
	child   *relay.Child
	watcher *live.Watcher
	// skillChanges counts those since it started.
	skillChanges int
}

// start runs a process, and returns when it is gone.
func (c *Conn) start(ctx context.Context, initialize acp.Message, child *relay.Child) {
	a := &agent{child: child, watcher: &live.Watcher{Loop: c.Loop, Do: c.Do, Go: child.Go, Log: c.Log}}
	a.watcher.Retire = child.Retire
	options := c.config.Options()
	options.Initialize = initialize
	if c.config.View.GrantsAll && initialize.Kind() != 0 { // We show the model's questions ourselves.
		options.Initialize = initialize.With(struct{}{}, "params", "clientCapabilities", "elicitation", "form")
	}
	options.RefusesInWords = c.config.View.GrantsAll
	options.Watched = true
	options.Client = client{a}
	options.Watcher = a.watcher
	options.Mend = c.mend
	if !c.config.Gate.Off {
		options.Gate = c.pass
	}
	record.Prune(c.config.Launcher.StateDir)
	go journal.Prune(c.config.Launcher.StateDir)
	process, err := c.config.Launcher.Start(ctx, options)
	if err == nil {
		err = process.Err()
	}
	child.Exit(err)
}

// client takes a process's messages to the relay.
type client struct{ *agent }

func (c client) Ready(process *opencode.Process) {
	c.Process = process
	c.watcher.Read = process.Backend.Read
	c.child.Ready(c.agent)
}

func (c client) Receive(m acp.Message) { c.child.Receive(m) }

// retire has the process replaced once its work is done. It waits.
func (a *agent) retire(reason string) { a.watcher.Do(func() { a.child.Retire(reason) }) }

// route is [relay.Request.Route].
func route(r *relay.Request, m acp.Message) (*agent, error) {
	routed, err := r.Route(m)
	a, _ := routed.(*agent) // It is nil with an error.
	return a, err
}

// UseProcess is [relay.Conn.UseAgent].
func (c *Conn) UseProcess(ctx context.Context, params json.RawMessage, use func(*opencode.Process) error) error {
	return c.UseAgent(ctx, params, func(a relay.Agent) error { return use(a.(*agent).Process) })
}

// ProcessOf returns the process that has an open session, or nil. It waits.
func (c *Conn) ProcessOf(session string) (p *opencode.Process) {
	c.Do(func() {
		if s := c.Session(session); s != nil && s.Agent() != nil {
			p = s.Agent().(*agent).Process
		}
	})
	return p
}

// Guest admits a further client to c's processes. Only Outbox, View, Companions, Gate and RequiredServer count.
func (c *Conn) Guest(config Config) *relay.Guest {
	config.Launcher = c.config.Launcher
	config.Settings = c.config.Settings
	return &relay.Guest{Client: config.Outbox, Handler: handler{&Conn{Conn: c.Conn, config: config}}}
}

// SkillsChanged has the next prompts go with the Skills that are on disk now.
func (c *Conn) SkillsChanged() {
	for _, serving := range c.Agents() {
		a := serving.(*agent)
		a.skillChanges++
		if a.Generation.ReadsOnce {
			a.child.Retire("the skills changed")
		}
	}
}

// Chats yields each open chat with its state, which is for the ordering point.
func (c *Conn) Chats(yield func(Session, *event.State) bool) {
	for _, s := range c.Sessions() {
		if chat := c.chatOf(s); !yield(chat.describe(), chat.state) {
			return
		}
	}
}

// handler implements [relay.Handler].
type handler struct{ *Conn }

func (h handler) Request(r *relay.Request) relay.Serve {
	m := r.Message
	s := r.Session
	var serve func(context.Context, *relay.Request, acp.Message) (acp.Message, error)
	switch {
	case r.IsPrompt() && s.IsOpen():
		return h.chatOf(s).beginTurn(r)
	case r.Opens():
		serve = h.open
	case r.Calls(acp.MethodSetConfigOption, acp.MethodSetMode) && s.IsOpen():
		serve = h.chatOf(s).setOption
	case r.Calls(acp.MethodSessionList, acp.MethodSessionDelete):
		serve = h.useHistory
	default:
		return nil
	}
	return func(ctx context.Context) (acp.Message, error) { return serve(ctx, r, m) }
}

func (h handler) Output(o *relay.Output) {
	if o.Session.ID != "" {
		h.chatOf(o.Session).receive(o)
	}
}

func (h handler) Finish(r *relay.Request, answer acp.Message) acp.Message {
	if answer.Err() != nil {
		answer = diagnose.Redact(answer, "error") // A provider's error may quote the key that it was sent.
	}
	if chat, _ := r.Session.Chat.(*Chat); chat != nil && chat.turn != nil && chat.turn.request == r {
		return chat.endTurn(answer)
	}
	if r.Opens() && !r.Restores() {
		h.sendOwnMenu(answer)
	}
	if r.Calls(acp.MethodInitialize) && h.config.View.LogsIn && answer.Err() == nil {
		return answer.With(view.LoginMethods(h.Declares), "result", "authMethods")
	}
	if r.Calls(acp.MethodSessionList) {
		return view.Retitle(answer, h.titleOf)
	}
	return answer
}

func (h handler) Detach(s *relay.Session) {
	if chat, _ := s.Chat.(*Chat); chat != nil {
		chat.detach()
	}
}
