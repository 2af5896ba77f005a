// Package ask gets the user's answer to a request for a permission, or to a question of the model's.
//
// Editors and the terminal are asked by ACP. Ora grants every such request and shows no form, so its
// user is asked in words: the turn pauses with a message, and the next prompt answers it.
//
// Unless a function takes a context, it runs at the ordering point.
package ask

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// gatherFor lets the requests of parallel calls come into one message.
	gatherFor = 300 * time.Millisecond
	// Patience is how long a request waits for its answer, and keeps OpenCode awake.
	Patience = time.Hour
)

// Request is one for a permission, unless it has a form.
type Request struct {
	// Wish has no Always if there can be no lasting grant. With IsLiteral those are no patterns.
	event.Wish
	IsLiteral bool
	// Call says what is wanted. Its ID is the provider's.
	Call schema.ToolCall
	// Agent is the one that wants it, or nil.
	Agent *event.Agent
	// Rules are those of the user's that ask for it, in Markdown. Without any, Why is a sentence about what does.
	Rules, Why string
	// TakesNoReason is set if whoever asks can only be told yes or no.
	TakesNoReason bool
	// ByACP leaves it to the client, even to one that grants all.
	ByACP bool

	form  *form
	reply func(Answer)
}

// Answer ends a request.
type Answer struct {
	Allowed bool
	// Reason is for the model, after a refusal.
	Reason string

	content rawjson.Value // of a form
}

// These reasons are for the model.
const (
	nobody  = "Nobody can be asked now. Do without, or make reasonable assumptions and state them."
	refused = "This was not allowed. Do not try it in another way."
	ended   = "The turn has ended."
)

// ErrNobody is what the model reads of a question that cannot be put to anybody.
var ErrNobody = errors.New(nobody) //nolint:staticcheck // It is whole sentences.

// Asker is one chat's.
type Asker struct {
	Session *relay.Session
	State   *event.State
	View    view.View
	// InWords is set for a client that cannot be asked by ACP.
	InWords  bool
	Settings func() settings.Values
	// Interpret returns the text of a prompt that comes during a pause, and false if it can be no answer.
	Interpret func(prompt acp.Message) (text string, mayAnswer bool)
	// AgentName returns the name in OpenCode of an agent that asks, or "" if that is not certain.
	AgentName func(*event.Agent) string

	// open has the requests that wait for the user's words. The first few have been shown.
	open    []*Request
	shown   int
	showing bool // a message is on its way
	expiry  *loop.Timer
	grants  []grant
	forwarder
}

// TakesAsks reports whether OpenCode's permission requests are kept from the client.
func (a *Asker) TakesAsks() bool {
	return a.InWords && !a.Settings().AllowsAll && (a.State.Turn == nil || !a.State.Turn.Workflow)
}

// Ask gets an answer to a request of our own, and calls reply once. After withdraw it does not.
func (a *Asker) Ask(r *Request, reply func(Answer)) (withdraw func()) {
	r.reply = reply
	switch turn := a.State.Turn; {
	case r.form == nil && a.isGranted(r):
		reply(Answer{Allowed: true})
	case !a.InWords || r.ByACP || r.form == nil && a.Settings().AllowsAll:
		return a.askByACP(r)
	case !a.Session.Turn.GoesOn() || turn == nil || turn.Workflow:
		reply(Answer{Reason: nobody})
	default:
		a.open = append(a.open, r)
		a.showSoon()
	}
	return func() { a.remove(r) }
}

// Await is [Asker.Ask] for the background. If ctx ends first, the request is withdrawn and counts as refused.
func (a *Asker) Await(ctx context.Context, r *Request) Answer {
	answered := make(chan Answer, 1)
	var withdraw func()
	a.Session.Conn.Do(func() { withdraw = a.Ask(r, func(answer Answer) { answered <- answer }) })
	select {
	case answer := <-answered:
		return answer
	case <-ctx.Done():
		a.Session.Conn.Do(withdraw)
		return Answer{Reason: ended}
	}
}

func (a *Asker) askByACP(r *Request) (withdraw func()) {
	asked := &event.PermissionAsked{Call: r.Call}
	if r.Agent != nil {
		asked.Session = r.Agent.Session
		a.State.Apply(asked) // It finds the card.
	}
	return a.askClient(asked, r.Always != nil, func(option string) {
		if option == schema.AllowAlways.ID {
			a.grants = r.addGrants(a.grants)
		}
		r.reply(Answer{Allowed: option != schema.RejectOnce.ID, Reason: refused})
	})
}

