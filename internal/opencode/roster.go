package opencode

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// menuWait is ample for the menu that follows the opening of a session.
const menuWait = 5 * time.Second

// roster is a stage that changes nothing. It remembers how each session was
// opened and which commands it has, for the stages between it and the CLI.
type Roster struct {
	mu       sync.Mutex
	opening  map[acp.ID]rawjson.Value
	sessions map[string]*enrolment
}

type enrolment struct {
	setup  rawjson.Value // the params that opened it
	since  time.Time
	menu   []string
	listed chan struct{} // closed once menu is set
}

func NewRoster() *Roster {
	return &Roster{opening: map[acp.ID]rawjson.Value{}, sessions: map[string]*enrolment{}}
}

// openingMethods are those that open a session.
func OpeningMethods() []string {
	return []string{acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume, acp.MethodSessionFork}
}

func (*Roster) Wants() []string {
	return append(OpeningMethods(), acp.MethodSessionClose, acp.MethodSessionDelete, acp.UpdateCommands)
}

func (r *Roster) FromClient(m acp.Message, link *acp.Link) {
	r.mu.Lock()
	if m.Method() == acp.MethodSessionClose || m.Method() == acp.MethodSessionDelete {
		delete(r.sessions, m.Session())
	} else if m.Kind() == acp.Request {
		r.opening[m.ID()] = rawjson.Value(m.Body())
	}
	r.mu.Unlock()
	link.ToAgent(m)
}

func (r *Roster) FromAgent(m acp.Message, link *acp.Link) {
	r.mu.Lock()
	if m.Update() == acp.UpdateCommands {
		session := r.enrol(m.Session())
		if session.menu == nil {
			close(session.listed)
		}
		session.menu = MenuOf(m)
	} else if setup, opens := r.opening[m.ID()]; opens && m.Kind() == acp.Response {
		delete(r.opening, m.ID())
		if m.Err() == nil {
			r.enrol(cmp.Or(m.Text("result", "sessionId"), m.Session())).setup = setup
		}
	}
	r.mu.Unlock()
	link.ToClient(m)
}

func (r *Roster) enrol(session string) *enrolment {
	if r.sessions[session] == nil {
		r.sessions[session] = &enrolment{since: time.Now(), listed: make(chan struct{})}
	}
	return r.sessions[session]
}

// menuOf returns the names in a list of commands, and never nil.
func MenuOf(update acp.Message) []string {
	names := []string{}
	for command := range rawjson.Value(update.Get("params", "update", "availableCommands")).Elements() {
		names = append(names, command.Get("name").Text())
	}
	return names
}

// setupOf returns the params that opened the session of m, or that are opening
// it if m is their answer.
func (r *Roster) SetupOf(m acp.Message) rawjson.Value {
	r.mu.Lock()
	defer r.mu.Unlock()
	if setup, opens := r.opening[m.ID()]; opens {
		return setup
	}
	if session := r.sessions[m.Session()]; session != nil {
		return session.setup
	}
	return nil
}

// lists reports whether a session has a command. A prompt can overtake the menu,
// so it may wait: for the first, and for others until the session is of age.
func (r *Roster) Lists(ctx context.Context, id, command string, age time.Duration) bool {
	r.mu.Lock()
	session := r.sessions[id]
	r.mu.Unlock()
	if session == nil {
		return false
	}
	has := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.Contains(session.menu, command)
	}
	select {
	case <-session.listed:
	case <-time.After(menuWait):
	case <-ctx.Done():
	}
	if !has() {
		select {
		case <-time.After(age - time.Since(session.since)):
		case <-ctx.Done():
		}
	}
	return has()
}
