package relay

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// agent is a simulated process. Like OpenCode 1.x, it knows nothing of the models
// that were chosen in another process, and is replaced when Skills change.
type agent struct {
	w     *world
	id    int
	child *Child
	start context.Context
	stdin *outbox.Outbox

	ready, stopped bool
	frozenUntil    time.Time
	inbox          []acp.Message
	lastRead       map[string]int    // by session, the id of the client's latest request
	models         map[string]string // by session
	turns          []*agentTurn
	asks           int
	unanswered     map[acp.ID]*agentTurn // permission requests
}

type agentTurn struct {
	prompt  acp.Message
	stamp   stamp
	waiting acp.ID // for this permission
	// A stuck turn never ends, and goes on talking.
	cancelled, stuck bool
	// later counts the updates that are still to come after its answer.
	later int
}

func (w *world) startAgent(ctx context.Context, _ acp.Message, child *Child) {
	a := &agent{
		w: w, id: w.next(), child: child, start: ctx,
		lastRead: map[string]int{}, models: map[string]string{}, unanswered: map[acp.ID]*agentTurn{},
	}
	a.stdin = w.newOutbox(w.conn.Loop, func(m acp.Message) { a.inbox = append(a.inbox, m) })
	w.agents = append(w.agents, a)
}

var greeting = acp.NewRequest("hello", acp.MethodInitialize, struct{}{}).Reply(schema.UsualGreeting)

func (*agent) Greeting() acp.Message                               { return greeting }
func (*agent) DeleteSession(context.Context, string, string) error { return nil }
func (a *agent) Warm(context.Context, string) error                { return nil }
func (a *agent) Stop(time.Duration)                                { a.stopped = true }

func (a *agent) Frozen(context.Context) bool {
	frozen := a.w.now.Before(a.frozenUntil)
	if frozen {
		a.w.note("pings of a frozen process")
	}
	return frozen
}

func (*agent) Backlog() int { return 0 }

func (a *agent) Send(m acp.Message) error {
	if call := a.w.client.calls[serialOf(m.ID())]; m.Kind() == acp.Request && call != nil {
		if call.reached {
			a.w.failf("request %d was sent twice", call.id)
		}
		call.reached = true
	}
	a.stdin.Put(m.Line())
	return nil
}

func (a *agent) act() {
	w := a.w
	switch {
	case a.stopped:
		a.exit(ErrStopped)
	case !a.ready && a.start.Err() != nil:
		a.exit(context.Cause(a.start))
	case w.now.Before(a.frozenUntil):
	case w.fault("freezes", 0.03):
		a.frozenUntil = w.now.Add(pick(w, []time.Duration{5 * time.Second, 40 * time.Second}))
	case !a.ready && w.fault("stuck starts", 2):
		a.frozenUntil = w.now.Add(24 * time.Hour)
	case !a.ready && w.fault("failed starts", 2):
		a.exit(errors.New("it did not start"))
	case !a.ready:
		a.ready = true
		a.child.Ready(a)
	case w.fault("crashes", 0.1):
		a.exit(errors.New("it crashed"))
	case len(a.inbox) > 0 && (len(a.turns) == 0 || w.rand.IntN(2) == 0):
		m := a.inbox[0]
		a.inbox = a.inbox[1:]
		a.read(m)
	case len(a.turns) > 0:
		a.work(pick(w, a.turns))
	}
}

func (a *agent) exit(cause error) {
	a.w.tracef("agent %d exits: %v", a.id, cause)
	a.w.agents = remove(a.w.agents, a)
	a.child.Exit(cause)
}

func (a *agent) read(m acp.Message) {
	a.w.tracef("agent %d < %s", a.id, m.Bytes())
	switch {
	case m.Kind() == acp.Request:
		a.serve(m)
	case m.Kind() == acp.Response:
		turn := a.unanswered[m.ID()]
		if turn == nil {
			a.w.failf("agent %d got a second answer to %s, or another's", a.id, m.ID())
			return
		}
		delete(a.unanswered, m.ID())
		if turn.waiting == m.ID() {
			turn.waiting = ""
		}
	case m.Method() == acp.MethodCancel:
		a.cancel(m.Session(), a.w.fault("ignored cancels", 2))
	}
}

func (a *agent) cancel(session string, ignore bool) {
	for _, turn := range a.turns {
		if turn.prompt.Session() == session && !turn.cancelled {
			turn.cancelled, turn.stuck = true, ignore
		}
	}
}

