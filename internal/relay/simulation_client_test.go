package relay

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// client is the simulation's user. It judges what it reads by the bytes alone.
type client struct {
	w     *world
	out   *outbox.Outbox
	turns int

	chats       []*chat
	calls       map[int]*call // unanswered, by id
	permissions []acp.Message // unanswered
	asked       map[string]bool
	paused      map[int]bool // the prompts whose turns have outlasted their answers
}

type chat struct {
	id       string
	calls    []*call // unanswered
	closing  bool
	lastSeen int // the serial of its latest update
	// models has the model that each answered request left it with, by id.
	models map[int]string
}

type call struct {
	id        int
	method    string
	chat      *chat
	updates   int
	cancelled time.Time
	reached   bool   // an agent
	model     string // that it chooses
}

// stamp is what the simulation's agents add to their messages.
type stamp struct {
	Serial int `json:"serial"`
	Turn   int `json:"turn"`
	// Background marks an answer whose work goes on, and the updates of that work. The Last ends it.
	Background bool `json:"background,omitempty"`
	Last       bool `json:"last,omitempty"`
	// Updates and Model are in the answer to a prompt.
	Updates int    `json:"updates,omitempty"`
	Model   string `json:"model,omitempty"`
}

func newClient(w *world, l *loop.Loop) *client {
	c := &client{w: w, calls: map[int]*call{}, asked: map[string]bool{}, paused: map[int]bool{}}
	c.out = w.newOutbox(l, c.read)
	return c
}

func (c *client) Backlog() int { return c.out.Len() }

func (c *client) Send(m acp.Message) error {
	// How long the client takes to read is not the relay's doing, so this is checked here.
	if call := c.calls[serialOf(m.ID())]; m.Kind() == acp.Response && call != nil && !call.cancelled.IsZero() {
		if waited := c.w.now.Sub(call.cancelled); waited > cancelGrace {
			c.w.failf("prompt %d was answered %s after its cancel", call.id, waited)
		}
	}
	c.out.Put(m.Line())
	return nil
}

func (c *client) done() bool { return len(c.calls) == 0 }

func (c *client) opening(session string) schema.OpenSession {
	params := schema.InDir("/w", session)
	if c.w.fault("other MCP servers", 30) {
		params.MCPServers = []json.RawMessage{fmt.Appendf(nil, `{"name":"m%d"}`, c.w.rand.IntN(6))}
	}
	return params
}

func (c *client) act() {
	w := c.w
	if len(c.chats) == 0 || len(c.chats) < 4 && w.rand.IntN(30) == 0 {
		if len(c.calls) < 8 {
			c.call(nil, acp.MethodSessionNew, c.opening(""))
		}
		return
	}
	chat := pick(w, c.chats)
	switch {
	case chat.closing:
	case w.fault("cancels", 2):
		c.cancel(chat)
	case len(chat.calls) > 0 && w.fault("withdrawn requests", 1):
		c.write(acp.NewNotification(acp.MethodCancelRequest, map[string]int{"requestId": pick(w, chat.calls).id}))
	case w.fault("closes", 1):
		c.close(chat)
	case len(chat.calls) > 0 && (len(chat.calls) > 3 || w.rand.IntN(10) > 0): // It usually waits for its answers.
	case w.fault("loads", 1):
		c.call(chat, acp.MethodSessionLoad, c.opening(chat.id))
	case w.rand.IntN(20) == 0:
		c.call(nil, acp.MethodSessionList, struct{}{})
	case w.rand.IntN(5) == 0:
		model := "m" + strconv.Itoa(w.next())
		c.call(chat, acp.MethodSetConfigOption, schema.SetOption{SessionID: chat.id, ConfigID: "model", Value: model})
		chat.calls[len(chat.calls)-1].model = model
	default:
		c.turns++
		w.seen["turns"]++
		c.call(chat, acp.MethodPrompt, schema.Prompt{SessionID: chat.id, Blocks: []schema.Block{schema.Text("hello")}})
	}
}

func (c *client) call(chat *chat, method string, params any) {
	call := &call{id: c.w.next(), method: method, chat: chat}
	c.calls[call.id] = call
	if chat != nil {
		chat.calls = append(chat.calls, call)
	}
	c.write(acp.NewRequest(call.id, method, params))
}

func (c *client) cancel(chat *chat) {
	for _, call := range chat.calls {
		if call.method == acp.MethodPrompt && call.cancelled.IsZero() {
			call.cancelled = c.w.now
		}
	}
	c.write(acp.NewCancel(chat.id))
}

