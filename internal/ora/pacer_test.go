package ora

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
)

type arrival struct {
	acp.Message
	after time.Duration
}

// paced runs send against a pacer, on a fake clock, and returns what Ora got.
func paced(t *testing.T, send func(*Pacer)) (got []arrival) {
	synctest.Test(t, func(*testing.T) {
		var mu sync.Mutex
		start := time.Now()
		send(NewPacer(func(m acp.Message) {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, arrival{m, time.Since(start)})
		}))
		time.Sleep(time.Minute)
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
	got := paced(t, func(p *Pacer) {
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
	got := paced(t, func(p *Pacer) {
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
	got := paced(t, func(p *Pacer) {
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

func TestAFullBacklogPushesBackAndLosesNothing(t *testing.T) {
	piece := strings.Repeat("x", maxMerged/2)
	const pieces = 3 * maxBacklog / (maxMerged / 2)
	got := paced(t, func(p *Pacer) {
		m := say("m", piece)
		for range pieces {
			p.Send(m)
			p.mu.Lock()
			if p.backlog > maxBacklog+maxMerged {
				t.Errorf("the backlog reached %d bytes", p.backlog)
			}
			p.mu.Unlock()
		}
	})
	length := 0
	for _, a := range got {
		length += len(textOf(a))
	}
	if length != pieces*len(piece) {
		t.Errorf("%d of %d bytes arrived", length, pieces*len(piece))
	}
}

func TestABacklogDoesNotMakeACancelLate(t *testing.T) {
	got := paced(t, func(p *Pacer) {
		for n := range 8000 {
			p.Send(toolCall("s", n))
		}
		p.Cancelled("s")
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
