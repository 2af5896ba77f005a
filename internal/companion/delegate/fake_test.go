package delegate_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// lead fills a delegation's title. A script there would reach the chat's fake with the notice.
const lead = "Look into this, at such length that the title has no room for more. "

func (o *office) delegate(chat *testenv.Chat, steps ...fakecli.Step) string {
	o.t.Helper()
	return idIn(o.t, chat.Say("/delegate "+lead+fakecli.Script(steps...)).Text)
}

// awaitOutput waits until a running delegation has said text.
func (o *office) awaitOutput(id, text string) {
	o.t.Helper()
	testenv.Eventually(o.t, id+" has said something", func() bool {
		output, _ := o.jobs().Output(id)
		return strings.Contains(output, text)
	})
}

func (o *office) jobs() *job.Store { return job.Open(o.Env, job.Kind{Name: delegate.Kind(nil).Name}) }

// prompts returns what a chat has sent to the fake, over all its launches.
func prompts(t *testing.T, fake fakecli.Fake, chat *testenv.Chat) (sent []string) {
	t.Helper()
	launches, err := fake.ACPLaunches()
	testenv.Check(t, err)
	for _, launch := range launches {
		for _, m := range launch.Received {
			if m.Method == "session/prompt" && strings.Contains(string(m.Params), `"`+chat.ID+`"`) {
				sent = append(sent, string(m.Params))
			}
		}
	}
	return sent
}

func TestWorkThatCannotGoOnKeepsWhatItHad(t *testing.T) {
	o, _ := newFakeOffice(t)
	chat := o.Start().Chat()
	half := fakecli.Say("Half of it.")

	killed := o.delegate(chat, half, fakecli.Gate("never"))
	o.awaitOutput(killed, "Half")
	wantIn(t, chat.Say("/delegations "+killed).Text, "is running", "Half of it.")
	running, err := o.jobs().Get(killed)
	testenv.Check(t, err)
	worker, err := os.FindProcess(running.PID)
	testenv.Check(t, err)
	testenv.Check(t, worker.Kill())
	// Nobody looks but the chat, which must find the death by itself.
	var news string
	testenv.Eventually(t, "the death is announced", func() bool {
		news = chat.Say("any news?").Text
		return strings.Contains(news, killed)
	})
	wantIn(t, news, "has failed", "<status>error</status>", "it was killed")

	cancelled := o.delegate(chat, half, fakecli.Gate("never"))
	o.awaitOutput(cancelled, "Half")
	wantIn(t, o.terminal(0, cancelled, "--cancel"), cancelled+" was cancelled")

	for id, status := range map[string]delegate.Status{
		killed:                                  delegate.Failed,
		cancelled:                               delegate.Cancelled,
		o.delegate(chat, half, fakecli.Exit(3)): delegate.Failed,
	} {
		d := o.await(id, status)
		text, err := os.ReadFile(d.File)
		testenv.Check(t, err)
		wantIn(t, string(text), "**Status:** "+string(status), "---\n\nHalf of it.")
		// The first final state wins.
		wantIn(t, o.terminal(0, id, "--cancel"), status.Outcome())
	}
	wantIn(t, o.await(o.delegate(chat, fakecli.End("end_turn")), delegate.Failed).Error, "gave no answer")
}

func TestATimeoutKeepsThePartialAnswer(t *testing.T) {
	o, _ := newFakeOffice(t)
	// The limit includes the CLI's start, which a busy machine can stretch past it.
	for _, minutes := range []string{"0.02", "0.15", "1"} {
		o.Setenv("ORA_OPENCODE_DELEGATION_MINUTES", minutes)
		chat := o.Start().Chat()
		d := o.await(o.delegate(chat, fakecli.Say("Half of it."), fakecli.Gate("never")), delegate.TimedOut)
		wantIn(t, chat.Say("any news?").Text, "has timed out", "<status>timeout</status>", "time limit")
		if d.Answer == "Half of it.\n\n[TIMEOUT REACHED]" {
			return
		}
	}
	t.Error("no partial answer was kept")
}

func TestWorkOutlivesSleepCrashAndQuitAndWaitsItsTurn(t *testing.T) {
	o, fake := newFakeOffice(t)
	o.Setenv("ORA_OPENCODE_MAX_JOBS", "1")
	o.Setenv("ORA_OPENCODE_IDLE_MINUTES", "0.005")
	ora := o.Start()
	chat := ora.Chat()
	first := o.delegate(chat, fakecli.Say("First."), fakecli.Gate("go"))
	second := o.delegate(chat, fakecli.Say("Second."))
	o.awaitOutput(first, "First.")
	wantIn(t, chat.Say("/delegations").Text, first+"` is running", second+"` is queued")

	testenv.Eventually(t, "the chat's CLI sleeps", func() bool {
		launches, _ := fake.ACPLaunches()
		return len(launches) > 0 && !fakecli.Alive(launches[0].PID)
	})
	if _, err := chat.Prompt(testenv.Context(t), fakecli.Script(fakecli.Exit(1))); err == nil {
		t.Error("the chat's CLI did not crash")
	}
	testenv.Check(t, ora.Shutdown())
	testenv.Check(t, fake.Release("go"))
	o.await(first, delegate.Complete)
	o.await(second, delegate.Complete)

	news := o.Start().Load(chat).Say("any news?").Text
	if wantIn(t, news, "<task-id>"+first, "<task-id>"+second); strings.Count(news, "<task-notification>") != 2 {
		t.Errorf("the news is %q", news)
	}
}

