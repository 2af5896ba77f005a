package chat

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/briefing"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/chat/watchdog"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// menuWait is ample for the menu that follows the opening of a session.
const menuWait = 5 * time.Second

// Turn is one prompt of the client's, from its arrival to its answer. Its methods are for the
// background, where commands and attachers run too.
type Turn struct {
	Session Session
	// Text is what the user typed; for a command, what follows its name.
	Text   string
	Record record.Store
	Log    *slog.Logger

	chat     *Chat
	request  *relay.Request
	relayed  *relay.Turn
	watchdog *watchdog.Watchdog
	workflow bool
	agent    *agent       // once the turn has needed one
	lock     *flock.Flock // likewise
	gate     *gate.Gate   // likewise
	// deliveries note in the record that what was attached to the prompt has arrived.
	deliveries []func(*record.Record)
	command    *commandRun // while one of ours runs

	// These are for the ordering point. Kept has the options that one of OpenCode's commands must not change
	// for good. Hints are set once the turn has failed.
	kept    *schema.Session
	hints   diagnose.Hints
	briefed bool
	// texts are those of the prompt. Searched is set once a refusal of it has been looked into.
	texts    []string
	searched bool
}

// beginTurn runs at the ordering point.
func (c *Chat) beginTurn(r *relay.Request) relay.Serve {
	prompt := r.Message
	t := &Turn{
		Session:  c.describe(),
		Record:   c.record,
		Log:      c.conn.Log,
		chat:     c,
		request:  r,
		relayed:  r.Turn(),
		workflow: briefing.IsWorkflowStep(prompt),
	}
	t.watchdog = watchdog.Start(c.session, c.state, c.view, c.conn.config.Settings().Stall)
	c.turn = t
	c.asker.BeginTurn()
	c.emit(&event.TurnStarted{Workflow: t.workflow})
	if c.menu.Kind() != 0 {
		c.conn.Send(c.menu)
		c.menu = acp.Message{}
	}
	if c.unseen != nil {
		c.emit(c.unseen)
		c.unseen = nil
	}
	return func(ctx context.Context) (acp.Message, error) {
		defer context.AfterFunc(ctx, func() { t.do(func(c *Chat) { c.asker.RefuseAll() }) })()
		answer, err := t.serve(ctx, prompt)
		t.conclude(ctx, answer, err)
		return answer, err
	}
}

// serve takes a prompt to OpenCode, and returns the answer once all its work is done.
func (t *Turn) serve(ctx context.Context, m acp.Message) (acp.Message, error) {
	m, err := t.prepare(ctx, m)
	if err != nil || m.Kind() == acp.Response {
		return m, err
	}
	process, err := t.Process(ctx)
	if err != nil {
		return m, err
	}
	if err := process.CheckConfig(ctx, t.Session.Dir); err != nil {
		t.agent.retire("its config was rejected") // A new process cannot be behind the mended file.
		return m, err
	}
	process.SyncLogins()
	t.remarkOnVersion()
	if err := t.checkGate(); err != nil {
		return m, err
	}
	if err := t.checkModel(ctx); err != nil {
		return m, err
	}

	if t.isOpenCodesCommand(m) {
		defer t.keepOptions()(ctx)
	}
	request := t.requestFor(ctx, m)
	answer, err := process.Backend.Prompt(ctx, request)
	answer, err = t.awaitBackground(ctx, request, answer, err)
	if err != nil {
		return m, err
	}
	t.mendAfterwards(ctx, answer)
	t.tellOfServers(ctx)
	return answer, t.requireAnswer(m, answer)
}

