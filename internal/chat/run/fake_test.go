package run_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/event"
)

func TestChoicesAreMadeOrListed(t *testing.T) {
	t.Parallel()
	models := []string{"mock/m1", "mock/m2"}
	for i := range 30 {
		models = slices.Insert(models, 0, fmt.Sprint("other/", i))
	}
	d, fake := newFakeDesk(t, fakecli.Config{Version: fakecli.V2, Models: models})
	for want, request := range map[string]run.Request{
		`no model "m2": choose from mock/m2, other/`: {Model: "m2"},
		" and 12 more": {Model: "none"},
		`no agent "boss": choose from build, plan`: {Agent: "boss"},
		`no variant "huge": choose from low, high`: {Model: "mock/m2", Variant: "huge"},
		"no session to continue in":                {Continue: true},
		`with the id "ses_gone"`:                   {Session: "ses_gone"},
	} {
		request.Prompt = "hello"
		_, err := d.run(request)
		if wantError(t, err, want); errors.Is(err, run.ErrNoSession) != (request.Continue || request.Session != "") {
			t.Errorf("%+v gave %v", request, err)
		}
	}
	if left := fake.Sessions(); len(left) > 0 {
		t.Errorf("the sessions %q were left", left)
	}
	result, err := d.run(run.Request{Prompt: fakecli.Script(fakecli.SayOptions()), Model: "mock/m2", Variant: "High", Agent: "plan"})
	if err != nil || result.Text != "mock/m2 high plan" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAFailureKeepsThePartialText(t *testing.T) {
	t.Parallel()
	d, _ := newFakeDesk(t, fakecli.Config{})
	for want, end := range map[string]fakecli.Step{"ended unexpectedly": fakecli.Exit(3), "max_tokens": fakecli.End("max_tokens")} {
		result, err := d.run(run.Request{Prompt: fakecli.Script(fakecli.Say("So far"), end)})
		if wantError(t, err, want); result.Text != "So far" || result.Session == "" {
			t.Errorf("got %+v", result)
		}
	}
}

func TestACancelWhileTheSessionOpensLeavesNone(t *testing.T) {
	t.Parallel()
	d, fake := newFakeDesk(t, fakecli.Config{Version: fakecli.V2, Faults: []fakecli.Fault{{At: "session/new", Do: []fakecli.Step{fakecli.Gate("open")}}}})
	ctx, cancel := context.WithCancelCause(testenv.Context(t))
	ended, late := make(chan error), errors.New("too late")
	go func() {
		_, err := d.runUntil(ctx, run.Request{Prompt: "hello"})
		ended <- err
	}()
	testenv.Eventually(t, "session/new", func() bool {
		launches, _ := fake.ACPLaunches()
		return len(launches) > 0 && len(launches[0].Gates) > 0
	})
	cancel(late)
	testenv.Check(t, fake.Release("open"))
	if err := <-ended; !errors.Is(err, late) || len(fake.Sessions()) > 0 {
		t.Errorf("got %v, and the sessions %q", err, fake.Sessions())
	}
}

func TestACancelEndsAQuestionAndADeafTurn(t *testing.T) {
	t.Parallel()
	d, _ := newFakeDesk(t, fakecli.Config{})
	ctx, cancel := context.WithCancel(testenv.Context(t))
	_, err := d.runUntil(ctx, run.Request{
		Prompt: fakecli.Script(fakecli.IgnoreCancel(), fakecli.AskPermission(), fakecli.Hang()),
		Permit: func(ctx context.Context, _ run.Permission) bool {
			cancel()
			<-ctx.Done()
			return true
		},
	})
	if text := eventsOf[*event.Text](d); !errors.Is(err, context.Canceled) || len(text) != 1 || text[0].Text != "permission: cancelled" {
		t.Errorf("got %+v, %v", text, err)
	}
}
