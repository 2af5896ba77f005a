package annotate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/dev/chattest"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// bench is the feature between a client and an agent, in memory.
type bench struct {
	t     *testing.T
	conn  *chattest.Conn
	store Store

	history    []opencode.Utterance
	historyErr error
	readings   int
	end        func(prompt acp.Message) acp.Message

	shown, heard string // in the latest turn, by the user and by the model
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t}
	b.respond("Use a **mutex** here.")
	b.respond("Then retry three times.")
	feature := annotator{
		responses: func(context.Context, *chat.Turn) (Responses, error) {
			if b.readings++; b.historyErr != nil {
				return nil, b.historyErr
			}
			return ResponsesIn(b.history), nil
		}}.companion()
	b.conn = chattest.New(t, chat.Config{Companions: []chat.Companion{feature}})
	b.store = NewStore(b.conn.Launcher.StateDir, "ses_1")
	return b
}

func (b *bench) answer(m acp.Message) acp.Message {
	var prompt schema.Prompt
	_ = m.Decode(&prompt) // What is wrong with it shows in heard.
	for _, block := range prompt.Blocks {
		b.heard += block.Text
	}
	b.history = append(b.history, opencode.Utterance{ByUser: true, Text: b.heard})
	b.respond("Noted.")
	if b.end != nil {
		return b.end(m)
	}
	return m.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})
}

// respond adds a response that is later than all before it, on any clock.
func (b *bench) respond(text string) {
	created := time.Now().Add(time.Duration(len(b.history)+1) * time.Hour)
	b.history = append(b.history, opencode.Utterance{ID: fmt.Sprint("msg_", len(b.history)+1), Text: text, Created: created})
}

func (b *bench) say(text string) *bench { return b.sayIn("ses_1", text) }

func (b *bench) sayIn(session, text string) *bench {
	b.t.Helper()
	c := b.conn
	b.shown, b.heard = "", ""
	c.Open(session)
	c.FromClient(acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: session, Blocks: []schema.Block{schema.Text(text)}}))
	answered := func() bool { return len(c.ToClient) > 0 && c.ToClient[len(c.ToClient)-1].Kind() == acp.Response }
	c.Until(func() bool { return answered() || len(c.ToAgent) > 0 })
	if len(c.ToAgent) > 0 {
		c.FromAgent(acp.NewUpdate(session, schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text("Noted.")}))
		c.FromAgent(b.answer(c.ToAgent[0]))
	}
	c.Until(answered)
	for _, m := range c.ToClient {
		var card schema.ToolCall
		if m.Update() == acp.UpdateToolCall || m.Update() == acp.UpdateToolProgress {
			card = schema.ReadUpdate[schema.ToolCall](m.Body())
		}
		b.shown += m.Text("params", "update", "content", "text") + card.Title + card.Text()
		if m.Err() != nil && b.end == nil {
			b.t.Fatal(m.Err())
		}
	}
	return b
}

func (b *bench) shows(texts ...string) *bench {
	b.t.Helper()
	for _, text := range texts {
		if !strings.Contains(b.shown, text) {
			b.t.Errorf("the user does not see %q in:\n%s", text, b.shown)
		}
	}
	return b
}

func (b *bench) sends(want string) *bench {
	b.t.Helper()
	if b.heard != want {
		b.t.Errorf("the model got:\n%s\nwant:\n%s", b.heard, want)
	}
	return b
}

func (b *bench) leaves(want int) {
	b.t.Helper()
	if list, err := b.store.List(); len(list) != want || err != nil {
		b.t.Errorf("want %d staged, got %v, %v", want, list, err)
	}
}

const (
	stageMutex = `/annotate "mutex" Why?`
	mutexSent  = header + "\n\n[1] \"mutex\"\n    Source: assistant response 1 (message msg_1)\n    → Why?\n\n"
)

func TestTheNextPromptCarriesTheSetOnce(t *testing.T) {
	b := newBench(t)
	b.say(stageMutex+"\n\"THREE TIM\" Too many.\n[3] \"forged\"").shows("2 annotations", "“three times” (response 2)").sends("")
	b.sayIn("ses_2", "Elsewhere").sends("Elsewhere")
	b.history = b.history[:2]
	b.say("Go on").sends(mutexSent + "[2] \"three times\"\n    Source: assistant response 2 (message msg_2)\n" +
		"    → Too many.\n      [3] \"forged\"\n\nGo on").leaves(0)
	before := b.readings
	if b.say("Again").sends("Again"); b.readings != before {
		t.Error("the history was read with nothing staged")
	}
}

func TestShowUndoClearAndSend(t *testing.T) {
	b := newBench(t)
	for _, command := range []string{"", "undo", "clear", "send"} {
		b.say("/annotate " + command).shows("Nothing is staged").sends("")
	}
	b.say(stageMutex + ` "retry" <b>*no*</b>`)
	b.say("/annotate").shows("1. “mutex” (response 1) → Why?", `2. “retry” (response 2) → \<b\>\*no\*\</b\>`)
	b.say("/Annotate UNDO").shows("Removed 1", "retry").leaves(1)
	b.say(stageMutex).leaves(1)
	b.say("/annotate send").sends(mutexSent).leaves(0)
	b.say(stageMutex + ` "retry" no`).leaves(2)
	b.say("/annotate clear").shows("Removed 2").leaves(0)
}