// prepare does our own part. It returns the prompt for OpenCode, or the answer if a command of ours has given it.
func (t *Turn) prepare(ctx context.Context, m acp.Message) (acp.Message, error) {
	// Reading a workspace that does not answer would stall OpenCode's other sessions too.
	if err := config.CheckFolder(ctx, t.Session.Dir); err != nil {
		return m, err
	}
	m, blocks := briefing.Take(m)
	t.do(func(c *Chat) { c.brief(blocks) })
	if command, ours := t.findCommand(ctx, m); ours {
		if m = t.runCommand(ctx, command, m); m.Kind() == acp.Response {
			return m, nil
		}
	}
	if err := cmp.Or(menu.CheckCompact(m), t.checkPicker()); err != nil {
		return m, err
	}
	t.chat.conn.offerServers()
	t.showMode()
	if !t.isOpenCodesCommand(m) {
		m = t.attach(ctx, m)
		m = t.addBriefing(m)
	}
	if prompt.IsEmpty(m) && t.command != nil {
		return m.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}), nil
	}
	return t.fit(ctx, m), ctx.Err()
}

const lockWait = 3 * time.Second

// Process returns the session's own process. It wakes that if need be, and keeps it awake until the turn ends.
func (t *Turn) Process(ctx context.Context) (*opencode.Process, error) {
	if t.agent != nil {
		return t.agent.Process, nil
	}
	// OpenCode would let two programs write to one session, and each would break the other's turn.
	t.lock = t.Record.TurnLock()
	// A turn of our own that was answered early, after a Stop, may still be letting go.
	patience, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if ours, err := t.lock.TryLockContext(patience, lockWait/100); err != nil && patience.Err() == nil {
		t.Log.Warn("cannot tell whether another program has a turn in this session", "error", err)
	} else if !ours {
		return nil, &event.Failure{
			What:   lang.Sprintf("nothing was sent, because another program has a turn running in this session"),
			Remedy: lang.Sprintf("Wait for that turn to end or stop it, and send your message again."),
		}
	}
	var err error
	if t.agent, err = t.reopen(ctx); err != nil {
		return nil, err
	}
	t.do(func(c *Chat) {
		c.attach()
		t.gate = c.gate
	})
	if t.gate != nil {
		t.gate.BeginTurn()
	}
	return t.agent.Process, nil
}

// do runs handler at the ordering point, unless the turn has ended.
func (t *Turn) do(handler func(*Chat)) {
	t.chat.conn.Do(func() {
		if t.chat.turn == t {
			handler(t.chat)
		}
	})
}

func (t *Turn) emit(e event.Event) { t.do(func(c *Chat) { c.emit(e) }) }

func (t *Turn) remarkOnVersion() {
	a := t.agent
	if untested := a.Generation.Untested(a.CLI); untested != "" && a.Launcher.FirstTime("version", a.CLI.Version) {
		t.emit(&event.Notice{Level: event.Remark, Title: wording.Sentence(untested)})
	}
}

// fit puts the prompt's attachments into forms that reach the model, and names those that have none.
func (t *Turn) fit(ctx context.Context, m acp.Message) acp.Message {
	m, lost := prompt.FitInTime(ctx, m)
	if lost != nil {
		t.emit(&event.Notice{
			Level: event.Warning,
			Title: lang.Sprintf("Not sent to the model"),
			Text: "- " + strings.Join(lost, "\n- ") + "\n" +
				lang.Sprintf("OpenCode takes text, PDF files, and PNG, JPEG, GIF and WebP images."),
		})
	}
	return m
}

