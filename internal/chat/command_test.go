package chat_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/dev/chattest"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/event"
)

// attachNote attaches the ids of the untold jobs, until they are delivered.
func attachNote(_ context.Context, _ *chat.Turn, r record.Record) (string, func(*record.Record)) {
	return strings.Join(r.Untold, " "), func(r *record.Record) { r.Untold = nil }
}

func (b *bench) leaveNote(t *testing.T) {
	testenv.Check(t, record.Open(b.Launcher.StateDir, "s").Update(func(r *record.Record) error {
		r.Untold = []string{"note"}
		return nil
	}))
}

func (b *bench) fromAgent(m acp.Message) {
	b.FromAgent(m)
	synctest.Wait()
}

var word = acp.NewUpdate("s", schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text("word")})

// bench is the commands between two recorders, on a fake clock.
type bench struct {
	*chattest.Conn
	prompts int
}

func withCommands(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{}
		feature := chat.Companion{Attach: attachNote, Commands: []chat.Command{
			{Name: "say", Hint: "TEXT", Run: func(_ context.Context, turn *chat.Turn) error {
				turn.Say(turn.Session.ID + " " + turn.Text)
				return nil
			}},
			{Name: "work", Run: func(_ context.Context, turn *chat.Turn) error { turn.Working("Working", "half way"); return nil }},
			{Name: "fail", Run: func(_ context.Context, turn *chat.Turn) error {
				turn.Working("Trying", "")
				return errors.New("no luck")
			}},
			{Name: "wait", Run: func(ctx context.Context, turn *chat.Turn) error {
				turn.Working("Waiting", "")
				<-ctx.Done()
				return ctx.Err()
			}},
			{Name: "panic", Run: func(context.Context, *chat.Turn) error { panic("a bug") }},
			{Name: "send", Run: func(_ context.Context, turn *chat.Turn) error { turn.Forward(""); return nil }},
		}}
		b.Conn = chattest.New(t, chat.Config{Companions: []chat.Companion{feature}})
		b.Open("s")
		test(t, b)
	})
}

func (b *bench) prompt(texts ...string) acp.Message {
	if len(b.ToAgent) > 0 { // The turn before must end first.
		b.fromAgent(b.ToAgent[0].Cancelled())
	}
	synctest.Wait()
	b.prompts++
	b.ToClient, b.ToAgent = nil, nil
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
	b.fromAgent(acp.NewUpdate("s", map[string]any{"sessionUpdate": acp.UpdateCommands, "availableCommands": commands}))
	synctest.Wait()
	var params struct {
		Update struct{ AvailableCommands []schema.Command }
	}
	_ = b.ToClient[len(b.ToClient)-1].Decode(&params)
	return params.Update.AvailableCommands
}

// shown sums up what the client got, and sent what the agent did.
func (b *bench) shown() string {
	var parts []string
	for _, m := range b.ToClient {
		parts = append(parts, strings.TrimSpace(m.Text("params", "update", "content", "text"))+m.Text("params", "update", "status")+m.Text("result", "stopReason"))
	}
	return strings.Join(parts, "|")
}

