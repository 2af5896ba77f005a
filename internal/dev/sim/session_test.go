package sim_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const (
	endTurn   = `{"stopReason":"end_turn"}`
	cancelled = `{"stopReason":"cancelled"}`
)

func tool(status string) string {
	return updateFrame(`{"sessionUpdate":"tool_call","toolCallId":"c","title":"ls","status":"` + status + `"}`)
}

func asking(kinds ...string) string {
	var options []string
	for _, kind := range kinds {
		options = append(options, `{"optionId":"id_`+kind+`","name":"n","kind":"`+kind+`"}`)
	}
	return permissionFrame(`{"sessionId":"s","toolCall":{"toolCallId":"c"},"options":[` + strings.Join(options, ",") + `]}`)
}

func (p *puppet) wantOutcome(text string) {
	p.t.Helper()
	if m := p.next(); !strings.Contains(string(m.Result), text) {
		p.t.Errorf("the host sent %s, want the outcome %s", m.raw, text)
	}
}

func TestATurnHoldsOnlyWhatCameBeforeItsAnswer(t *testing.T) {
	t.Parallel()
	_, session, p := chat(t, sim.Config{})
	running := session.Begin("hi")
	prompt := p.expect("session/prompt")
	p.print(updateFrame(chunk("one ")), tool("pending"), updateFrame(chunk("two")), updateFrame(
		`{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed","content":[{"type":"content","content":{"type":"text","text":"a.go"}}]}`))
	p.answer(prompt, endTurn)
	p.print(updateFrame(chunk("late")))
	p.sync()
	turn, err := running.Wait(t.Context())
	testenv.Check(t, err)
	if turn.Text != "one two" || turn.StopReason != "end_turn" || len(session.Updates()) != 5 {
		t.Errorf("the turn said %q and ended %q", turn.Text, turn.StopReason)
	}
	if len(turn.Cards) != 1 || turn.Cards[0].Title != "ls" || turn.Cards[0].Status != "completed" || turn.Cards[0].Text != "a.go" {
		t.Errorf("the cards are %s", turn.Cards)
	}
	wantError(t, running.Await(t.Context(), func(sim.Turn) bool { return false }), "ended first")
}

func TestUpdatesAheadOfANewSessionAreHeldForIt(t *testing.T) {
	t.Parallel()
	host, p := launch(t, sim.Config{})
	var session *sim.Session
	opened := background(func() (err error) { session, err = host.NewSession(t.Context(), "/w"); return err })
	request := p.expect("session/new")
	p.print(updateFrame(`{"sessionUpdate":"available_commands_update","availableCommands":[{"name":"init","description":"d"},7]}`))
	p.answer(request, `{"sessionId":"s","configOptions":[{"id":"m","category":"model","type":"select","currentValue":"b",
		"options":[{"group":"g","options":[{"value":"a"},{"value":"b"}]}]}]}`)
	testenv.Check(t, <-opened)
	if got := session.Commands(); !slices.Equal(got, []sim.Command{{Name: "init", Description: "d"}}) {
		t.Errorf("the commands are %v", got)
	}
	if got := session.Option("model"); got.Current != "b" || !slices.Equal(got.Values, []string{"a", "b"}) {
		t.Errorf("the model option is %v", got)
	}
}

func TestPermissionsAreAnsweredAsOraDoes(t *testing.T) {
	t.Parallel()
	host, session, p := chat(t, sim.Config{})
	p.print(asking("allow_once"))
	p.wantOutcome("cancelled")

	session.Begin("hi")
	prompt := p.expect("session/prompt")
	p.print(asking("allow_always", "allow_once"))
	p.wantOutcome("id_allow_once")
	p.print(asking("reject_once", "allow_always"))
	p.wantOutcome("id_allow_always")
	p.print(asking("reject_once"))
	p.expect("session/cancel")
	p.wantOutcome("cancelled")
	p.answer(prompt, cancelled)

	loaded := background(func() error { _, err := host.LoadSession(t.Context(), "s", "/w"); return err })
	p.expect("session/load")
	p.print(asking("allow_once"))
	p.wantOutcome("cancelled")
	wantError(t, <-loaded, "permission")
}

