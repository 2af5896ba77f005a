package relay

import (
	"encoding/json"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// ask is a request to the client, such as for a permission. It stays until the
// client answers, so that a late answer is not taken for another's.
type ask struct {
	id      acp.ID      // as the client knows it
	request acp.Message // as its maker does
	child   *Child      // nil for one of our own
	call    string      // the tool call that a process asks about
	// reply is nil once the answer is no longer wanted.
	reply func(answer acp.Message)
}

func (a *ask) answer(m acp.Message) {
	if reply := a.reply; reply != nil {
		a.reply = nil
		reply(m.Answering(a.request))
	}
}

// Ask puts a request of our own to the client, behind the session's earlier output. Reply gets the
// result, which is nil after an error. After withdraw it gets nothing.
func (s *Session) Ask(method string, params any, reply func(result json.RawMessage)) (withdraw func()) {
	c := s.Conn
	m := acp.NewRequest(c.newID(), method, params).InSession(s.ID)
	a := &ask{id: m.ID(), request: m.Stub()}
	a.reply = func(answer acp.Message) { c.safely(func() { reply(answer.Body()) }) }
	if s.cancelled() {
		c.Loop.Then(func() { a.answer(m.Cancelled()) })
		return func() { a.reply = nil }
	}
	c.asks = append(c.asks, a)
	s.push(m, nil)
	return func() {
		if a.reply != nil {
			a.reply = nil
			s.push(a.withdrawal(), nil)
		}
	}
}

func (a *ask) withdrawal() acp.Message {
	return acp.NewNotification(acp.MethodCancelRequest, schema.CancelRequest{ID: json.RawMessage(a.id)})
}

// Asking reports whether the client owes the session an answer.
func (s *Session) Asking() bool {
	return s.Turn.IsPaused() ||
		slices.ContainsFunc(s.Conn.asks, func(a *ask) bool { return a.reply != nil && a.request.Session() == s.ID })
}

// relayAsk notes a process's request, and returns it as the client is to get it.
func (ch *Child) relayAsk(m acp.Message) acp.Message {
	c := ch.Conn
	a := &ask{request: m.Stub(), child: ch, call: m.Text("params", "toolCall", "toolCallId"), reply: ch.send}
	if c.findAsk(m.ID()) >= 0 {
		// Every process counts from 0, and the client still owes another an answer
		// under this id. This is the one case in which an id is changed.
		m = m.With(c.newID(), "id")
	}
	a.id = m.ID()
	c.asks = append(c.asks, a)
	return m
}

// Take keeps a request of the process's from the client. Reply answers it, and does nothing the second time.
func (o *Output) Take() (reply func(acp.Message)) {
	a := o.Session.Conn.takeAsk(o.ID())
	for _, later := range o.Session.outputs {
		if later.Method() == acp.MethodCancelRequest && acp.ID(later.Get("params", "requestId")) == o.ID() {
			later.Drop()
		}
	}
	o.Drop()
	return a.answer
}

// withdrawAsk takes a process's $/cancel_request. The client gets it with the id that
// it knows, behind the request that it names, and only if it still owes that an answer.
func (ch *Child) withdrawAsk(m acp.Message) {
	id := acp.ID(schema.Read[schema.CancelRequest](m.Body()).ID)
	for _, a := range ch.Conn.asks {
		if a.child != ch || a.request.ID() != id {
			continue
		}
		if a.id != id {
			m = m.With(json.RawMessage(a.id), "params", "requestId")
		}
		ch.Conn.row(a.request.Session()).push(m.InSession(a.request.Session()), nil)
	}
}

func (c *Conn) findAsk(id acp.ID) int {
	return slices.IndexFunc(c.asks, func(a *ask) bool { return a.id == id })
}

// takeAsk removes an ask from the table. For an unknown id it returns one that wants no answer.
func (c *Conn) takeAsk(id acp.ID) *ask {
	i := c.findAsk(id)
	if i < 0 {
		return &ask{}
	}
	a := c.asks[i]
	c.asks = slices.Delete(c.asks, i, i+1)
	return a
}

// WithdrawAsks takes back the process's permission requests for a tool call, and
// answers them in the client's place.
func (s *Session) WithdrawAsks(call string) {
	for _, a := range s.Conn.asks {
		if a.child != nil && a.reply != nil && a.call == call && a.request.Session() == s.ID {
			a.answer(a.request.Cancelled())
			s.push(a.withdrawal(), nil)
		}
	}
}

// cancelAsks answers the session's permission requests in the client's place, since an agent may
// wait for that. One that is still in the queue is never put to the client.
func (s *Session) cancelAsks() {
	for _, a := range slices.Clone(s.Conn.asks) {
		if a.request.Session() != s.ID || a.request.Method() != acp.MethodRequestPermission {
			continue
		}
		a.answer(a.request.Cancelled())
		for _, o := range s.outputs {
			if o.Kind() == acp.Request && o.ID() == a.id {
				o.Take()
			}
		}
	}
}
