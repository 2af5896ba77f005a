package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// open serves session/new, load, resume and fork.
func (c *Conn) open(ctx context.Context, r *relay.Request, m acp.Message) (acp.Message, error) {
	answer, err := c.openInOpenCode(ctx, r, m)
	mayPretend := c.config.View.HidesErrors && !r.Restores() &&
		(m.Method() == acp.MethodSessionNew || m.Method() == acp.MethodSessionLoad)
	if mayPretend && (err != nil || answer.Err() != nil) {
		return c.openAnyway(ctx, r, m, answer, err)
	}
	return answer, err
}

func (c *Conn) openInOpenCode(ctx context.Context, r *relay.Request, m acp.Message) (acp.Message, error) {
	dir := m.Text("params", "cwd")
	if err := config.CheckFolder(ctx, dir); dir != "" && err != nil {
		return m, err
	}
	if !r.Restores() && dir != "" {
		m = c.addServers(m)
	}
	a, err := route(r, m)
	if err != nil {
		return m, err
	}
	if m.Method() == acp.MethodSessionFork {
		c.awaitHistory(ctx, a)
	}
	a.SyncLogins()

	request := c.newRequest(r, a, m, dir)
	creates := m.Method() == acp.MethodSessionNew || m.Method() == acp.MethodSessionFork
	if !creates {
		c.Do(func() { request.Root = c.chatOf(r.Session).beginOpening(r, dir) })
		defer c.Do(func() { c.chatOf(r.Session).replaying = false })
	}
	answer, explanation := a.Backend.Open(ctx, request)
	c.Do(a.watcher.Follow)
	if refusal, refused := errors.AsType[*acp.Error](answer.Err()); refused {
		if c.Do(func() { err = r.Cause() }); err != nil { // It is not OpenCode that has refused.
			return answer, err
		}
		return diagnose.Refusal(a.Process, answer, refusal, explanation), nil
	}

	id := cmp.Or(answer.Text("result", "sessionId"), m.Session())
	if m.Method() == acp.MethodSessionNew {
		// The session's model and agent would come from a part of the config only.
		if rejection := a.CheckConfig(ctx, dir); rejection != nil {
			_ = a.DeleteSession(ctx, dir, id) // At worst an empty session stays in the history.
			a.retire("its config was rejected")
			return answer.Fail(diagnose.WorkspaceError(rejection, schema.ErrorData{Words: lang.Text(rejection)})), nil
		}
	}

	var chat *Chat
	c.Do(func() {
		if s := c.Session(id); s != nil {
			chat = c.chatOf(s)
			chat.endOpening(r, dir)
		}
	})
	if chat == nil {
		return answer, nil
	}
	return chat.chooseAtOpening(ctx, a, r, answer), nil
}

func (c *Chat) beginOpening(r *relay.Request, dir string) *live.Root {
	c.replaying = true
	if !r.Restores() {
		c.handle(&event.Opened{Dir: dir, Resumed: true})
	}
	return cmp.Or(c.attach(), &live.Root{State: c.state}) // The process may be gone.
}

func (c *Chat) endOpening(r *relay.Request, dir string) {
	if c.attach() != nil && !c.conn.config.View.Unattended {
		c.agent.child.Go(c.gate.Warm)
	}
	c.unopened = nil
	if r.Calls(acp.MethodSessionNew, acp.MethodSessionFork) {
		c.handle(&event.Opened{Dir: dir, Resumed: r.Calls(acp.MethodSessionFork)})
	}
}

func (c *Conn) newRequest(r *relay.Request, a *agent, m acp.Message, dir string) *opencode.Request {
	return &opencode.Request{
		Message:      m,
		Dir:          dir,
		Send:         r.Send,
		Retire:       a.retire,
		ShowsHistory: c.config.View.ShowsHistory,
		Unattended:   c.config.View.Unattended,
	}
}

// offerServers returns the MCP servers that the companions have for a session.
func (c *Conn) offerServers() (servers []json.RawMessage) {
	for _, companion := range c.config.Companions {
		if companion.Offer == nil {
			continue
		}
		if server := companion.Offer(c); server != nil {
			servers = append(servers, json.RawMessage(rawjson.Encode(server)))
		}
	}
	return servers
}

func (c *Conn) addServers(m acp.Message) acp.Message {
	var params schema.OpenSession
	ours := c.offerServers()
	if ours == nil || m.Decode(&params) != nil { // OpenCode will say what is wrong with it.
		return m
	}
	return m.With(append(params.MCPServers, ours...), "params", "mcpServers")
}

// useHistory serves session/list and session/delete.
func (c *Conn) useHistory(ctx context.Context, r *relay.Request, m acp.Message) (acp.Message, error) {
	if dir := m.Text("params", "cwd"); dir != "" {
		if err := config.CheckFolder(ctx, dir); err != nil {
			return m, err
		}
	}
	a, err := route(r, m)
	if err != nil {
		return m, err
	}
	c.awaitHistory(ctx, a)
	answer := r.Send(m)
	if m.Method() == acp.MethodSessionDelete && answer.Err() == nil {
		record.Open(a.Launcher.StateDir, m.Session()).Remove()
	}
	return answer, nil
}

// awaitHistory keeps an editor from listing only the oldest sessions while OpenCode migrates them, or
// deleting one that then comes back. Ora does these only for chats that it has open, and would not wait.
func (c *Conn) awaitHistory(ctx context.Context, a *agent) {
	if c.config.View.ShowsHistory {
		ctx, cancel := context.WithTimeout(ctx, relay.StartLimit)
		defer cancel()
		_ = a.AwaitMigration(ctx) // What has been copied is better than nothing.
	}
}

// titleOf returns the title that an open chat has been given, or "". It runs at the ordering point.
func (c *Conn) titleOf(session string) string {
	if s := c.Session(session); s != nil {
		return c.chatOf(s).state.Title
	}
	return ""
}
