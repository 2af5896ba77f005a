package acp_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ora-space/opencode-agent/acp"
)

// stage is a Stage made of functions. One that is nil passes the message on.
type stage struct {
	wants                 []string
	fromClient, fromAgent func(acp.Message, *acp.Link)
}

func (s stage) Wants() []string { return s.wants }

func (s stage) FromClient(m acp.Message, link *acp.Link) {
	if s.fromClient == nil {
		link.ToAgent(m)
	} else {
		s.fromClient(m, link)
	}
}

func (s stage) FromAgent(m acp.Message, link *acp.Link) {
	if s.fromAgent == nil {
		link.ToClient(m)
	} else {
		s.fromAgent(m, link)
	}
}

type ends struct {
	*acp.Pipeline
	client, agent chan acp.Message
	log           bytes.Buffer
}

func connect(t *testing.T, stages ...acp.Stage) *ends {
	e := &ends{client: make(chan acp.Message, 9), agent: make(chan acp.Message, 9)}
	e.Pipeline = acp.NewPipeline(func(m acp.Message) { e.client <- m }, func(m acp.Message) { e.agent <- m }, slog.New(slog.NewTextHandler(&e.log, nil)), stages...)
	t.Cleanup(e.Close)
	return e
}

var prompt = acp.NewRequest(1, acp.MethodPrompt, map[string]string{"sessionId": "s"})

func TestAStageSeesOnlyWhatItWants(t *testing.T) {
	var seen []string
	e := connect(t, stage{wants: []string{acp.MethodPrompt, acp.UpdatePlan}, fromAgent: func(m acp.Message, link *acp.Link) {
		seen = append(seen, m.Method()+" "+m.Session()+" "+m.Update())
		link.ToClient(m)
	}})
	e.FromClient(prompt)
	e.FromAgent(acp.NewUpdate("s", map[string]string{"sessionUpdate": acp.UpdateUsage}))
	e.FromAgent(acp.NewUpdate("s", map[string]string{"sessionUpdate": acp.UpdatePlan}))
	e.FromAgent(parse(t, `{"jsonrpc":"2.0","id":1,"result":{}}`))
	if got := strings.Join(seen, "|"); got != "session/update s plan|session/prompt s " || len(e.client) != 3 {
		t.Errorf("the stage saw %q, and the client %d messages", got, len(e.client))
	}
}

func TestTheAnswerToAStagesCallGoesNoFurther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := connect(t, stage{wants: []string{acp.MethodPrompt}, fromClient: func(m acp.Message, link *acp.Link) {
			link.Defer(m, func(ctx context.Context) acp.Message {
				var n int
				if err := link.CallAgent(ctx, "count", nil, &n); err != nil {
					return m.Fail(err)
				}
				return m.With(n, "params", "count")
			})
		}})
		e.FromClient(prompt)
		e.FromAgent((<-e.agent).Reply(7))
		if got := <-e.agent; string(got.Get("params", "count")) != "7" || got.ID() != "1" {
			t.Errorf("the agent got %s", got.Bytes())
		}
		if synctest.Wait(); len(e.client) > 0 {
			t.Errorf("the client got %s", (<-e.client).Bytes())
		}
	})
}

func TestACancelEndsADeferredPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := connect(t, stage{wants: []string{acp.MethodPrompt}, fromClient: func(m acp.Message, link *acp.Link) {
			link.Defer(m, func(ctx context.Context) acp.Message { <-ctx.Done(); return m })
		}})
		e.FromClient(prompt)
		e.FromClient(acp.NewCancel("another"))
		if synctest.Wait(); len(e.client) > 0 {
			t.Fatal("another session's cancel ended the prompt")
		}
		e.FromClient(acp.NewCancel("s"))
		if got := <-e.client; got.Text("result", "stopReason") != "cancelled" {
			t.Errorf("the client got %s", got.Bytes())
		}
		for synctest.Wait(); len(e.agent) > 0; {
			if m := <-e.agent; m.Kind() == acp.Request {
				t.Errorf("the agent got the cancelled %s", m.Bytes())
			}
		}
	})
}

func TestAStageThatPanicsIsLeftOut(t *testing.T) {
	e := connect(t, stage{wants: []string{acp.MethodPrompt}, fromClient: func(acp.Message, *acp.Link) { panic("a bug") }})
	e.FromClient(prompt)
	e.FromClient(prompt)
	if logged := strings.Count(e.log.String(), "a bug"); len(e.agent) != 2 || logged != 1 {
		t.Errorf("%d of 2 prompts passed, and the panic was logged %d times", len(e.agent), logged)
	}
}

// The agent's end may hold a lock as it panics. To go on would be to hang.
func TestAPanicBeyondTheStagesIsNotSurvived(t *testing.T) {
	calls := 0
	agent := func(acp.Message) {
		if calls++; calls == 1 {
			panic("the agent's bug")
		}
	}
	p := acp.NewPipeline(nil, agent, slog.New(slog.DiscardHandler), stage{wants: []string{acp.MethodPrompt}})
	defer p.Close()
	defer func() {
		if fault := recover(); fault != "the agent's bug" {
			t.Errorf("the panic was %v, after %d calls", fault, calls)
		}
	}()
	p.FromClient(prompt)
}

func TestARequestDeferredAfterTheCloseIsAnswered(t *testing.T) {
	e := connect(t, stage{wants: []string{acp.MethodPrompt}, fromClient: func(m acp.Message, link *acp.Link) {
		link.Defer(m, func(context.Context) acp.Message { return m })
	}})
	e.Close()
	e.FromClient(prompt)
	if len(e.client) != 1 || (<-e.client).Err() == nil {
		t.Error("the client was not told")
	}
}

func TestAClientReportsThePeersErrorAndItsOwnEnd(t *testing.T) {
	sent, results := make(chan acp.Message, 1), make(chan error)
	client := acp.NewClient(func(m acp.Message) { sent <- m })
	call := func() acp.Message {
		go func() { results <- client.Call(t.Context(), "x", nil, nil) }()
		return <-sent
	}

	request := call()
	if client.Take(prompt.Reply(nil)) {
		t.Error("the client took another's answer")
	}
	client.Take(request.Fail(&acp.Error{Code: 5, Message: "no"}))
	if failure, ok := errors.AsType[*acp.Error](<-results); !ok || failure.Code != 5 {
		t.Errorf("the call failed with %v", failure)
	}

	call()
	cause := errors.New("the peer died")
	client.Close(cause)
	if err := <-results; !errors.Is(err, cause) {
		t.Errorf("the open call failed with %v", err)
	}
}