func (a *agent) serve(m acp.Message) {
	session, serial := m.Session(), serialOf(m.ID())
	if serial != 0 && session != "" {
		if serial < a.lastRead[session] {
			a.w.failf("request %d overtook request %d", a.lastRead[session], serial)
		}
		a.lastRead[session] = serial
	}
	switch method := m.Method(); {
	case method == acp.MethodSessionList:
		a.write(m.Reply(struct{}{}))
	case method == acp.MethodSessionClose:
		a.cancel(session, false)
		delete(a.models, session)
		a.write(m.Reply(struct{}{}))
	case method == acp.MethodSessionNew:
		a.open(m, "s"+strconv.Itoa(a.w.next()))
	case method == acp.MethodSessionLoad || method == acp.MethodSessionResume:
		a.open(m, session)
	case a.models[session] == "":
		a.write(m.Fail(errors.New("session not found")))
	case method == acp.MethodSetConfigOption:
		a.models[session] = m.Text("params", "value")
		a.write(m.Reply(a.describe(session)))
	default:
		a.turns = append(a.turns, &agentTurn{prompt: m, stamp: stamp{Turn: serial, Model: a.models[session]}})
	}
}

func (a *agent) open(m acp.Message, session string) {
	if a.w.fault("failed opens", 1) {
		a.write(m.Fail(errors.New("it cannot be opened")))
		return
	}
	if m.Method() == acp.MethodSessionResume {
		a.w.note("resumes")
		if a.w.fault("stuck resumes", 2) {
			return
		}
	}
	if a.models[session] == "" {
		a.models[session] = "default"
	}
	// The menu may come before the answer or after it.
	messages := []acp.Message{
		m.Reply(a.describe(session)),
		acp.NewUpdate(session, map[string]any{"sessionUpdate": acp.UpdateCommands, "availableCommands": []string{}}),
	}
	for len(messages) > 0 {
		a.write(take(a.w, &messages))
	}
}

func (a *agent) describe(session string) schema.Session {
	return schema.Session{SessionID: session, Options: []schema.Option{{ID: "model", Category: schema.CategoryModel, Current: a.models[session]}}}
}

func (a *agent) work(turn *agentTurn) {
	session := turn.prompt.Session()
	switch n := a.w.rand.IntN(12); {
	case turn.waiting != "" && (turn.cancelled || a.w.fault("changes of mind", 1)):
		if a.unanswered[turn.waiting] != nil {
			a.write(acp.NewNotification(acp.MethodCancelRequest, schema.CancelRequest{ID: []byte(turn.waiting)}))
		}
		turn.waiting = ""
	case turn.waiting != "":
	case turn.stamp.Background:
		turn.later--
		turn.stamp.Last = turn.later == 0
		if turn.stamp.Last || turn.cancelled {
			a.turns = remove(a.turns, turn)
		}
		a.say(turn, acp.NewUpdate(session, schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text("later")}))
	case !turn.stuck && (turn.cancelled || n < 3):
		if turn.stamp.Background = !turn.cancelled && a.w.rand.IntN(5) == 0; turn.stamp.Background {
			turn.later = 1 + a.w.rand.IntN(4)
			turn.stamp.Updates += turn.later
		} else {
			a.turns = remove(a.turns, turn)
		}
		a.write(turn.prompt.Reply(map[string]any{"stopReason": schema.StopEndTurn, "stamp": turn.stamp}))
	case n == 3:
		request := acp.NewRequest(a.asks, acp.MethodRequestPermission, schema.Permission{SessionID: session, Options: []schema.PermissionOption{schema.AllowOnce}})
		a.asks++
		a.unanswered[request.ID()], turn.waiting = turn, request.ID()
		a.say(turn, request)
	case n < 7:
		turn.stamp.Updates++
		a.say(turn, acp.NewUpdate(session, schema.ToolCall{Update: acp.UpdateToolCall, ID: "call"}))
	default:
		turn.stamp.Updates++
		a.say(turn, acp.NewUpdate(session, schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text("word")}))
	}
}

func (a *agent) say(turn *agentTurn, m acp.Message) {
	a.write(m.With(stamp{Serial: a.w.next(), Turn: turn.stamp.Turn, Background: turn.stamp.Background, Last: turn.stamp.Last}, "params", "stamp"))
}

func (a *agent) write(m acp.Message) {
	a.w.tracef("agent %d > %s", a.id, m.Bytes())
	parsed, _ := acp.Parse(m.Bytes()) // As read from a pipe, an answer has no method or session.
	a.child.Receive(parsed)
}
