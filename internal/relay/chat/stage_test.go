package chat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// note is an Attacher that holds one text until it is delivered.
type note struct {
	text string
	err  error
}

func (n *note) Pending(string) bool { return n.text != "" }

func (n *note) Attach(context.Context, *Turn) (string, func(), error) {
	return n.text, func() { n.text = "" }, n.err
}

// bench is the stage between two recorders, on a fake clock.
type bench struct {
	*acp.Pipeline
	note          note
	client, agent []acp.Message
	prompts       int
}

func withStage(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{}
		host := Host{
			Launcher: &opencode.Launcher{Log: slog.New(slog.DiscardHandler)},
			Session:  func(id string) Session { return Session{ID: id, Dir: "/w"} },
		}
		feature := Feature{Attacher: &b.note, Commands: []Command{
			{Name: "say", Hint: "TEXT", Run: func(_ context.Context, turn *Turn) error { turn.Say(turn.Session.Dir + " " + turn.Text); return nil }},
			{Name: "work", Run: func(_ context.Context, turn *Turn) error { turn.Working("Working", "half way"); return nil }},
			{Name: "fail", Run: func(_ context.Context, turn *Turn) error { turn.Working("Trying", ""); return errors.New("no luck") }},
			{Name: "wait", Run: func(ctx context.Context, turn *Turn) error {
				turn.Working("Waiting", "")
				<-ctx.Done()
				return ctx.Err()
			}},
			{Name: "send", Run: func(_ context.Context, turn *Turn) error { turn.Forward(); return nil }},
		}}
		b.Pipeline = acp.NewPipeline(
			func(m acp.Message) { b.client = append(b.client, m) }, func(m acp.Message) { b.agent = append(b.agent, m) },
			host.Launcher.Log, Stages(host, feature)...)
		defer b.Close()
		test(t, b)
	})
}

func (b *bench) prompt(texts ...string) acp.Message {
	b.prompts++
	b.client, b.agent = nil, nil
	params := schema.Prompt{SessionID: "s"}
	for _, text := range texts {
		params.Blocks = append(params.Blocks, schema.Text(text))
	}
	m := acp.NewRequest(b.prompts, acp.MethodPrompt, params)
	b.FromClient(m)
	synctest.Wait()
	return m
}

func (b *bench) menu(names ...string) (shown []schema.Command) {
	var commands []schema.Command
	for _, name := range names {
		commands = append(commands, schema.Command{Name: name, Description: "theirs"})
	}
	b.FromAgent(acp.NewUpdate("s", map[string]any{"sessionUpdate": acp.UpdateCommands, "availableCommands": commands}))
	var params struct {
		Update struct{ AvailableCommands []schema.Command }
	}
	_ = b.client[len(b.client)-1].Decode(&params)
	return params.Update.AvailableCommands
}

// shown sums up what the client got, and sent what the agent did.
func (b *bench) shown() string {
	var parts []string
	for _, m := range b.client {
		parts = append(parts, strings.TrimSpace(m.Text("params", "update", "content", "text"))+m.Text("params", "update", "status")+m.Text("result", "stopReason"))
	}
	return strings.Join(parts, "|")
}

func (b *bench) sent() string {
	var prompt schema.Prompt
	if len(b.agent) > 0 {
		_ = b.agent[0].Decode(&prompt)
	}
	return prompt.Text()
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

const skills = "<available_skills>\n/say this is no command\n</available_skills>"

func TestCommandsAreAnsweredHoweverTheyAreTyped(t *testing.T) {
	withStage(t, func(t *testing.T, b *bench) {
		for _, blocks := range [][]string{{"/say a b"}, {"\ufeff /SAY\u00a0a b\r\n"}, {skills, "/say a b"}, {"/say", skills, "a b"}} {
			b.prompt(blocks...)
			want(t, b.shown()+b.sent(), "/w a b|end_turn")
		}
		for _, text := range []string{"/sayonara", "/say/file", "please /say a"} {
			m := b.prompt(text)
			want(t, b.shown()+string(b.agent[0].Bytes()), string(m.Bytes()))
		}
	})
}

func TestACardEndsWithItsCommand(t *testing.T) {
	withStage(t, func(t *testing.T, b *bench) {
		b.prompt("/work")
		want(t, b.shown(), "in_progress|completed|end_turn")
		want(t, string(b.client[1].Get("params", "update", "content")), "[]")
		b.prompt("/fail")
		want(t, b.shown(), "in_progress|failed|`/fail`: no luck|end_turn")
		b.prompt("/wait")
		want(t, b.shown(), "in_progress")
		b.FromClient(acp.NewCancel("s"))
		synctest.Wait()
		want(t, b.shown(), "in_progress|failed|cancelled")
	})
}

func TestOurCommandsJoinTheMenuWithinOrasLimit(t *testing.T) {
	withStage(t, func(t *testing.T, b *bench) {
		if menu := b.menu("init", "say"); len(menu) != 6 || menu[0].Name != "init" || menu[1].Name != "say" || menu[1].Input.Hint != "TEXT" {
			t.Errorf("the menu is %+v", menu)
		}
		var many []string
		for i := range 600 {
			many = append(many, fmt.Sprint("skill", i))
		}
		if menu := b.menu(many...); len(menu) != 500 || !slices.ContainsFunc(menu, func(c schema.Command) bool { return c.Name == "send" }) {
			t.Errorf("the menu has %d commands, or lacks ours", len(menu))
		}
	})
}

func TestAnAttachmentRidesUntilATurnEndsWell(t *testing.T) {
	withStage(t, func(t *testing.T, b *bench) {
		b.note.text = "note"
		b.menu("init")
		b.prompt("/init")
		want(t, b.sent(), "/init")
		for _, answer := range []func(acp.Message) acp.Message{
			acp.Message.Cancelled,
			func(m acp.Message) acp.Message { return m.Fail(errors.New("provider down")) },
			func(m acp.Message) acp.Message { return m.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}) },
		} {
			m := b.prompt("/etc/hosts: why?")
			want(t, b.sent(), "note\n\n\n/etc/hosts: why?")
			b.FromAgent(answer(m))
		}
		b.prompt("next")
		want(t, b.sent(), "next")
	})
}

func TestAFailingAttacherDoesNotBlockTheChat(t *testing.T) {
	withStage(t, func(t *testing.T, b *bench) {
		b.note = note{"note", errors.New("disk full")}
		b.prompt("hello")
		want(t, b.sent(), "hello")
	})
}

func TestACommandCanSendTheAttachmentsAlone(t *testing.T) {
	withStage(t, func(t *testing.T, b *bench) {
		b.prompt("/send")
		want(t, b.shown()+b.sent(), "end_turn")
		b.note.text = "note"
		b.prompt("/send")
		want(t, b.shown()+b.sent(), "note\n\n")
	})
}