func TestATestDecidesPermissionsUntilTheTurnIsCancelled(t *testing.T) {
	t.Parallel()
	decisions := make(chan string, 1)
	_, session, p := chat(t, sim.Config{Permit: func(ctx context.Context, _ sim.Permission) string {
		select {
		case kind := <-decisions:
			return kind
		case <-ctx.Done():
			return "allow_once"
		}
	}})
	running := session.Begin("hi")
	prompt := p.expect("session/prompt")
	decisions <- "reject_once"
	p.print(asking("allow_once", "reject_once"))
	p.wantOutcome("id_reject_once")
	p.print(asking("allow_once"))
	p.sync()
	ended := background(func() error { _, err := running.Cancel(t.Context()); return err })
	p.expect("session/cancel")
	p.wantOutcome("cancelled")
	p.answer(prompt, cancelled)
	testenv.Check(t, <-ended)
}

func TestTheQueueHolds256Items(t *testing.T) {
	t.Parallel()
	for updates, want := range map[int]error{255: nil, 256: sim.ErrOverflow} {
		host, session, p := chat(t, sim.Config{DrainRate: 1e-6})
		running := session.Begin("hi")
		prompt := p.expect("session/prompt")
		p.print(strings.Repeat(updateFrame(chunk("x")), updates))
		p.answer(prompt, endTurn) // It needs a place too.
		_, err := running.Wait(t.Context())
		wantIs(t, err, want)
		testenv.Check(t, host.Err())
	}
}

func TestTheQueueDrains(t *testing.T) {
	t.Parallel()
	_, session, p := chat(t, sim.Config{DrainRate: 1e9})
	running := session.Begin("hi")
	prompt := p.expect("session/prompt")
	for range 4 {
		p.print(strings.Repeat(updateFrame(chunk("x")), 100))
		p.sync()
	}
	p.answer(prompt, endTurn)
	if turn, err := running.Wait(t.Context()); err != nil || len(turn.Text) != 400 {
		t.Errorf("got %d chunks, %v", len(turn.Text), err)
	}
}

func TestReplayedHistoryFillsTheQueueToo(t *testing.T) {
	t.Parallel()
	host, p := launch(t, sim.Config{DrainRate: 1e-6})
	loaded := background(func() error { _, err := host.LoadSession(t.Context(), "s", "/w"); return err })
	p.expect("session/load")
	p.print(strings.Repeat(updateFrame(chunk("x")), 257))
	wantIs(t, <-loaded, sim.ErrOverflow)
}

func TestSilenceResendsThePromptThreeTimes(t *testing.T) {
	t.Parallel()
	_, session, p := chat(t, sim.Config{Inactivity: 10 * time.Millisecond})
	running := session.Begin("hi")
	for range 4 {
		prompt := p.expect("session/prompt")
		p.expect("session/cancel")
		p.answer(prompt, cancelled)
	}
	turn, err := running.Wait(t.Context())
	wantIs(t, err, sim.ErrTimeout)
	if turn.Attempts != 4 {
		t.Errorf("the prompt was sent %d times", turn.Attempts)
	}

	running = session.Begin("hi")
	prompt := p.expect("session/prompt")
	p.expect("session/cancel")
	p.answer(prompt, endTurn) // Only "cancelled" earns a resend.
	_, err = running.Wait(t.Context())
	wantIs(t, err, sim.ErrTimeout)
	p.sync()
}

func TestTheSimulatorsOwnDelayIsNotThePluginsSilence(t *testing.T) {
	t.Parallel()
	const window = time.Second
	stuck, freed := make(chan struct{}), make(chan struct{})
	_, session, p := chat(t, sim.Config{Inactivity: window, OnFrame: func(_ bool, payload []byte) {
		if strings.Contains(string(payload), "hard to check") {
			close(stuck)
			<-freed
		}
	}})
	// The answer is there before the prompt, so the plugin cannot be late.
	p.print(updateFrame(chunk("hard to check")), acpFrame(`{"jsonrpc":"2.0","id":2,"result":`+endTurn+`}`))
	<-stuck
	running := session.Begin("hi")
	time.AfterFunc(2*window, func() { close(freed) })
	if turn, err := running.Wait(t.Context()); err != nil || turn.StopReason != "end_turn" {
		t.Errorf("the turn ended with %q, %v", turn.StopReason, err)
	}
}
