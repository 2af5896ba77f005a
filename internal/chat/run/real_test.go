package run_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/event"
)

func TestRunFailThenContinue(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		d.Configure(`{"permission":{"bash":"ask"}}`)

		// It is cancelled inside a subagent, whose session is then the newest.
		ctx, cancel := context.WithCancel(testenv.Context(t))
		go func() {
			defer cancel()
			_ = d.Model.AwaitHeld(ctx, "child", 1)
		}()
		first, err := d.runUntil(ctx, run.Request{
			Model: "MOCK/m2", Variant: "high",
			Permit: func(_ context.Context, p run.Permission) bool { return p.Kind == "execute" },
			Prompt: mockmodel.Script(mockmodel.Text("Looking."), mockmodel.Shell("echo hi"), mockmodel.Text("Half way."),
				mockmodel.Subagent("general", "Wait", mockmodel.Hold("child"))),
		})
		if !errors.Is(err, context.Canceled) || first.Text != "Looking.\n\nHalf way." || first.LastMessage != "Half way." {
			t.Fatalf("got %+v, %v", first, err)
		}
		if opened, _ := d.events[0].(*event.Opened); opened == nil || opened.Session != first.Session || opened.Model != sandbox.OtherModel {
			t.Errorf("the first event is %+v", d.events[0])
		}
		tools := slices.DeleteFunc(eventsOf[*event.Call](d), func(c *event.Call) bool { return !c.Began && !c.Change.Ended() })
		if len(tools) < 2 || tools[0].Change.Ended() || tools[1].Change.Status != schema.StatusCompleted || tools[0].Detail != "echo hi" {
			t.Errorf("the tools are %+v", tools)
		}

		failed, err := d.run(run.Request{Prompt: "hello", Model: "mock/m9"})
		if wantError(t, err, `no model "mock/m9": choose from mock/m1, mock/m2`); failed.Session != "" {
			t.Errorf("a run without a prompt names the session %q", failed.Session)
		}

		again, err := d.run(run.Request{Continue: true, Prompt: mockmodel.Script(mockmodel.Shell("echo no"))})
		if !errors.Is(err, run.ErrRefused) || again.Session != first.Session {
			t.Errorf("got %+v, %v; want a refusal in %s", again, err, first.Session)
		}
		if decided := eventsOf[*event.PermissionAnswered](d); decided[0].Title != "echo no" || decided[0].Allowed {
			t.Errorf("the first decision is %+v", decided[0])
		}
	})
}

func TestContinuePassesOverAThrowawayAtWork(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		users, err := d.run(run.Request{Prompt: "hello"})
		testenv.Check(t, err)

		reviewer := *d
		ctx, cancel := context.WithCancel(testenv.Context(t))
		var working sync.WaitGroup
		defer working.Wait()
		defer cancel()
		working.Go(func() {
			defer cancel()
			_, _ = reviewer.runUntil(ctx, run.Request{Throwaway: true, Prompt: mockmodel.Script(mockmodel.Hold("review"))})
		})
		testenv.Check(t, d.Model.AwaitHeld(ctx, "review", 1))

		again, err := d.run(run.Request{Continue: true, Prompt: "and then?"})
		if err != nil || again.Session != users.Session {
			t.Errorf("got %+v, %v; want the user's session %s", again, err, users.Session)
		}

		marks := filepath.Join(state.Dir(d.Env), "aside")
		during, _ := os.ReadDir(marks)
		cancel()
		working.Wait()
		if after, _ := os.ReadDir(marks); len(during) != 1 || len(after) != 0 {
			t.Errorf("%d marks during the run and %d after it, want 1 and 0", len(during), len(after))
		}
	})
}

func TestContinueAfterTheAgentIsRemoved(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		d.Write("opencode.json", `{"agent":{"mine":{"mode":"primary"}}}`)
		_, err := d.run(run.Request{Agent: "mine", Prompt: "hello"})
		testenv.Check(t, err)

		d.Write("opencode.json", `{}`)
		if _, err = d.run(run.Request{Continue: true, Prompt: "again"}); cli.Major == 1 {
			testenv.Check(t, err)
			return
		}
		wantError(t, err, `agent "mine" is no longer on offer`)
		wantError(t, err, "choose from build, plan")
		_, err = d.run(run.Request{Continue: true, Agent: "plan", Prompt: "again"})
		testenv.Check(t, err)
	})
}
