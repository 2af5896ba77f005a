package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// unopened is a chat that Ora has open, and OpenCode has not.
type unopened struct {
	// cause is why it could not be opened, for as long as the fingerprint is the same.
	cause       error
	fingerprint string
	// missing is set until OpenCode has stored a session with its id.
	missing bool
}

// OpenAnyway returns the features that open a chat which OpenCode refuses to, so that its first
// turn can say why: Ora shows no reason for anything else. Once the cause is mended, the session
// is made with the id that Ora already has. Outer comes before all that may refuse a chat, and
// inner after all that may answer a prompt.
func OpenAnyway(l *opencode.Launcher) (outer, inner relay.Feature) {
	o := &opener{launcher: l}
	return relay.Feature{Request: o.open}, relay.Feature{Request: o.tryAgain}
}

type opener struct {
	launcher *opencode.Launcher
	chats    relay.Slot[*unopened] // nil for any other
}

func (o *opener) open(r *relay.Request) {
	if r.Session.Conn.Kind() != relay.Ora || !r.Calls(acp.MethodSessionNew, acp.MethodSessionLoad) {
		return
	}
	r.OnAnswer(func(answer *relay.Output) {
		chat, dir := &unopened{cause: answer.Err(), missing: r.Calls(acp.MethodSessionNew)}, r.Dir()
		if chat.cause == nil && !chat.missing {
			*o.chats.In(r.Session) = nil
		}
		if chat.cause == nil || r.Session.Conn.Stopping() || !chat.missing && isOfTheSession(chat.cause) {
			return
		}
		chat.cause = cmp.Or(r.Cause(), chat.cause)
		answer.Work(0, func(ctx context.Context) func() {
			chat.fingerprint = o.launcher.Fingerprint(ctx, dir)
			return func() {
				s := r.OpenAnyway(cmp.Or(r.Session.ID, newSessionID(time.Now())))
				s.Conn.Log.Warn("a chat is open without OpenCode; its next turn says why", "session", s.ID, "error", chat.cause)
				if earlier := *o.chats.In(s); earlier != nil {
					chat.missing = earlier.missing
				}
				*o.chats.In(s) = chat
				answer.Message = answer.Reply(schema.SessionRef{SessionID: s.ID})
				s.Interject(acp.NewUpdate(s.ID, map[string]any{"sessionUpdate": acp.UpdateCommands, "availableCommands": []any{}})) // Ours are added to it.
			}
		})
	})
}

// isOfTheSession reports whether OpenCode has refused one session, and would open another.
func isOfTheSession(refusal error) bool {
	e, _ := errors.AsType[*acp.Error](refusal)
	return schema.Read[schema.ErrorData](e.Data).Kind != schema.WorkspaceError && (e.Data != nil || e.Code != acp.CodeInternal)
}

func (o *opener) tryAgain(r *relay.Request) {
	switch {
	case r.Calls(acp.MethodSetConfigOption):
		if *o.chats.In(r.Session) != nil {
			keepChoice(r)
		}
	case r.IsPrompt() || r.Wakes():
		if chat := *o.chats.In(r.Session); chat != nil {
			o.reopen(r, chat)
		}
	}
}

// keepChoice notes a choice, which the relay makes when the session is opened.
func keepChoice(r *relay.Request) {
	set, s := schema.Read[schema.SetOption](r.Body()), r.Session
	value, _ := set.Value.(string)
	option := schema.Option{ID: set.ConfigID, Name: set.ConfigID, Type: "select", Current: value, Choices: []schema.Choice{{Value: value, Name: value}}}
	if option.ID == schema.CategoryModel {
		option.Category = schema.CategoryModel
	}
	s.Options = append(slices.DeleteFunc(s.Options, func(o schema.Option) bool { return o.ID == option.ID }), option)
	r.Answer(r.Reply(schema.Session{SessionID: s.ID, Options: s.Options}))
}

func (o *opener) reopen(r *relay.Request, chat *unopened) {
	s, turn, was := r.Session, r.Session.Turn, *chat
	empty := opencode.Conversation{Dir: s.Dir, Title: "New session - " + time.Now().UTC().Format("2006-01-02T15:04:05.000Z")} // OpenCode replaces just such a title.
	var notMade error
	chat.cause = nil // The next prompt tries in earnest.
	r.OnAnswer(func(answer *relay.Output) {
		switch {
		case answer.Err() == nil && r.Wakes() || r.IsPrompt() && turn.Sent():
			*o.chats.In(s) = nil
		case notMade != nil && answer.Err() != nil && answer.Err().Error() == relay.NotFound:
			answer.Message = answer.Fail(errors.New(lang.Text(notMade)))
		}
	})
	r.Work(relay.StartLimit, func(ctx context.Context) func() {
		if was.cause != nil && o.launcher.Fingerprint(ctx, empty.Dir) == was.fingerprint {
			return func() { r.Refuse(was.cause) }
		}
		if !was.missing {
			return nil
		}
		// If this fails, opening the session will too, and has the better reason.
		err := importAs(ctx, o.launcher, empty, s.ID, time.Now())
		return func() { notMade, chat.missing = err, err != nil }
	})
}
