package delegate

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
)

// claimLimit is how long a chat's cards wait for a delegation of its own to start.
const claimLimit = 10 * time.Second

// feature is one connection's delegations. While the setting is on, its hooks give
// sessions our MCP server. With the setting off they change nothing.
type feature struct {
	service    *Service
	settings   func() settings.Values
	attributor *attributor
	turns      relay.Slot[turn]

	listen sync.Once
	conn   *relay.Conn
	server atomic.Pointer[server] // nil until a session needs it
}

// Feature returns the slash commands, the notices and the model's tools.
func Feature(launcher *opencode.Launcher, settings func() settings.Values) chat.Feature {
	f := &feature{service: Open(launcher), settings: settings, attributor: newAttributor()}
	return chat.Feature{
		Commands: []chat.Command{
			{Name: "delegate", Description: lang.Sprintf("Hand research to a read-only agent in the background") + " · [--agent NAME] PROMPT", Hint: "PROMPT", Run: f.delegateCommand},
			{Name: "delegations", Description: lang.Sprintf("List this chat's background research, show a result, or cancel"), Hint: "[ID] [--cancel]", Run: f.delegationsCommand},
		},
		Attacher: f,
		Attached: notifications,
		Hooks:    relay.Feature{Request: f.request, Output: f.output},
	}
}

func (f *feature) request(r *relay.Request) {
	if r.IsPrompt() && r.Session.IsOpen() {
		t := f.turns.In(r.Session)
		f.attributor.turnBegan(t, chat.SessionOf(r.Session))
		r.OnAnswer(func(*relay.Output) { f.attributor.turnEnded(t) })
	}
	if !r.Opens() && !r.IsPrompt() {
		return
	}
	on, conn, m, opens := f.settings().BackgroundAgents, r.Session.Conn, r.Message, r.Opens()
	if !on && f.server.Load() == nil {
		return
	}
	r.Work(0, func(context.Context) func() {
		if on && opens {
			m = f.withServer(conn, m)
		}
		// OpenCode keeps a folder's servers, so only we can take the tools back.
		if server := f.server.Load(); server != nil {
			server.offer(on)
		}
		return func() { r.Message = m }
	})
}

func (f *feature) output(o *relay.Output) {
	if f.server.Load() == nil {
		return
	}
	update, ok := o.ToolCall()
	if !ok {
		return
	}
	// This holds up the chat's later cards, so that no call of its can miss the work.
	if claim := f.attributor.see(f.turns.In(o.Session), update); claim != nil {
		o.Work(claimLimit, func(context.Context) func() {
			claim()
			return nil
		})
	}
}

// withServer adds our server to those of a request that opens a session.
func (f *feature) withServer(conn *relay.Conn, m acp.Message) acp.Message {
	var params schema.OpenSession
	if m.Decode(&params) != nil || params.Cwd == "" {
		return m // OpenCode will say what is wrong with it.
	}
	f.listen.Do(func() {
		f.conn, f.attributor.loop = conn, conn.Loop
		server, err := listen(f)
		if err != nil {
			conn.Log.Warn("sessions go without the delegation tools", "error", err)
			return
		}
		f.server.Store(server)
		conn.Do(func() { conn.Go(server.serve) })
	})
	server := f.server.Load()
	if server == nil {
		return m
	}
	return m.With(append(params.MCPServers, json.RawMessage(rawjson.Encode(server.entry(params.Cwd)))), "params", "mcpServers")
}

func (f *feature) delegateCommand(ctx context.Context, turn *chat.Turn) error {
	flags := argline.NewFlags()
	agent := flags.String("agent", "", "")
	usage := lang.Sprintf("`/delegate [--agent NAME] PROMPT`, with `--` before a prompt that begins with a dash")
	if err := flags.Parse(argline.Split(flags, turn.Text)); errors.Is(err, pflag.ErrHelp) {
		return lang.Errorf("use %s", usage)
	} else if err != nil {
		return lang.Errorf("%w. Use %s", asText(argline.Explain(err)), usage)
	}
	prompt := flags.Arg(0)
	if prompt == "" {
		return lang.Errorf("say what to research, as in `/delegate how are sessions stored?`")
	}
	turn.Working(lang.Sprintf("Delegating"), "")
	t, err := f.service.draft(ctx, turn.Session.Dir, *agent, prompt, f.settings().DelegationLimit)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return asText(err)
	}
	if err := f.service.start(t, turn.Session); err != nil {
		return asText(err)
	}
	turn.Say(lang.Sprintf("Delegated to %s as `%s`. Carry on: your first message after it ends will bring the news. `/delegations %[2]s` shows it.",
		wording.Code(t.agent.Name), t.id))
	return nil
}

func (f *feature) delegationsCommand(ctx context.Context, turn *chat.Turn) error {
	flags := argline.NewFlags()
	cancels := flags.Bool("cancel", false, "")
	if flags.Parse(argline.Words(flags, turn.Text)) != nil || flags.NArg() > 1 {
		return lang.Errorf("use `/delegations`, `/delegations ID` or `/delegations --cancel ID`")
	}
	scope, id := Scope{Chat: turn.Session.ID}, flags.Arg(0)
	var found Delegation
	var err error
	switch {
	case *cancels && id == "":
		return lang.Errorf("say which to cancel, as in `/delegations --cancel elegant-blue-tiger`")
	case *cancels:
		turn.Working(lang.Sprintf("Cancelling a delegation"), "")
		if found, err = f.service.Cancel(ctx, scope, id); err == nil {
			turn.Say(lang.Sprintf("Delegation %s", entry(found)))
		}
	case id != "":
		if found, err = f.service.Get(scope, id); err == nil {
			turn.Say(strings.TrimSpace(lang.Sprintf("Delegation %s", heading(found)) + "\n\n" + wording.Plain(found.Error)))
			if found.Answer != "" {
				turn.Say(found.Answer)
			}
		}
	default:
		return f.sayList(scope, turn)
	}
	if errors.Is(err, ErrNotFound) {
		return lang.Errorf("this chat has no delegation %s. `/delegations` lists those it has", wording.Code(termtext.Brief(id, longestTitle)))
	}
	return asText(err)
}

func (f *feature) sayList(scope Scope, turn *chat.Turn) error {
	list, err := f.service.List(scope)
	var lines []string
	for _, d := range list {
		lines = append(lines, "- "+entry(d))
	}
	if len(lines) == 0 {
		lines = []string{lang.Sprintf("This chat has no delegations. Start one with `/delegate PROMPT`.")}
	}
	turn.Say(strings.Join(lines, "\n"))
	return asText(err)
}

// asText keeps the names and paths in an error from being taken for Markdown.
func asText(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(wording.Plain(lang.Text(err)))
}

func heading(d Delegation) string {
	text := wording.Code(d.ID) + " " + wording.Plain(d.Status.label())
	if d.Title != "" {
		text += ": **" + wording.Plain(d.Title) + "**"
	}
	return text
}

// entry is a delegation in a line of Markdown.
func entry(d Delegation) string {
	if d.Gist() == "" {
		return heading(d)
	}
	return heading(d) + " — " + wording.Plain(d.Gist())
}
