package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// unopened is a chat that Ora has open, and OpenCode has not.
type unopened struct {
	// cause is why it could not be opened, for as long as the fingerprint is the same.
	cause       error
	fingerprint string
	// missing is set until OpenCode has stored a session with its id.
	missing bool
	// menu has our own commands, which follow the answer that opens it.
	menu []json.RawMessage
}

// openAnyway opens a chat which OpenCode refuses to, so that its first turn can say why: Ora shows no
// reason for anything else. Once the cause is mended, the session is made with the id that Ora already has.
func (c *Conn) openAnyway(
	ctx context.Context, r *relay.Request, m, answer acp.Message, err error,
) (acp.Message, error) {
	if err != nil {
		answer = m.Fail(err)
	}
	var stopping bool
	c.Do(func() { stopping = c.Stopping() })
	isNew := m.Method() == acp.MethodSessionNew
	if stopping || !isNew && diagnose.IsSessionSpecific(answer.Err()) {
		return answer, err
	}

	dir := m.Text("params", "cwd")
	failed := &unopened{cause: cmp.Or(err, answer.Err()), missing: isNew}
	failed.fingerprint = c.config.Launcher.Fingerprint(context.WithoutCancel(ctx), dir)
	id := cmp.Or(m.Session(), session.NewSessionID(time.Now()))
	c.Log.Warn("a chat is open without OpenCode; its next turn says why", "session", id, "error", failed.cause)
	failed.menu = menu.InACP(nil, menu.BesideSkills(c.listed(), dir, menu.SkillFolders(m.Body())))
	c.Do(func() {
		chat := c.chatOf(r.OpenAnyway(id))
		if chat.unopened != nil {
			failed.missing = chat.unopened.missing
		}
		chat.unopened = failed
		chat.handle(&event.Opened{Dir: dir, Resumed: true})
	})
	return m.Reply(schema.SessionRef{SessionID: id}), nil
}

// keepChoice notes a choice in an unopened chat, which the relay makes when the session is opened.
func (c *Chat) keepChoice(set schema.SetOption) {
	value, _ := set.Value.(string)
	option := schema.Option{ID: set.ConfigID, Name: set.ConfigID, Type: "select", Current: value}
	option.Choices = []schema.Choice{{Value: value, Name: value}}
	if option.ID == schema.CategoryModel {
		option.Category = schema.CategoryModel
	}
	others := slices.DeleteFunc(slices.Clone(c.session.Options), func(o schema.Option) bool {
		return o.ID == option.ID
	})
	c.session.Options = append(others, option) //nolint:gocritic // They are a copy.
}

// reopen returns a process that has the session. For an unopened chat it first makes that session,
// unless nothing has changed since OpenCode refused to.
func (t *Turn) reopen(ctx context.Context) (*agent, error) {
	launcher := t.chat.conn.config.Launcher
	var was unopened
	var m acp.Message
	t.chat.conn.Do(func() {
		m = t.request.Message
		if failed := t.chat.unopened; failed != nil {
			was = *failed
			failed.cause = nil // The next prompt tries in earnest.
		}
	})
	if was.cause != nil && launcher.Fingerprint(ctx, t.Session.Dir) == was.fingerprint {
		return nil, was.cause
	}
	var notMade error
	if was.missing {
		ctx, cancel := context.WithTimeout(ctx, relay.StartLimit)
		defer cancel()
		// OpenCode replaces just such a title.
		title := "New session - " + time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
		notMade = session.ImportAs(ctx, launcher, opencode.Conversation{Dir: t.Session.Dir, Title: title},
			t.Session.ID, time.Now())
		t.do(func(c *Chat) { c.unopened = &unopened{missing: notMade != nil} })
	}

	// If the session could not be made, opening it fails too, and usually has the better reason.
	a, err := route(t.request, m)
	if notMade != nil && err != nil && err.Error() == relay.NotFound {
		return nil, errors.New(lang.Text(notMade))
	}
	return a, err
}

// sendOwnMenu follows the answer that has opened a chat without OpenCode. It runs at the ordering point.
func (c *Conn) sendOwnMenu(answer acp.Message) {
	s := c.Session(answer.Text("result", "sessionId"))
	if s == nil || c.chatOf(s).unopened == nil {
		return
	}
	menu := map[string]any{"sessionUpdate": acp.UpdateCommands, "availableCommands": c.chatOf(s).unopened.menu}
	c.Loop.Then(func() { c.Send(acp.NewUpdate(s.ID, menu)) })
}
