package v1

import (
	"encoding/json"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

func TestOnlyATaskOfARunningTurnWaitsForTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := acp.NewUpdate("root", json.RawMessage(
			`{"sessionUpdate":"tool_call_update","toolCallId":"call","status":"completed","rawOutput":{"metadata":{"sessionId":"child"}}}`))
		// With no turn, it is part of the history that session/load replays.
		for turns, want := range []time.Duration{0, streamLag} {
			stage := newV1Subagents(&opencode.Process{}, nil, nil)
			stage.connected, stage.roots["root"] = true, &v1Root{id: "root", turns: turns, tasks: map[string]*v1Task{}}
			pipeline, began := acp.NewPipeline(func(acp.Message) {}, nil, slog.New(slog.NewTextHandler(t.Output(), nil)), stage), time.Now()
			t.Cleanup(pipeline.Close)
			pipeline.FromAgent(end)
			if waited := time.Since(began); waited != want {
				t.Errorf("with %d turns it waited %s, want %s", turns, waited, want)
			}
		}
	})
}
