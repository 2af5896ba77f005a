package chat

import (
	"cmp"
	"context"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/ask"
	"github.com/ora-space/opencode-agent/internal/chat/briefing"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/chat/watchdog"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Chat is one session of the client's. Its fields are for the ordering point.
type Chat struct {
	conn    *Conn
	session *relay.Session
	record  record.Store
	state   *event.State
	view    view.View
	// turn is nil between turns.
	turn *Turn

	// These are nil or zero while no process has the session.
	agent        *agent
	root         *live.Root
	gate         *gate.Gate
	skillsSeen   int
	knowsServers bool

	asker     *ask.Asker
	guard     watchdog.LoopGuard
	choice    choice
	unopened  *unopened // nil unless OpenCode has refused to open it
	briefing  briefing.Blocks
	skills    briefing.Skills
	replaying bool
	// menu has come outside a turn, and is to be sent again in the next.
	menu acp.Message
	// origin is where its requests to the model go.
	origin string
	// told has the titles of the warnings that are given once.
	told map[string]bool
	// unseen is what a command has reported after Stop, for the next turn to show.
	unseen *event.Notice
}

// Session is a copy of what is known of a chat, for work in the background.
type Session struct {
	ID string
	// Dir is its workspace.
	Dir string
	// Model is the one chosen in it, as provider/model.
	Model string
	// JobModel is the model for a job that names none. It is "" rather than a free hosted
	// model that the user has not chosen.
	JobModel string
}

// InOpenCode returns the session as a backend takes it.
func (s Session) InOpenCode() opencode.Session { return opencode.Session{ID: s.ID, Dir: s.Dir} }

func (c *Conn) chatOf(s *relay.Session) *Chat {
	if chat, known := s.Chat.(*Chat); known {
		return chat
	}
	c = s.Handler().(handler).Conn // It may be a guest's.
	chat := &Chat{
		conn:    c,
		session: s,
		record:  record.Open(c.config.Launcher.StateDir, s.ID),
		state:   event.NewState(s.ID, s.Dir, c.Loop.Now),
		told:    map[string]bool{},
		guard:   watchdog.LoopGuard{},
	}
	chat.view = c.config.View.New(view.Screen{
		State:       chat.state,
		Send:        c.Send,
		Declares:    c.Declares,
		HasText:     func() bool { return s.Turn != nil && s.Turn.Chunks > 0 },
		IsReplaying: func() bool { return chat.replaying },
	})
	chat.asker = &ask.Asker{
		Session:   s,
		State:     chat.state,
		View:      chat.view,
		InWords:   c.config.View.GrantsAll,
		Settings:  c.config.Settings,
		Interpret: chat.interpret,
		AgentName: chat.agentName,
	}
	s.Chat = chat
	return chat
}

func (c *Chat) describe() Session {
	session := Session{ID: c.session.ID, Dir: c.session.Dir, Model: c.chosen(schema.CategoryModel)}
	if !c.choice.free {
		session.JobModel = session.Model
	}
	return session
}

func (c *Chat) chosen(category string) string {
	value, _ := c.session.Option(category).Current.(string)
	return value
}

// await waits until a condition holds of the chat, for at most limit, and reports whether it does.
func (c *Chat) await(ctx context.Context, limit time.Duration, holds func(*Chat) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return c.conn.Loop.Await(ctx, func() bool { return holds(c) }) == nil
}

// attach has the session's process tell us of its events. It returns nil if no process has the session.
func (c *Chat) attach() *live.Root {
	a, _ := c.session.Agent().(*agent)
	if a == nil || a == c.agent {
		return c.root
	}
	root := &live.Root{
		State:      c.state,
		Ask:        c.asker.AskForm,
		Declares:   c.conn.Declares,
		TakesAsks:  c.asker.TakesAsks,
		Lost:       c.tellOfLoss,
		ShowsCards: !c.conn.config.View.Unattended,
	}
	root.Emit = func(e event.Event) {
		if c.root == root {
			c.emit(e)
		}
	}
	c.agent = a
	c.root = root
	config := c.conn.config
	// While a session loads, only its state knows the folder.
	session := opencode.Session{ID: c.session.ID, Dir: cmp.Or(c.session.Dir, c.state.Dir)}
	c.gate = gate.New(a.Process, session, config.Gate, !config.View.Unattended)
	c.asker.Attach(a.Backend, a.child, c.gate.Resume)
	a.watcher.Attach(root)
	return root
}

func (c *Chat) detach() {
	if c.agent != nil {
		c.agent.watcher.Detach(c.root)
		c.asker.Detach()
		go c.gate.EndTurn(context.Background())
	}
	c.agent = nil
	c.root = nil
	c.gate = nil
	c.skillsSeen = 0
	c.knowsServers = false
}

func (c *Chat) tellOfLoss() {
	c.warnOnce(lang.Sprintf("Some of OpenCode's work is out of sight"), lang.Sprintf(
		"The connection to OpenCode's own server is down. The chat goes on, and it is being tried again. "+
			"Until then, subagents may go unseen, and one that needs a permission may have to wait."))
}

func (c *Chat) warnOnce(title, text string) {
	if !c.told[title] {
		c.told[title] = true
		c.emit(&event.Notice{Level: event.Warning, Title: title, Text: text})
	}
}
