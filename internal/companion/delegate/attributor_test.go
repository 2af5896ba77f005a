package delegate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

// A scene has the chats a and b in a turn in one folder, and c in another.
type scene struct {
	*attributor
	t     *testing.T
	chats map[string]*turn
	// lag is how long OpenCode takes to answer.
	lag time.Duration
}

func inScene(t *testing.T, name string, play func(*scene)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &scene{attributor: newAttributor(), t: t, chats: map[string]*turn{}}
			s.loop = loop.New()
			for id, dir := range map[string]string{"a": "here", "b": "here", "c": "elsewhere"} {
				s.chats[id] = &turn{}
				s.turnBegan(s.chats[id], chat.Session{ID: id, Dir: dir})
			}
			play(s)
		})
	})
}

func (s *scene) update(session string, card json.RawMessage) {
	var claim func()
	s.loop.Do(func() { claim = s.see(s.chats[session], schema.Read[schema.ToolCall](card)) })
	if claim != nil {
		claim()
	}
}

func (s *scene) endTurn(session string) { s.loop.Do(func() { s.turnEnded(s.chats[session]) }) }

// show opens a card as V1 does: first without its arguments.
func (s *scene) show(session, tool, arguments string) {
	card := `{"toolCallId":%q,"title":%q,"kind":"other","status":%q,"rawInput":%s}`
	s.update(session, fmt.Appendf(nil, card, "call_1", ServerName+"_"+tool, "pending", "{}"))
	s.update(session, fmt.Appendf(nil, card, "call_1", ServerName+"_"+tool, "in_progress", arguments))
}

func (s *scene) end(session, text string) {
	s.update(session, fmt.Appendf(nil, `{"toolCallId":%q,"status":"completed","content":[{"content":{"text":%q}}]}`, "call_1", text))
}

func (s *scene) startSubagent(session string) {
	s.update(session, json.RawMessage(`{"toolCallId":"task","title":"task","kind":"think","status":"pending"}`))
}

// call makes a call, and returns a check of its outcome, which waits for that.
func (s *scene) call(tool, arguments string) (want func(session string, err error)) {
	c := s.arrive("here", tool, json.RawMessage(arguments), func(context.Context) error { time.Sleep(s.lag); return nil })
	var found chat.Session
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		if found, failure = c.chat(s.t.Context()); failure != nil || tool != readTool {
			c.leave() // A read goes on waiting for its result.
		}
	}()
	return func(session string, err error) {
		s.t.Helper()
		if <-done; found.ID != session || !errors.Is(failure, err) {
			s.t.Errorf("the call went to %q (%v), want %q (%v)", found.ID, failure, session, err)
		}
	}
}

func TestACallFindsItsChat(t *testing.T) {
	inScene(t, "before its card", func(s *scene) {
		want := s.call(listTool, "")
		time.Sleep(3 * time.Second)
		s.show("c", listTool, "{}")
		s.show("b", listTool, "{}")
		want("b", nil)
	})
	inScene(t, "by its arguments, however spelt", func(s *scene) {
		s.show("a", readTool, `{"id":"x"}`)
		s.show("b", readTool, `{ "id": "\u0079" }`)
		s.call(readTool, `{"id":"y"}`)("b", nil)
	})
	inScene(t, "at once if no other chat is busy", func(s *scene) {
		s.endTurn("b")
		s.show("a", delegateTool, `{"prompt":"p"}`)
		began := time.Now()
		if s.call(delegateTool, `{"prompt":"p"}`)("a", nil); time.Since(began) > 0 {
			s.t.Errorf("it waited for %v", time.Since(began))
		}
	})
	inScene(t, "beside another's waiting read", func(s *scene) {
		s.show("a", readTool, `{"id":"x"}`)
		s.call(readTool, `{"id":"x"}`)("a", nil)
		s.show("b", readTool, `{"id":"x"}`)
		s.call(readTool, `{"id":"x"}`)("b", nil)
	})
	inScene(t, "from a subagent", func(s *scene) {
		s.startSubagent("b")
		s.call(delegateTool, `{"prompt":"p"}`)("b", nil)
	})
	inScene(t, "though another's subagent is quicker than its card", func(s *scene) {
		s.startSubagent("b")
		want := s.call(listTool, "{}")
		time.Sleep(time.Second)
		s.show("a", listTool, "{}")
		want("a", nil)
	})
}

func TestACallIsNeverGivenToTheWrongChat(t *testing.T) {
	inScene(t, "twins, one ahead of its card and one behind, in a slow OpenCode", func(s *scene) {
		s.lag = time.Second
		s.show("b", listTool, "{}")
		ofA := s.call(listTool, "{}")
		time.Sleep(s.lag)
		s.show("a", listTool, "{}")
		s.call(listTool, "{}")("", errTwinCall)
		s.end("b", errTwinCall.Error())
		ofA("a", nil)
	})
	inScene(t, "twin delegations go by their answers", func(s *scene) {
		owners := map[string]string{}
		for _, session := range []string{"b", "a"} {
			s.show(session, delegateTool, `{"prompt":"p"}`)
		}
		for _, id := range []string{"one-red-fox", "two-red-fox"} {
			s.call(delegateTool, `{"prompt":"p"}`)("", nil)
			s.await(id, func(owner chat.Session) { owners[id] += owner.ID })
		}
		s.end("a", "started: two-red-fox")
		s.end("b", "started: one-red-fox")
		if owners["one-red-fox"] != "b" || owners["two-red-fox"] != "a" {
			s.t.Errorf("the owners are %v", owners)
		}
	})
	inScene(t, "subagents of both", func(s *scene) {
		s.startSubagent("a")
		s.startSubagent("b")
		s.call(listTool, "{}")("", errNoCaller)
	})
	inScene(t, "from a turn that has ended", func(s *scene) {
		s.show("a", listTool, "{}")
		s.endTurn("a")
		s.call(listTool, "{}")("", errNoCaller)
	})
}
