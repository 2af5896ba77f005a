package plugin_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func chunk(text string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + fakecli.SessionID +
		`","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}}}}`
}

func TestMessagesAreRelayedInOrderAndByteForByte(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Start()
	const params = `{"z":1.0, "a":"<>& \u003c \/ \ud83d\ude00 é","n":12345678901234567890123,"z":1E+2}`
	var sent []string
	for _, id := range []string{`9007199254740993`, `"text"`, `-7`} {
		sent = append(sent, `{"params":`+params+`,"method":"_echo","id":`+id+`,"jsonrpc":"2.0","extra":[]}`, `{"jsonrpc":"2.0","method":"_note","params":`+id+`}`)
	}
	for _, message := range sent {
		ora.SendACP(message)
	}
	const odd = `{"params":` + params + `, "method":"_future/thing","jsonrpc":"2.0"}`
	play(ora.Chat(), fakecli.Stdout(odd+"\n"), fakecli.Say("ok"))

	for i, got := range r.wantLaunches(1)[0].Received[1 : 1+len(sent)] {
		equal(t, "what the CLI read", string(got.Line), sent[i])
	}
	received := string(bytes.Join(ora.Received(), []byte("\n")))
	equal(t, "echoes", strings.Count(received, `"result":`+params), 3)
	equal(t, "the large id and the CLI's own message came", strings.Contains(received, `"id":9007199254740993,`) && strings.Contains(received, odd), true)
}

func TestManySessionsInManyWorkspacesRunAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Start()
	var turns []*sim.Running
	for i := range 30 {
		workspace, err := r.NewWorkspace(fmt.Sprint("w", i))
		testenv.Check(t, err)
		turns = append(turns, begin(t, ora.ChatIn(workspace), fakecli.Gate("all"), fakecli.AskPermission(), fakecli.Say(fmt.Sprint(" ", i))))
	}
	r.release("all")
	for i, running := range turns {
		equal(t, "answer", finish(t, running).Text, fmt.Sprint("begun. permission: once ", i))
	}
	r.wantLaunches(1)
}

func TestJunkAndFatalMessagesNeverReachOra(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Start()
	split := chunk("é")
	inside := strings.Index(split, "é") + 1
	turn := play(ora.Chat(), fakecli.Stdout(
		"\n\r\nmigrating the database\n{\n[]\n", `{"level":"info"}`+"\n",
		"\x1b]0;title\a"+chunk("a")+"\r\n", "\ufeff"+chunk("b")+"\n", `{"log":1}partial`+chunk("c")+"\n",
		split[:inside], split[inside:]+"\n", chunk(`\ud83d`)+"\n", chunk("\xff")+"\n",
		strings.Replace(chunk("x"), "agent_message_chunk", "notice", 1)+"\n",
		`{"jsonrpc":"2.0","id":999,"result":{}}`+"\n", `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`+"\n",
		`{"jsonrpc":"2.0","id":"bad","method":"session/request_permission","params":{}}`+"\n",
		strings.Repeat(`{"jsonrpc":"2.0","id":`+fakecli.RequestID+`,"result":{"stopReason":"end_turn"}}`+"\n", 2),
	))
	equal(t, "text", turn.Text, "abcé\uFFFD\uFFFD")
	ora.Until("the junk is logged", func() bool { return ora.Logged("migrating the database") })
	testenv.Eventually(t, "the CLI's bad request is refused", func() bool {
		return slices.ContainsFunc(r.launches()[0].Received, func(m fakecli.Message) bool { return string(m.ID) == `"bad"` && m.Error != nil })
	})
}

func TestALostAnswerFailsItsRequestAlone(t *testing.T) {
	testenv.Full(t)
	t.Parallel()
	r := newRig(t, fakecli.Config{NoJournal: true})
	chat := r.Start().Chat()
	const opening = `{"jsonrpc":"2.0","id":` + fakecli.RequestID
	for answer, phrase := range map[string]string{
		opening + `}`:                    "neither a result nor an error",
		opening + `,"result":{"stopReas`: "not valid JSON",
		opening + `,"result":{"stopReason":"` + fakecli.Filler(17<<20) + `"}}`:                       "16 MiB",
		`{"jsonrpc":"2.0","result":"` + fakecli.Filler(40<<20) + `","id":` + fakecli.RequestID + `}`: "larger than the limit",
	} {
		_, err := chat.Prompt(testenv.Context(t), fakecli.Script(fakecli.Say("ok"), fakecli.Stdout(answer+"\n"), fakecli.NoAnswer()))
		wantError(t, err, -32603, phrase)
	}
	turn := play(chat, fakecli.Stdout(chunk(fakecli.Filler(17<<20))+"\n"), fakecli.Say("!"))
	equal(t, "too large an update is trimmed", strings.HasSuffix(turn.Text, "xx\n[cut short: too large to pass on]!"), true)
}

