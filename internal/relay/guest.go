package relay

import "github.com/ora-space/opencode-agent/acp"

// A Guest is a further client, such as a job, whose sessions share the connection's processes. Neither
// client hears of the other's sessions. The ids of its requests must differ from all others.
type Guest struct {
	Client  Client
	Handler Handler
}

// Handler returns the one that serves the session.
func (s *Session) Handler() Handler {
	if s.guest != nil {
		return s.guest.Handler
	}
	return s.Conn.config.Handler
}

// toClient sends m to the client whose session it is.
func (s *Session) toClient(m acp.Message) {
	if s.guest == nil {
		s.Conn.Send(m)
		return
	}
	_ = s.guest.Client.Send(m) // A guest takes every message.
}

// giveTo makes a session a guest's, or with nil the client's own. A new session's first updates can
// come before it is known whose it is.
func (s *Session) giveTo(guest *Guest) {
	if s.guest != guest {
		s.Conn.safely(func() { s.Handler().Detach(s) })
		s.Chat = nil
		s.guest = guest
	}
}