func (c *client) close(chat *chat) {
	chat.closing = true
	c.call(chat, acp.MethodSessionClose, schema.SessionRef{SessionID: chat.id})
}

func (c *client) answerPermission() {
	if len(c.permissions) > 0 {
		request := take(c.w, &c.permissions)
		c.write(request.Reply(schema.Read[schema.Permission](request.Body()).Answer(true)))
	}
}

func (c *client) write(m acp.Message) {
	c.w.tracef("client > %s", m.Bytes())
	c.w.conn.Loop.Do(func() { c.w.conn.Receive(m) })
}

func (c *client) read(m acp.Message) {
	c.w.tracef("client < %s", m.Bytes())
	switch {
	case m.Kind() == acp.Response:
		c.readAnswer(m)
		return
	case m.Method() == acp.MethodCancelRequest:
		c.w.note("withdrawn permissions")
		if id := m.Get("params", "requestId"); !c.asked[string(id)] {
			c.w.failf("the withdrawal of %s overtook its request", id)
		}
		return
	case m.Kind() == acp.Request:
		c.w.note("permissions")
		if slices.ContainsFunc(c.permissions, func(open acp.Message) bool { return open.ID() == m.ID() }) {
			c.w.failf("two open permission requests have the id %s", m.ID())
		}
		c.permissions, c.asked[string(m.ID())] = append(c.permissions, m), true
	}
	if stamp := schema.Read[stamp](m.Get("params", "stamp")); stamp.Serial != 0 {
		c.readOutput(m, stamp)
	}
}

func (c *client) readOutput(m acp.Message, stamp stamp) {
	turn := c.calls[stamp.Turn]
	if turn == nil && (stamp.Background || c.paused[stamp.Turn]) {
		return // Work may outlast a turn that has not finished. For one that has, the updates are counted.
	}
	if turn == nil {
		c.w.failf("output %d came after the end of its turn, %d", stamp.Serial, stamp.Turn)
		return
	}
	if stamp.Serial <= turn.chat.lastSeen {
		c.w.failf("output %d came after output %d", stamp.Serial, turn.chat.lastSeen)
	}
	turn.chat.lastSeen = stamp.Serial
	if m.Method() == acp.MethodUpdate {
		turn.updates++
	}
}

func (c *client) readAnswer(m acp.Message) {
	call := c.calls[serialOf(m.ID())]
	if call == nil {
		c.w.failf("request %s was answered twice, or never made", m.ID())
		return
	}
	delete(c.calls, call.id)
	result := schema.Read[schema.Session](m.Body())
	if call.method == acp.MethodSessionNew && m.Err() == nil {
		call.chat = &chat{id: result.SessionID, models: map[int]string{}}
		c.chats = append(c.chats, call.chat)
	}
	chat := call.chat
	if chat == nil {
		return
	}
	chat.calls = remove(chat.calls, call)
	if model, ok := result.Option(schema.CategoryModel).Current.(string); ok {
		chat.models[call.id] = model
	}
	switch call.method {
	case acp.MethodPrompt:
		c.judgeTurn(call, m)
	case acp.MethodSessionClose:
		chat.closing = m.Err() == nil
		if chat.closing {
			c.chats = remove(c.chats, chat)
		}
	}
}

func (c *client) judgeTurn(turn *call, answer acp.Message) {
	stamp := schema.Read[stamp](answer.Get("result", "stamp"))
	switch {
	case answer.Err() != nil:
		c.w.note("failed turns")
		return
	case answer.Text("result", "stopReason") == schema.StopCancelled:
		c.w.note("cancelled turns")
		return
	case c.paused[stamp.Turn]:
		return
	case stamp.Turn == 0:
		c.w.note("turns that the handler served")
		return
	}
	c.w.note("finished turns")
	if turn.updates != stamp.Updates {
		c.w.failf("turn %d finished with %d of its %d updates", turn.id, turn.updates, stamp.Updates)
	}
	latest := 0
	for id := range turn.chat.models {
		if id < turn.id {
			latest = max(latest, id)
		}
	}
	// A choice may be in force before its own answer has come.
	isChosen := func(c *call) bool { return latest < c.id && c.id < turn.id && c.model == stamp.Model }
	if want := turn.chat.models[latest]; stamp.Model != want && !slices.ContainsFunc(turn.chat.calls, isChosen) {
		c.w.failf("turn %d ran on model %s, but request %d chose %s", turn.id, stamp.Model, latest, want)
	}
}

// serialOf returns the number in an id of the client's, and 0 for one of the relay's.
func serialOf(id acp.ID) int {
	serial, _ := strconv.Atoi(string(id))
	return serial
}
