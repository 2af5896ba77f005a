package fakecli_test

import (
	"io"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestTurnStreamsItsSteps(t *testing.T) {
	p := launch(t, install(t, fakecli.Config{}))
	session := p.newSession()
	p.play(session, fakecli.Say(`<é> "hi"`), fakecli.Chunks(2, 3), fakecli.ToolCalls(2), fakecli.End("max_tokens"), fakecli.Say("never"))
	p.wantTurn(`<é> "hi"|000|001|call_0|call_0|call_1|call_1`, "max_tokens")

	var chunks []string
	for i := range 120 {
		chunks = append(chunks, fakecli.ChunkText(i, 2))
	}
	p.play(session, fakecli.Chunks(120, 2))
	p.wantTurn(strings.Join(chunks, "|"), "end_turn")

	p.request("session/prompt", prompting(session, "no script"))
	p.wantTurn("no script", "end_turn")
}

func TestRawBytesComeOutExactly(t *testing.T) {
	p := launch(t, install(t, fakecli.Config{}))
	session := p.newSession()
	p.play(session,
		fakecli.Stdout("\x00\xff\xc3", "\xa9 "+fakecli.RequestID+" "+fakecli.SessionID+"\r\n"),
		fakecli.Stdout("<"+fakecli.Filler(100_000)+"|"+fakecli.Filler(2)+">\n"),
		fakecli.Stderr("oh\xff"),
		fakecli.Exit(5),
	)
	equal(t, p.line(), "\x00\xffé 2 "+session+"\r")
	equal(t, p.line(), "<"+strings.Repeat("x", 100_000)+"|xx>")
	stderr, err := io.ReadAll(p.Stderr())
	testenv.Check(t, err)
	equal(t, string(stderr), "oh\xff")
	equal(t, p.Wait().Code, 5)
}

func TestEchoKeepsEveryByteOfALongLine(t *testing.T) {
	p := launch(t, install(t, fakecli.Config{NoJournal: true}))
	params := `{"z": 1.0,"a":"<>&\u00e9\ud83d","sessionId":7,"long":"` + strings.Repeat("y", 2<<20) + `"}`
	p.write(`{"id":18446744073709551616,"method":"_echo","params":` + params + `}`)
	equal(t, p.line(), `{"jsonrpc":"2.0","id":18446744073709551616,"result":`+params+`}`)
}

func TestPermissionIdsCountFromZeroAndAnswersAreSaid(t *testing.T) {
	p := launch(t, install(t, fakecli.Config{}))
	session := p.newSession()
	p.play(session, fakecli.AskPermission(), fakecli.AskPermission(), fakecli.AskPermission())
	equal(t, string(p.next().ID), "0")
	p.write(`{"id":0,"result":{"outcome":{"outcome":"selected","optionId":"always"}}}`)
	equal(t, p.next().Params.Update.Content.Text, "permission: always")
	equal(t, string(p.next().ID), "1")
	p.write(`{"id":0,"result":{"outcome":{"outcome":"selected","optionId":"stale"}}}`)
	p.write(`{"id":1,"error":{"code":-32603,"message":"no"}}`)
	equal(t, p.next().Params.Update.Content.Text, "permission: error")
	equal(t, p.next().Method, "session/request_permission")
	p.cancel(session)
	p.wantTurn("", "cancelled")
}

func TestCancelReachesOnlyItsOwnSessionAndCanBeIgnored(t *testing.T) {
	fake := install(t, fakecli.Config{})
	p := launch(t, fake)
	first, second, third := p.newSession(), p.newSession(), p.newSession()
	p.play(first, fakecli.IgnoreCancel(), fakecli.Gate("go"), fakecli.Say("deaf"))
	p.cancel(first)
	p.play(second, fakecli.AwaitCancel("refusal"), fakecli.Say("after"))
	p.play(third, fakecli.Gate("go"), fakecli.Say("never"))
	p.cancel(third)
	p.wantTurn("", "cancelled")
	p.cancel(second)
	p.wantTurn("after", "refusal")
	p.play(third, fakecli.NoAnswer())
	testenv.Check(t, fake.Release("go"))
	p.wantTurn("deaf", "end_turn")
}

func TestV2TakesOnePromptAtATimeInASession(t *testing.T) {
	p := launch(t, install(t, fakecli.Config{Version: fakecli.V2}))
	session := p.newSession()
	p.play(session, fakecli.AwaitCancel("cancelled"))
	equal(t, p.call("session/prompt", prompting(session, "again")).Error.Code, -32603)
	p.cancel(session)
	p.wantTurn("", "cancelled")
	equal(t, p.call("session/prompt", prompting(session, "again")).Error.Code, 0)
}
