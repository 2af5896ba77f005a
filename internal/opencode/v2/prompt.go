package v2

import (
	"context"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// stopReasons has the types of V2's errors that are ways for an answer to end. V2 (2.2.5) has an
// answer that is cut off continued twice, and then fails the turn.
var stopReasons = map[string]string{
	"output-limit":            schema.StopMaxTokens,
	"provider.content-filter": schema.StopRefusal,
}

// answeredAlready is in the error with which reminder.js ends work that is complete.
const answeredAlready = "ora-opencode: the prompt has been answered already"

// Prompt implements [opencode.Backend].
func (b *backend) Prompt(ctx context.Context, r *opencode.Request) (acp.Message, error) {
	var t *tree
	b.watcher.Do(func() { t = treeOf(r.Root) })
	if err := b.holdForUnsupported(ctx, r); err != nil {
		return acp.Message{}, err
	}
	b.carryOver(ctx, r.Dir)
	b.awaitChanges(ctx, t, r)
	b.offerSkills(ctx, t, r.Skills)
	b.tellOfSkippedConfig(ctx, t)
	if err := b.checkAgent(ctx, r); err != nil {
		return acp.Message{}, err
	}
	if slash, ok := prompt.Slashed(r.Message); ok {
		return b.runCommand(ctx, t, r, slash)
	}
	return b.send(ctx, t, r, r.Message), nil
}

// send has ACP serve a prompt.
func (b *backend) send(ctx context.Context, t *tree, r *opencode.Request, m acp.Message) acp.Message {
	b.watcher.Do(func() {
		t.begin()
		t.withACP = true
		t.providerError = nil
	})
	answer := r.Send(m)
	b.watcher.Do(func() { b.leaveACP(t) })

	mayNotHaveRun := answer.Err() != nil || ctx.Err() != nil
	b.watcher.Await(ctx, func() bool { return t.turn == nil || mayNotHaveRun && !t.delivered })
	b.watcher.Do(t.end)

	if strings.Contains(answer.Text("error", "message"), answeredAlready) {
		return r.Answer(&event.Ended{})
	}
	if reason := stopReasons[answer.Text("error", "data", "errorName")]; reason != "" {
		return answer.Reply(schema.TurnEnd{StopReason: reason})
	}
	return b.watcher.CompleteError(ctx, answer, func() *live.ProviderError { return t.providerError })
}

// awaitChanges keeps a prompt from overtaking Skills that have just changed, or the
// tools of MCP servers that its session has just added.
func (b *backend) awaitChanges(ctx context.Context, t *tree, r *opencode.Request) {
	changes := awaited{Session: t.ID, Skills: r.SkillsChanged}
	b.watcher.Do(func() {
		if !t.hasServers {
			changes.Servers = r.Servers
			changes.Required = r.Required
		}
		t.hasServers = r.Connected
	})
	if changes.Required == "" && (!r.Connected || !changes.Skills && changes.Servers == nil) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*askLimit)
	defer cancel()
	if err := b.call(ctx, "/ready", changes, nil); err != nil {
		b.Launcher.Log.Warn("the model may start without its tools", "error", err)
	}
}

// tellOfSkippedConfig tells the user, once in each chat, what V2 has skipped of their config.
// The faults that could send a prompt astray have stopped it before this.
func (b *backend) tellOfSkippedConfig(ctx context.Context, t *tree) {
	faults := b.skippedConfig(ctx, t.Dir)
	b.watcher.Do(func() {
		faults = slices.DeleteFunc(faults, func(fault string) bool { return slices.Contains(t.toldFaults, fault) })
		if len(faults) == 0 {
			return
		}
		t.toldFaults = append(t.toldFaults, faults...)
		t.Emit(&event.Notice{
			Level: event.Warning,
			Title: lang.Sprintf("OpenCode skipped some of its config"),
			Text: strings.Join(faults, "\n") + "\n" +
				lang.Sprintf("OpenCode goes on without these settings until they are mended."),
		})
	})
}

// checkAgent refuses a prompt whose session has an agent that is gone from the config, as after a
// change of branch: V2 would never answer it. It does not choose another, which might be allowed more.
func (b *backend) checkAgent(ctx context.Context, r *opencode.Request) error {
	mode := r.Options.Option(schema.CategoryMode)
	agent, _ := mode.Current.(string)
	if agent == "" || slices.Contains(mode.Values(), agent) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	agents, _ := b.Agents(ctx, opencode.Session{ID: r.Root.ID}) // ACP's list may be behind the server's.
	if slices.ContainsFunc(agents, func(a opencode.Agent) bool { return a.Name == agent }) {
		return nil
	}
	return &event.Failure{
		What: lang.Sprintf("this session's agent %q is no longer on offer", agent),
		Remedy: lang.Sprintf("Restore it in OpenCode's config, start a new session, or choose from %s.",
			strings.Join(mode.Values(), ", ")),
	}
}