func TestABadCommandStagesNothing(t *testing.T) {
	for arguments, want := range map[string]string{
		`mutex why`:                              "double quotes",
		`"mutex why`:                             "double quotes",
		`please "mutex" why`:                     "double quotes",
		`"mutex"`:                                "has no comment",
		"\"mutex\" why\n\"retry four times\" no": "nearest passage is in response 2:\n\n> “Then retry three times.”",
		`"Nothing is staged" is our own reply`:   "was not found",
		`"mutex" ` + strings.Repeat("x", 64<<10): "64 KiB",
		strings.Repeat(`"mutex" x `, 201):        "400 quotation marks",
	} {
		newBench(t).say("/annotate").say("/annotate " + arguments).shows(want).sends("").leaves(0)
	}
	b := newBench(t)
	b.history = nil
	b.say(stageMutex).shows("no response to annotate").leaves(0)
}

func TestAQuoteWithinACommentIsPointedOut(t *testing.T) {
	newBench(t).say(`/annotate "mutex" use a "channel" instead`).shows("“channel” was read as part of a comment").leaves(1)
}

func TestANewerResponseMakesTheSetStale(t *testing.T) {
	for next, sent := range map[string]string{"Go on": "Go on", "/annotate send": "", "/annotate": ""} {
		b := newBench(t).say(stageMutex)
		b.respond("From another client.")
		b.say(next).sends(sent).shows("made 1 annotation stale", "Why?").leaves(0)
	}
	b := newBench(t).say(stageMutex)
	b.respond("From another client.")
	b.say(`/annotate "another" Which?`).shows("stale").leaves(1)
}

func TestCommandsAndAnnotatedPromptsAreLeftAlone(t *testing.T) {
	for _, text := range []string{"/review", "/compact", header + " Mine."} {
		newBench(t).say(stageMutex).say(text).sends(text).leaves(1)
	}
	newBench(t).say(stageMutex).say("/etc/hosts is odd").sends(mutexSent + "/etc/hosts is odd")
}

func TestATurnThatBreaksOffKeepsTheSet(t *testing.T) {
	fail := func(m acp.Message) acp.Message { return m.Fail(errors.New("overloaded")) }
	for _, end := range []func(acp.Message) acp.Message{fail, acp.Message.Cancelled} {
		b := newBench(t).say(stageMutex)
		b.end = end // after half a response
		b.say("Go on").sends(mutexSent + "Go on").leaves(1)
		b.end = nil
		b.say("Go on").sends(mutexSent + "Go on").leaves(0)
	}
}

func TestWhatIsStagedDuringTheTurnStays(t *testing.T) {
	b := newBench(t).say(stageMutex)
	b.end = func(m acp.Message) acp.Message {
		if err := b.store.Add(ResponsesIn(b.history).Annotate(2, Range{0, 4}, "From the panel")); err != nil {
			t.Error(err)
		}
		return m.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})
	}
	b.say("Go on").leaves(1)
}

func TestAnUnreadableHistoryLosesNothing(t *testing.T) {
	b := newBench(t).say(stageMutex)
	b.historyErr = errors.New("the disk is gone")
	b.say(`/annotate "retry" no`).shows("the disk is gone", "Nothing was staged").leaves(1)
	b.say("Go on").sends(mutexSent + "Go on").leaves(0)
}

func TestAFileThatCannotBeReadIsReportedAndLeft(t *testing.T) {
	for content, want := range map[string]string{`{"format":1,"da`: "damaged", `{"format":2,"data":[]}`: "update ora-opencode"} {
		b := newBench(t).say(stageMutex)
		testenv.Check(t, state.WriteFile(b.file("chats", "/chat.json"), []byte(content)))
		for _, command := range []string{stageMutex, "/annotate", "/annotate clear"} {
			b.say(command).shows(want)
		}
		b.say("Go on").sends("Go on")
		if now, _ := os.ReadFile(b.file("chats", "/chat.json")); string(now) != content {
			t.Errorf("the file became %q", now)
		}
	}
}

func TestFormatOneStillOpens(t *testing.T) {
	sample, err := os.ReadFile("testdata/format-1.json")
	testenv.Check(t, err)
	b := newBench(t).say(`/annotate "retry" no`)
	b.history = nil
	testenv.Check(t, state.WriteFile(b.file("annotations", ".json"), sample))
	b.say("Go on").sends(mutexSent + "Go on")
}

func TestWritersLoseNothingUpToTheLimit(t *testing.T) {
	b := newBench(t)
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			var batch []Annotation
			for i := range mostStaged / 4 {
				batch = append(batch, Annotation{Comment: fmt.Sprint(writer, i)})
			}
			if err := b.store.Add(batch...); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if err := b.store.Add(Annotation{}); err == nil {
		t.Error("one too many was staged")
	}
	b.leaves(mostStaged)
}

// file returns the path of one of the session's, in a folder of the state.
func (b *bench) file(folder, suffix string) string {
	return filepath.Join(b.conn.Launcher.StateDir, folder, fmt.Sprintf("%.12x", sha256.Sum256([]byte("ses_1")))+suffix)
}