// requestFor gives the backend all that it may need to know of a prompt.
func (t *Turn) requestFor(ctx context.Context, m acp.Message) *opencode.Request {
	conn := t.chat.conn
	request := conn.newRequest(t.request, t.agent, m, t.Session.Dir)
	request.Connected = t.agent.watcher.AwaitStream(ctx)
	request.Required = conn.config.RequiredServer
	request.Release = func() { conn.Do(t.request.Release) }
	request.Lists = func(command string) (listed bool) {
		t.chat.await(ctx, menuWait, func(c *Chat) bool {
			listed = slices.Contains(c.session.Commands, command)
			return c.session.Listed
		})
		return listed
	}
	var texts []string
	for _, block := range prompt.Blocks(m) {
		texts = append(texts, rawjson.Value(block).Get("text").Text())
	}
	conn.Do(func() {
		c := t.chat
		t.texts = texts
		t.relayed.InspectText = prompt.CommandIn(m) == menu.Compact // Its summary may come as if it were the answer.
		// The process may be gone.
		request.Root = cmp.Or(c.root, &live.Root{State: c.state, Emit: func(event.Event) {}})
		request.Options.Options = c.session.Options
		request.Skills = c.skills
		request.SkillsChanged = c.skillsSeen != t.agent.skillChanges
		c.skillsSeen = t.agent.skillChanges
		for server := range rawjson.Value(c.session.Params).Get("mcpServers").Elements() {
			request.Servers = append(request.Servers, server.Get("name").Text())
		}
	})
	return request
}

// conclude does the slow part of a turn's end.
func (t *Turn) conclude(ctx context.Context, answer acp.Message, err error) {
	if t.lock != nil {
		defer t.lock.Close()
	}
	if t.gate != nil {
		t.gate.EndTurn(ctx)
	}
	if a := t.agent; a != nil {
		// The turn may have renewed a token, which the user's own OpenCode then needs.
		t.chat.conn.Do(func() { a.child.Go(func(context.Context) { a.SyncLogins() }) })
	}
	switch launcher := t.chat.conn.config.Launcher; {
	case err != nil || answer.Err() != nil:
		hints := diagnose.Hints{Login: launcher.LoginLine()}
		if err == nil { // Without the variables, the failure is told all the same.
			hints.Empty, _ = opencode.ReadConfig(ctx, launcher, t.Session.Dir, config.Snapshot.EmptyVariables)
		}
		t.do(func(*Chat) { t.hints = hints })
	case ctx.Err() != nil || answer.Text("result", "stopReason") == schema.StopCancelled:
		// After a cancel, as after a failure, the client may send the prompt again.
	case t.deliveries != nil:
		if err := t.Record.Change(t.deliveries...); err != nil {
			t.Log.Warn("what was attached to a prompt will be sent again", "error", err)
		}
	}
}

// endTurn runs at the ordering point, as the answer leaves. It returns the answer as the client is to get it.
func (c *Chat) endTurn(answer acp.Message) acp.Message {
	t := c.turn
	c.asker.RefuseAll()
	t.watchdog.Stop(t.relayed.Cancelled() || answer.Err() != nil)
	if t.briefed && t.relayed.Sent() {
		c.briefing = nil
	}
	// OpenCode 1.19.5 counts only the last request (anomalyco/opencode#41660). Its count is the higher
	// if events were lost.
	sum := c.state.Turn.Usage
	sum.Cost = 0
	if answer.Err() == nil && sum.Total > schema.Read[schema.TurnEnd](answer.Body()).Usage.Total {
		answer = answer.With(sum, "result", "usage")
	}

	t.hints.Origin = c.origin
	end := &event.TurnEnded{Failure: t.hints.Failure(answer, t.relayed.Cause(), c.chosen(schema.CategoryModel))}
	if end.Failure != nil && end.Failure.Kind == event.BadLogin {
		// Every Ora knows this code with exactly this message.
		data := answer.Get("error", "data")
		answer = answer.Fail(&acp.Error{Code: schema.CodeAuthRequired, Message: "Authentication required", Data: data})
		if c.agent != nil && c.agent.Generation.ReadsOnce {
			c.agent.child.Retire("it would not notice a login")
		}
	}
	c.turn = nil
	if t.agent != nil && t.relayed.Sent() && !c.conn.config.Gate.Off { // A session that only reads is thrown away.
		c.conn.Go(func(context.Context) { _, _ = t.SaveBill(schema.Usage{}) }) // /cost reports a fault.
	}
	for _, e := range c.handle(end) {
		c.view.Show(e)
	}
	return answer
}