func (b *bench) sent() string {
	var prompt schema.Prompt
	if len(b.ToAgent) > 0 {
		_ = b.ToAgent[0].Decode(&prompt)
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
	withCommands(t, func(t *testing.T, b *bench) {
		for _, blocks := range [][]string{{"/say a b"}, {"\ufeff /SAY\u00a0a b\r\n"}, {skills, "/say a b"}, {"/say", skills, "a b"}} {
			b.prompt(blocks...)
			want(t, b.shown()+b.sent(), "s a b|end_turn")
		}
		b.menu()
		b.prompt("hello")
		want(t, b.shown()+b.sent(), skills+"\nhello") // Once, for all that we have answered.
		for _, text := range []string{"/sayonara", "/say/file", "please /say a"} {
			m := b.prompt(text)
			want(t, b.shown()+string(b.ToAgent[0].Bytes()), string(m.Bytes()))
		}
	})
}

func TestACardEndsWithItsCommand(t *testing.T) {
	withCommands(t, func(t *testing.T, b *bench) {
		b.prompt("/work")
		want(t, b.shown(), "in_progress|completed|end_turn")
		want(t, string(b.ToClient[1].Get("params", "update", "content")), "[]")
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
	withCommands(t, func(t *testing.T, b *bench) {
		if menu := b.menu("init", "say"); len(menu) != 7 || menu[0].Name != "init" || menu[1].Name != "say" || menu[1].Input.Hint != "TEXT" {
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
	withCommands(t, func(t *testing.T, b *bench) {
		b.leaveNote(t)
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
			b.fromAgent(word)
			b.fromAgent(answer(m))
		}
		b.prompt("next")
		want(t, b.sent(), "next")
	})
}

func TestADamagedRecordDoesNotBlockTheChat(t *testing.T) {
	withCommands(t, func(t *testing.T, b *bench) {
		b.leaveNote(t)
		stored, _ := filepath.Glob(filepath.Join(b.Launcher.StateDir, "chats", "*", "chat.json"))
		testenv.Check(t, os.WriteFile(stored[0], []byte("damaged"), 0o600))
		b.prompt("hello")
		want(t, b.sent(), "hello")
	})
}

func TestACommandCanSendTheAttachmentsAlone(t *testing.T) {
	withCommands(t, func(t *testing.T, b *bench) {
		b.prompt("/send")
		want(t, b.shown()+b.sent(), "end_turn")
		b.leaveNote(t)
		b.prompt("/send")
		want(t, b.shown()+b.sent(), "note\n\n")
	})
}

func TestOnlyACommandThatShowsACardLetsOtherRequestsPass(t *testing.T) {
	withCommands(t, func(t *testing.T, b *bench) {
		b.leaveNote(t)
		choice := acp.NewRequest("choice", acp.MethodSetConfigOption, schema.SetOption{SessionID: "s"})
		b.Do(func() {
			b.Receive(acp.NewRequest(0, acp.MethodPrompt, schema.Prompt{SessionID: "s", Blocks: []schema.Block{schema.Text("/send")}}))
			b.Receive(choice)
		})
		synctest.Wait()
		b.Emit("s", &event.StepStarted{})
		synctest.Wait()
		want(t, b.ToAgent[0].Method()+" "+b.ToAgent[1].Method(), "session/prompt session/set_config_option")
		b.fromAgent(choice.Reply(struct{}{}))

		b.prompt("/wait")
		b.FromClient(choice)
		synctest.Wait()
		want(t, b.shown()+" "+b.ToAgent[0].Method(), "in_progress session/set_config_option")
	})
}

func TestACommandThatPanicsCostsOneTurn(t *testing.T) {
	withCommands(t, func(t *testing.T, b *bench) {
		b.prompt("/panic")
		want(t, fmt.Sprint(b.ToClient[len(b.ToClient)-1].Err()), "a feature failed unexpectedly: the log has the details")
		b.prompt("/say on")
		want(t, b.shown(), "s on|end_turn")
	})
}

func TestAThoughtThatTheModelNeverClosesIsItsAnswer(t *testing.T) {
	withCommands(t, func(t *testing.T, b *bench) {
		for _, c := range []struct{ said, stop, shown string }{
			{"<think>\nit is 4 <", schema.StopEndTurn, "it is 4|<|it is 4 <|end_turn"},
			{"<think>it is 4</think>", schema.StopEndTurn, "gave no answer"},
			{"<think> ", schema.StopEndTurn, "gave no answer"},
			{"<think>it may be", schema.StopMaxTokens, "reached its limit"},
		} {
			m := b.prompt("2 + 2?")
			b.fromAgent(acp.NewUpdate("s", schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: "m", Content: schema.Text(c.said)}))
			b.fromAgent(m.Reply(schema.TurnEnd{StopReason: c.stop}))
			if !strings.Contains(b.shown(), c.shown) {
				t.Errorf("%q was shown as %q", c.said, b.shown())
			}
		}
	})
}

func TestTheMenuThatHelpReadsHasEachSkillOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		help := chat.Command{Name: "help", Run: func(_ context.Context, turn *chat.Turn) error {
			_, theirs := turn.Menu()
			turn.Say(strings.Join(theirs, " "))
			return nil
		}}
		b := &bench{Conn: chattest.New(t, chat.Config{Companions: []chat.Companion{{Commands: []chat.Command{help}}}})}
		for _, skill := range []string{"listed", "review"} {
			folder := filepath.Join(b.Dir, ".opencode", "skills", skill)
			testenv.Check(t, errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "SKILL.md"), nil, 0o600)))
		}
		b.Open("s")
		b.menu("init", "listed")
		b.prompt("/help")
		want(t, b.shown(), "|init listed review|end_turn") // A reopened chat gets its menu again first.
	})
}

func TestAReportThatOutlastsAStopIsShownInTheTurnThatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done, reported := make(chan struct{}), make(chan struct{})
		commands := []chat.Command{
			{Name: "slow", Run: func(_ context.Context, turn *chat.Turn) error {
				turn.Working("Working", "")
				<-done
				turn.Report("It was too late to stop", "All is done.")
				close(reported)
				return nil
			}},
			{Name: "next", Run: func(context.Context, *chat.Turn) error { close(done); <-reported; return nil }},
		}
		b := &bench{Conn: chattest.New(t, chat.Config{Companions: []chat.Companion{{Commands: commands}}})}
		b.Open("s")
		b.prompt("/slow")
		b.FromClient(acp.NewCancel("s"))
		b.Until(func() bool { return strings.HasSuffix(b.shown(), "cancelled") })
		b.Forget()
		b.prompt("/next")
		want(t, b.ToClient[0].Text("params", "update", "title"), "It was too late to stop")
	})
}