func TestANoticeIsDeliveredOnce(t *testing.T) {
	o, fake := newFakeOffice(t)
	o.Host.Inactivity = 3 * time.Second
	ora := o.Start()
	chat := ora.Chat()
	id := o.delegate(chat, fakecli.Say("Found."))
	o.await(id, delegate.Complete)

	if _, err := chat.Prompt(testenv.Context(t), fakecli.Script(fakecli.Fail(-32603, "no credit"))); err == nil {
		t.Error("the prompt did not fail")
	}
	// The turn is silent until Ora has cancelled it and sent it again.
	stalled := chat.Begin(fakecli.Script(fakecli.Gate("resent"), fakecli.Say("Thanks.")))
	testenv.Eventually(t, "the prompt is sent again", func() bool { return len(prompts(t, fake, chat)) >= 3 })
	testenv.Check(t, fake.Release("resent"))
	turn, err := stalled.Wait(testenv.Context(t))
	testenv.Check(t, err)
	wantIn(t, fmt.Sprint(turn.Cards), "Delegation "+id+" is complete")
	if turn.Text != "Thanks." {
		t.Errorf("the answer has words of ours: %q", turn.Text)
	}
	for _, prompt := range prompts(t, fake, chat) {
		wantIn(t, prompt, "<task-id>"+id)
	}

	ora.KillGroup()
	wantNotIn(t, o.Start().Load(chat).Say("any more?").Text, id)
}

func TestWhatIsLostOrDamagedIsReported(t *testing.T) {
	o, _ := newFakeOffice(t)
	ora := o.Start()
	chat := ora.Chat()
	id := o.delegate(chat, fakecli.Say("Found."))
	testenv.Check(t, os.Remove(o.await(id, delegate.Complete).File))
	testenv.Eventually(t, "the job is removed", func() bool { return os.RemoveAll(filepath.Join(state.Dir(o.Env), "jobs", id)) == nil })
	wantIn(t, chat.Say("any news?").Text, "<status>error</status>", "no longer on disk")

	// With nowhere to file it, the answer is still to be had from the job.
	results := filepath.Join(o.Env.DataHome(), "opencode", "delegations")
	testenv.Check(t, os.RemoveAll(results))
	o.Write(results, "a file in the way")
	unfiled := o.await(o.delegate(chat, fakecli.Say("Found.")), delegate.Failed)
	wantIn(t, unfiled.Error+unfiled.Answer, "saving the result", "Found.")

	marks := filepath.Join(state.Dir(o.Env), "chats", fmt.Sprintf("%.12x", sha256.Sum256([]byte(chat.ID))), "chat.json")
	o.Write(marks, "{")
	for _, command := range []string{"/delegate more", "/delegations"} {
		wantIn(t, chat.Say(command).Text, wording.Plain(marks)+" is damaged", "mend or delete it")
	}
	wantIn(t, chat.Say("still there?").Text, "still there?")
	if kept, _ := os.ReadFile(marks); string(kept) != "{" {
		t.Errorf("the damaged file now holds %q", kept)
	}
}

func TestCommandsAsPeopleTypeThem(t *testing.T) {
	o, _ := newFakeOffice(t)
	ora := o.Start()
	chat, other := ora.Chat(), ora.Chat()
	id := idIn(t, chat.Say("/Delegate —agent “Explore” what's in *main.go*?\r\nAnd why?").Text)
	wantIn(t, o.await(id, delegate.Complete).Answer, "what's in *main.go*?\nAnd why?")
	for _, typed := range []string{id, "`" + id + "`", "“" + strings.ToUpper(id) + "”", id + ".md"} {
		wantIn(t, chat.Say("/delegations "+typed).Text, "is complete")
	}
	for typed, want := range map[string]string{
		"/delegate":                                 "say what to research",
		"/delegate --agent explore":                 "say what to research",
		"/delegate --help":                          "Usage: `/delegate [--agent NAME] PROMPT`",
		"/delegate --agnet x why?":                  "unknown flag",
		"/delegate " + strings.Repeat("x", 1<<20+1): "longer than 1 MiB",
		"/delegations":                              "has no delegations",
		"/delegations --cancel":                     "need the ID",
		"/delegations one two":                      "id at most",
		"/delegations " + id:                        "has no delegation",
		"/delegations --cancel " + id:               "has no delegation",
		"/delegations ../" + chat.ID + "/" + id:     "has no delegation",
	} {
		wantIn(t, other.Say(typed).Text, want)
	}
}
