package relay

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// Session is a row of the table of sessions. Requests that name no session share
// the row "", and each session/new has a row of its own outside the table.
type Session struct {
	Conn *Conn
	ID   string
	// Dir is its workspace, and Params are those that opened it.
	Dir    string
	Params json.RawMessage
	// Options are its model, effort, mode and so on, as the agent last gave them.
	Options []schema.Option
	// Commands has the names of the agent's own slash commands. Listed is set once
	// the session's present process has given them.
	Commands []string
	Listed   bool
	// Attached is when that process opened it.
	Attached time.Time
	// LastText is when the agent last sent a piece of an answer or of a thought.
	LastText time.Time
	// Chat is for the handler, and ends with the row.
	Chat any
	// Turn is nil between turns.
	Turn *Turn

	guest      *Guest // nil for the client's own
	open       bool   // for the client, even while no process has it
	claim      claim
	child      *Child
	resumption *resumption // nil unless that process is reopening it
	busy       bool
	menu       []byte
	heard      time.Time // when the agent last said anything in it

	active     bool
	queue      []*Request // not yet sent
	outputs    []*Output  // not yet delivered
	unanswered int
}

// Session returns a session that the client has open, or nil.
func (c *Conn) Session(id string) *Session {
	if s := c.sessions[id]; s != nil && s.open {
		return s
	}
	return nil
}

// Sessions returns those that the client has open.
func (c *Conn) Sessions() []*Session { return c.sessionsWhere((*Session).IsOpen) }

func (c *Conn) sessionsWhere(holds func(*Session) bool) (sessions []*Session) {
	for _, id := range slices.Sorted(maps.Keys(c.sessions)) {
		if s := c.sessions[id]; holds(s) {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

// row returns the row for an id, adding it if need be.
func (c *Conn) row(id string) *Session {
	s := c.sessions[id]
	if s == nil {
		s = &Session{Conn: c, ID: id}
		c.sessions[id] = s
		s.activate()
	}
	return s
}

func (s *Session) activate() {
	if !s.active {
		s.active = true
		s.Conn.active = append(s.Conn.active, s)
	}
	s.Conn.wake()
}

// sweep lets sessions with nothing under way rest, and ends those of them that
// are not open. Updates can come ahead of the answer that opens a new session, so
// rows that have had some are kept while such an answer is awaited.
func (c *Conn) sweep() {
	var ended []*Session
	c.active = slices.DeleteFunc(c.active, func(s *Session) bool {
		early := !s.open && s.Listed && c.opening > 0
		s.active = s.unanswered+len(s.queue)+len(s.outputs) > 0 || early
		if !s.active && !s.open {
			ended = append(ended, s)
		}
		return !s.active
	})
	for _, s := range ended {
		s.detach()
		if c.sessions[s.ID] == s {
			delete(c.sessions, s.ID)
		}
	}
}

// IsOpen reports whether the client has opened the session, and not closed it.
func (s *Session) IsOpen() bool { return s.open }

// Option returns the option of that category, or a zero Option.
func (s *Session) Option(category string) schema.Option {
	return schema.Session{Options: s.Options}.Option(category)
}

// Agent returns the process that has the session, or nil.
func (s *Session) Agent() Agent {
	if s.child == nil {
		return nil
	}
	return s.child.agent
}

// Inject passes on an update as if the session's process had sent it.
func (s *Session) Inject(update any) {
	if s.child != nil {
		s.child.receive(acp.NewUpdate(s.ID, update))
	}
}

// SetBusy says whether work goes on in the session, even outside a turn. While it does, its
// process neither sleeps nor hands the session to another.
func (s *Session) SetBusy(busy bool) {
	if s.child == nil || s.busy == busy {
		return
	}
	s.busy = busy
	if busy {
		s.child.addBusy(1)
	} else {
		s.child.addBusy(-1)
	}
}

func (s *Session) attach(child *Child) {
	if s.child != child {
		s.detach()
		s.child = child
	}
}

func (s *Session) detach() {
	if s.child == nil {
		return
	}
	s.Conn.safely(func() { s.Handler().Detach(s) })
	s.SetBusy(false)
	s.child = nil
	if s.resumption != nil { // The next process must get the user's choices, and not how far this one came.
		s.Options = s.resumption.before
	}
	s.resumption = nil
	s.Listed = false
	s.Conn.wake()
}

// learn notes what an answer says about its session.
func (s *Session) learn(r *Request, answer acp.Message) {
	if answer.Err() != nil {
		if r.attached && s.child == r.child {
			s.detach() // The process does not have it after all.
		}
		return
	}
	switch r.Method() {
	case acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume, acp.MethodSessionFork:
		result := schema.Read[schema.Session](answer.Body())
		if id := cmp.Or(result.SessionID, s.ID); id != "" && !r.Restores() {
			if s = r.OpenAnyway(id); r.child.serving() {
				s.attach(r.child)
			}
		}
		if r.sent {
			s.Attached = s.Conn.Loop.Now()
		}
		s.setOptions(result.Options)
	case acp.MethodSessionClose, acp.MethodSessionDelete:
		s.open = false
		if s.Turn != nil && !s.Turn.prompt.queued && !s.Turn.isWithAgent() {
			s.Turn.cancel() // No agent is going to end it.
		}
	case acp.MethodSetConfigOption:
		s.setOptions(schema.Read[schema.Session](answer.Body()).Options)
	case acp.MethodSetMode:
		s.chooseMode(r.Text("params", "modeId"))
	}
}

// OpenAnyway has the client's session open although no agent has opened it. Its next
// request is then treated as after a restart. R is the request that has failed.
func (r *Request) OpenAnyway(id string) *Session {
	s := r.Session.Conn.row(id)
	s.giveTo(r.Session.guest)
	s.open = true
	s.Dir = r.Dir()
	s.Params = r.With(id, "params", "sessionId").Body()
	s.claim = claimOf(s.Params)
	return s
}

func (s *Session) setOptions(options []schema.Option) {
	if len(options) > 0 {
		s.Options = options
	}
}

func (s *Session) chooseMode(mode string) {
	s.Options = slices.Clone(s.Options) // Work in the background may hold the old ones.
	for i := range s.Options {
		if s.Options[i].Category == schema.CategoryMode {
			s.Options[i].Current = mode
		}
	}
}