// askClient makes ACP's request, and gives chosen the id of an option. Any other answer is a refusal.
func (a *Asker) askClient(e *event.PermissionAsked, mayLast bool, chosen func(option string)) (withdraw func()) {
	options := []schema.PermissionOption{schema.AllowOnce, schema.AllowAlways, schema.RejectOnce}
	if !mayLast {
		options = slices.Delete(options, 1, 2)
	}
	params := rawjson.Encode(schema.Permission{SessionID: a.State.ID, ToolCall: e.Call, Options: options})
	if e.Agent != nil {
		params = a.View.Address(e, params)
	}
	return a.Session.Ask(acp.MethodRequestPermission, params, func(result json.RawMessage) {
		option := schema.Read[schema.PermissionAnswer](result).Selected()
		if option != schema.AllowOnce.ID && option != schema.AllowAlways.ID {
			option = schema.RejectOnce.ID
		}
		chosen(option)
	})
}

func (a *Asker) remove(r *Request) {
	if i := slices.Index(a.open, r); i >= 0 {
		a.open = slices.Delete(a.open, i, i+1)
		if i < a.shown {
			a.shown--
		}
	}
}

func (a *Asker) showSoon() {
	if a.showing || len(a.open) == 0 {
		return
	}
	a.showing = true
	a.Session.Conn.After(gatherFor, func() {
		a.Session.Interject().Then(func(*relay.Output) {
			a.showing = false
			a.show()
		})
	})
}

// show pauses the turn with all permissions that wait, or else with all questions.
func (a *Asker) show() {
	if len(a.open) == 0 || !a.Session.Turn.CanPause() {
		return
	}
	permissions := slices.DeleteFunc(slices.Clone(a.open), func(r *Request) bool { return r.form != nil })
	questions := slices.DeleteFunc(slices.Clone(a.open), func(r *Request) bool { return r.form == nil })
	a.open = slices.Concat(permissions, questions)
	a.shown = cmp.Or(len(permissions), len(questions))
	a.pause(a.describeShown())
}

func (a *Asker) describeShown() string {
	if a.open[0].form != nil {
		return describeQuestions(a.open[:a.shown])
	}
	return describePermissions(a.open[:a.shown], a.State.Dir)
}

func (a *Asker) pause(markdown string) {
	turn := a.Session.Turn
	a.View.Show(&event.Pause{Header: event.Header{Agent: a.State.Root}, Markdown: markdown})
	turn.Pause(a.resume)
	a.expiry = a.Session.Conn.After(Patience, func() {
		turn.Abort(lang.Errorf("the request was refused, because it had no answer within %s",
			wording.Duration(Patience)))
		a.RefuseAll()
	})
}

// resume takes the prompt that follows a pause. It answers only the requests that the user has seen.
func (a *Asker) resume(prompt acp.Message) bool {
	a.expiry.Stop()
	text, mayAnswer := a.Interpret(prompt)
	said := parseWords(text)
	if !said.isCommand && (a.shown == 0 || !mayAnswer || said.rest != "" && a.open[0].TakesNoReason) {
		a.Session.Turn.Abort(lang.Errorf("the request was refused, because you went on with something else"))
		a.RefuseAll()
		return false
	}

	a.View.Show(&event.Pause{Header: event.Header{Agent: a.State.Root}})
	switch {
	case a.shown == 0:
		a.View.Show(&event.Notice{Header: event.Header{Agent: a.State.Root}, Level: event.Remark, Title: TooLate()})
		a.showSoon()
	case said.verb == verbPermissions:
		a.pause(a.Permissions(said.rest) + "\n\n" + a.describeShown())
	case said.verb == verbUnclear || said.isCommand && said.verb != verbDeny && a.open[0].form != nil:
		a.pause(a.describeShown())
	default:
		a.answerShown(said)
		a.showSoon()
	}
	return true
}

func (a *Asker) answerShown(said words) {
	shown := a.open[:a.shown]
	a.open = slices.Clone(a.open[a.shown:])
	a.shown = 0
	if shown[0].form != nil {
		answerQuestions(shown, said)
		return
	}
	answer := Answer{Allowed: said.verb == verbAllow || said.verb == verbAlways, Reason: refused}
	if said.rest != "" {
		answer.Reason = "The user has refused this, and says: " + said.rest
	}
	for _, r := range shown {
		if said.verb == verbAlways {
			a.grants = r.addGrants(a.grants)
		}
		r.reply(answer)
	}
	for _, r := range slices.Clone(a.open) {
		if r.form == nil && a.isGranted(r) {
			a.remove(r)
			r.reply(Answer{Allowed: true})
		}
	}
}

// RefuseAll ends the requests that wait for the user's words, as the turn does.
func (a *Asker) RefuseAll() {
	open := a.open
	a.open = nil
	a.shown = 0
	a.expiry.Stop()
	for _, r := range open {
		r.reply(Answer{Reason: ended})
	}
}

// TooLate is the reply to an answer for which no request waits.
func TooLate() string {
	return lang.Sprintf("Nothing is waiting for your answer, so nothing was allowed. " +
		"If you were asked earlier, it is too late: that request has ended, and was refused.")
}
