package ora

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
)

type arrival struct {
	acp.Message
	after time.Duration
}

// pipe is Ora's end: it notes when each message comes, and can stop reading.
type pipe struct {
	reader
	start   time.Time
	got     []arrival
	stalled chan struct{} // nil while it reads
}

func (p *pipe) TryWrite(b []byte) int {
	if p.stalled != nil {
		return 0
	}
	p.reader.TryWrite(b)
	for m, ok := p.next(); ok; m, ok = p.next() {
		p.got = append(p.got, arrival{m, time.Since(p.start)})
	}
	return len(b)
}

func (p *pipe) Write(b []byte) (int, error) {
	<-p.stalled
	p.stalled = nil
	return p.TryWrite(b), nil
}

type sender struct {
	*Conn
	ora *pipe
}

func (s sender) Send(m acp.Message) { s.loop.Do(func() { s.pacer.send(m) }) }

// paced runs send against a pacer, on a fake clock, and returns what Ora got.
func paced(t *testing.T, send func(sender)) (got []arrival) {
	synctest.Test(t, func(*testing.T) {
		ora := &pipe{start: time.Now()}
		s := sender{NewConn(loop.New(), nil, ora, slog.Default()), ora}
		send(s)
		time.Sleep(time.Minute)
		s.loop.Do(func() { got = ora.got })
	})
	return got
}

func say(message, text string) acp.Message {
	return acp.NewUpdate("s", map[string]any{
		"sessionUpdate": acp.UpdateAgentMessage, "messageId": message, "content": map[string]string{"type": "text", "text": text},
	})
}

func toolCall(session string, n int) acp.Message {
	return acp.NewUpdate(session, map[string]any{"sessionUpdate": acp.UpdateToolCall, "toolCallId": fmt.Sprint(n), "title": "tool"})
}

func turnEnd(session string) acp.Message {
	return acp.NewRequest(1, acp.MethodPrompt, map[string]string{"sessionId": session}).Reply(struct{}{})
}

func textOf(a arrival) string { return a.Text("params", "update", "content", "text") }

func TestOrdinaryStreamingIsNeitherDelayedNorMerged(t *testing.T) {
	const gap = 2 * time.Millisecond
	got := paced(t, func(p sender) {
		for range 1000 {
			p.Send(say("m", "word"))
			time.Sleep(gap)
		}
	})
	if len(got) != 1000 {
		t.Fatalf("%d of 1000 chunks arrived", len(got))
	}
	for i, a := range got {
		if a.after != time.Duration(i)*gap {
			t.Fatalf("chunk %d came after %v", i, a.after)
		}
	}
}

func TestABurstIsSpreadOutInOrderAndHoldsUpNoOtherSession(t *testing.T) {
	got := paced(t, func(p sender) {
		for n := range 2000 {
			p.Send(toolCall("s", n))
		}
		p.Send(turnEnd("s"))
		p.Send(toolCall("other", 0))
	})
	if other := got[burst]; other.Session() != "other" || other.after != 0 {
		t.Errorf("after the first %d came %s, at %v", burst, other.Bytes(), other.after)
	}
	for n, a := range got[burst+1 : 2001] {
		if due := time.Duration(n+1) * time.Millisecond; a.Text("params", "update", "toolCallId") != fmt.Sprint(burst+n) || a.after != due {
			t.Fatalf("%s came at %v, want call %d at %v", a.Bytes(), a.after, burst+n, due)
		}
	}
	if len(got) != 2002 || got[2001].Kind() != acp.Response {
		t.Errorf("%d messages came, and the answer was not the last", len(got))
	}
}

func TestOnlyNeighboursInOneMessageAreMerged(t *testing.T) {
	got := paced(t, func(p sender) {
		for n := range burst {
			p.Send(toolCall("s", n))
		}
		for _, m := range []acp.Message{
			say("1", `a"`), say("1", `\é`), say("2", "c"), toolCall("s", 0), say("2", "d"),
			say("2", "e").With(acp.UpdateAgentThought, "params", "update", "sessionUpdate"),
		} {
			p.Send(m)
		}
	})
	var texts []string
	for _, a := range got[burst:] {
		texts = append(texts, textOf(a))
	}
	if got, want := strings.Join(texts, "|"), `a"\é|c||d|e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatWaitedForAStalledOraIsStillPaced(t *testing.T) {
	const stall = 5 * time.Second
	got := paced(t, func(p sender) {
		resume := make(chan struct{})
		p.ora.stalled = resume
		for n := range 1000 {
			p.Send(toolCall("s", n))
		}
		time.Sleep(stall)
		close(resume)
	})
	if len(got) != 1000 {
		t.Fatalf("%d of 1000 calls arrived", len(got))
	}
	for n, a := range got {
		if due := stall + time.Duration(max(n-burst, 0))*interval; a.Text("params", "update", "toolCallId") != fmt.Sprint(n) || a.after != due {
			t.Fatalf("%s came at %v, want call %d at %v", a.Bytes(), a.after, n, due)
		}
	}
}

func TestMergedTextIsBoundedAndWhole(t *testing.T) {
	const pieces, size = 1000, 4 << 10
	got := paced(t, func(p sender) {
		for range pieces {
			p.Send(say("m", strings.Repeat("x", size)))
		}
	})
	length := 0
	for _, a := range got {
		length += len(textOf(a))
		if len(a.Bytes()) > maxMerged {
			t.Errorf("a message has %d bytes", len(a.Bytes()))
		}
	}
	if length != pieces*size || len(got) > burst+pieces/50 {
		t.Errorf("%d of %d bytes arrived, in %d messages", length, pieces*size, len(got))
	}
}

func TestABacklogDoesNotMakeACancelLate(t *testing.T) {
	got := paced(t, func(p sender) {
		for n := range 8000 {
			p.Send(toolCall("s", n))
		}
		p.loop.Do(func() { p.pacer.observe(acp.NewCancel("s")) })
		p.Send(turnEnd("s"))
		time.Sleep(10 * time.Second)
		for n := range 200 {
			p.Send(toolCall("s", n))
		}
	})
	// Updates were dropped, so the turn must not pass for whole.
	if end := got[len(got)-201]; end.Text("result", "stopReason") != "cancelled" || end.after > 4*time.Second {
		t.Errorf("the next turn's 200 updates follow %s, which came after %v", end.Bytes(), end.after)
	}
}