func TestTwelveMiBPassWholeInBothDirections(t *testing.T) {
	t.Parallel()
	params := `{"text":"` + strings.Repeat("x", 12<<20) + `"}`
	result, err := newRig(t, fakecli.Config{NoJournal: true}).Start().Request(testenv.Context(t), "_echo", json.RawMessage(params))
	testenv.Check(t, err)
	equal(t, "the echo is whole", string(result) == params, true)
}

func TestBurstsDoNotOverflowOrasQueue(t *testing.T) {
	testenv.Full(t)
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	r.Host.DrainRate = 2000
	ora := r.Start()

	var want strings.Builder
	for i := range 100_000 {
		want.WriteString(fakecli.ChunkText(i, 8))
	}
	equal(t, "100,000 chunks, whole and in order", play(ora.Chat(), fakecli.Chunks(100_000, 8)).Text == want.String(), true)

	chat := ora.Chat()
	cards := play(chat, fakecli.ToolCalls(2000)).Cards
	equal(t, "cards", len(cards), 2000)
	for i, card := range cards {
		equal(t, "card", card.ID+" "+card.Status, fmt.Sprintf("call_%d completed", i))
	}
	before := len(chat.Updates())
	ora.Load(chat)
	equal(t, "all history was replayed before the answer", len(chat.Updates())-before > 4000, true)
}

func TestACancelIsAnsweredInTimeBehindABacklog(t *testing.T) {
	testenv.Full(t)
	t.Parallel()
	r := newRig(t, fakecli.Config{NoJournal: true})
	r.Host.TimeScale = 2 // The backlog alone would take 16 s.
	chat := r.Start().Chat()
	running := begin(t, chat, fakecli.ToolCalls(8000), fakecli.Gate("sent"))
	testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return len(turn.Cards) > 200 }))
	turn, err := running.Cancel(testenv.Context(t))
	testenv.Check(t, err)
	equal(t, "stop reason", turn.StopReason, "cancelled")
	equal(t, "next answer", chat.Say("next").Text, "next")
}

func TestACLIThatStopsReadingBlocksNothing(t *testing.T) {
	testenv.Full(t)
	t.Parallel()
	r := newRig(t, fakecli.Config{NoJournal: true})
	ora := r.Start()
	play(ora.Chat(), fakecli.Say("ok"), fakecli.StopReading())

	failures := make(chan error, 18)
	var requests sync.WaitGroup
	params := json.RawMessage(`"` + strings.Repeat("x", 4<<20) + `"`)
	for range cap(failures) {
		requests.Go(func() {
			_, err := ora.Request(testenv.Context(t), "_echo", params)
			failures <- err
		})
	}
	wantError(t, <-failures, -32603, "not reading", "64 MiB")
	_, err := ora.ListModels(testenv.Context(t), r.Workspace)
	testenv.Check(t, err)
	testenv.Check(t, ora.Stop(testenv.Context(t)))
	requests.Wait()
	for len(failures) > 0 {
		wantError(t, <-failures, -32603)
	}
}

func TestAFloodOnStderrStallsNothingAndSparesTheLog(t *testing.T) {
	t.Parallel()
	ora := newRig(t, fakecli.Config{}).Start()
	chat := ora.Chat()
	turn := play(chat, fakecli.Stderr(fakecli.Filler(32<<20)+"\n", strings.Repeat("noise\n", 2000)), fakecli.Say("through"))
	equal(t, "answer", turn.Text, "through")
	// A crash is reported once all of stderr is read; a shutdown waits only so long.
	_, err := chat.Prompt(testenv.Context(t), fakecli.Script(fakecli.Exit(3)))
	wantError(t, err, -32603, "noise")
	testenv.Check(t, ora.Shutdown())
	size := 0
	for _, line := range ora.Logs() {
		size += len(line.Line)
	}
	if size > 100<<10 || !ora.Logged("printed more than is logged") {
		t.Errorf("the log has %d bytes, or does not say that lines were left out", size)
	}
}
