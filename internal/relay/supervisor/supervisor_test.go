package supervisor_test

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/relay/supervisor"
)

// These tests need a client that does what Ora never would. The rest of the
// supervisor is tested through the whole plugin.

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.FakeCLI: fakecli.Main}) }

type client struct {
	*supervisor.Supervisor
	t         *testing.T
	fake      fakecli.Fake
	workspace string
	inbox     chan acp.Message
	calls     int
}

func connect(t *testing.T, config fakecli.Config, limits supervisor.Config) *client {
	t.Parallel()
	c := &client{t: t, fake: fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}, inbox: make(chan acp.Message, 100)}
	testenv.Check(t, c.fake.Configure(config))
	rig := testenv.NewRig(t, c.fake.Path)
	limits.Launcher = generations.NewLauncher(rig.Env, func() string { return c.fake.Path }, slog.New(slog.DiscardHandler))
	c.workspace = rig.Workspace
	c.Supervisor = supervisor.New(limits, func(m acp.Message) { c.inbox <- m })
	t.Cleanup(func() { c.Stop(time.Second) })
	return c
}

func (c *client) request(method string, params any) {
	c.calls++
	c.Send(acp.NewRequest(c.calls, method, params))
}

func (c *client) next(kind acp.Kind) acp.Message {
	c.t.Helper()
	for ctx := testenv.Context(c.t); ; {
		select {
		case m := <-c.inbox:
			if m.Kind() == kind {
				return m
			}
		case <-ctx.Done():
			c.t.Fatalf("no message of kind %d came", kind)
		}
	}
}

func (c *client) open() string {
	c.request(acp.MethodSessionNew, schema.InDir(c.workspace, ""))
	return c.next(acp.Response).Text("result", "sessionId")
}

func (c *client) play(session string, steps ...fakecli.Step) {
	c.request(acp.MethodPrompt, schema.Prompt{SessionID: session, Blocks: []schema.Block{schema.Text(fakecli.Script(steps...))}})
}

// answers returns what the newest CLI has been answered, once it has read all that was sent.
func (c *client) answers() []string {
	c.request("_echo", struct{}{})
	c.next(acp.Response)
	launches, err := c.fake.ACPLaunches()
	testenv.Check(c.t, err)
	var answers []string
	for _, m := range launches[len(launches)-1].Received {
		if m.Method == "" {
			answers = append(answers, string(m.ID)+" "+string(m.Result))
		}
	}
	return answers
}

func pick(option string) json.RawMessage {
	return json.RawMessage(`{"outcome":{"outcome":"selected","optionId":"` + option + `"}}`)
}

func TestALateAnswerToADeadCLINeverReachesTheNextOne(t *testing.T) {
	c := connect(t, fakecli.Config{}, supervisor.Config{})
	session, other := c.open(), c.open()
	c.play(session, fakecli.AskPermission())
	stale := c.next(acp.Request)
	c.play(other, fakecli.Exit(1))
	c.next(acp.Response)
	c.next(acp.Response)

	c.play(session, fakecli.AskPermission()) // The new CLI also counts from 0.
	fresh := c.next(acp.Request)
	c.Send(stale.Reply(pick("always")))
	c.Send(fresh.Reply(pick("reject")))
	c.next(acp.Response)
	if got := c.answers(); !slices.Equal(got, []string{"0 " + string(pick("reject"))}) {
		t.Errorf("the new CLI was answered %q", got)
	}
}

func TestACancelAnswersOpenPermissionRequestsOnce(t *testing.T) {
	c := connect(t, fakecli.Config{}, supervisor.Config{})
	session := c.open()
	c.play(session, fakecli.AskPermission())
	ask := c.next(acp.Request)
	c.Send(acp.NewCancel(session))
	c.next(acp.Response)
	c.Send(ask.Reply(pick("once")))
	if got := c.answers(); !slices.Equal(got, []string{`0 {"outcome":{"outcome":"cancelled"}}`}) {
		t.Errorf("the CLI was answered %q", got)
	}
}

func TestAPromptPastV2sLimitIsRefusedAndTheCLILives(t *testing.T) {
	c := connect(t, fakecli.Config{Version: fakecli.V2}, supervisor.Config{})
	session := c.open()
	c.request(acp.MethodPrompt, schema.Prompt{SessionID: session, Blocks: []schema.Block{schema.Text(strings.Repeat("x", 32<<20))}})
	if err := c.next(acp.Response).Err(); err == nil || !strings.Contains(err.Error(), "less than 32 MiB") {
		t.Errorf("the prompt ended with %v", err)
	}
	c.play(session)
	testenv.Check(t, c.next(acp.Response).Err())
	if launches, _ := c.fake.ACPLaunches(); len(launches) != 1 {
		t.Errorf("the CLI was started %d times", len(launches))
	}
}

func TestAModeSetTheOldWaySurvivesACrash(t *testing.T) {
	c := connect(t, fakecli.Config{Faults: []fakecli.Fault{{At: "session/set_mode", Do: []fakecli.Step{fakecli.Answer("{}")}}}}, supervisor.Config{})
	session := c.open()
	c.request("session/set_mode", map[string]string{"sessionId": session, "modeId": "plan"})
	testenv.Check(t, c.next(acp.Response).Err())
	c.play(session, fakecli.Exit(1))
	c.next(acp.Response)
	c.play(session, fakecli.SayOptions())
	if said := c.next(acp.Notification).Text("params", "update", "content", "text"); !strings.HasSuffix(said, " plan") {
		t.Errorf("the options are %q", said)
	}
}

func TestASessionThatOpensTooLateIsExplainedAndRemoved(t *testing.T) {
	slow := fakecli.Config{Version: fakecli.V2, Faults: []fakecli.Fault{{At: acp.MethodSessionNew, Times: 1, Do: []fakecli.Step{fakecli.Gate("installed")}}}}
	c := connect(t, slow, supervisor.Config{Patience: func(m acp.Message) time.Duration {
		if m.Method() == acp.MethodSessionNew {
			return time.Millisecond
		}
		return 0
	}})
	c.answers() // The CLI is up.
	// The first attempts may run out of time before they reach it.
	testenv.Eventually(t, "the error names the stage", func() bool {
		c.request(acp.MethodSessionNew, schema.InDir(c.workspace, ""))
		return strings.Contains(c.next(acp.Response).Err().Error(), "has started, but has not answered session/new")
	})
	testenv.Check(t, c.fake.Release("installed"))
	testenv.Eventually(t, "the session that nobody got is deleted", func() bool {
		launches, _ := c.fake.ACPLaunches()
		return slices.Contains(launches[0].Methods(), acp.MethodSessionDelete) && len(c.fake.Sessions()) == 0
	})
}

func TestALoadIsGivenUpOnlyAfterASilence(t *testing.T) {
	replay := fakecli.Fault{At: acp.MethodSessionLoad, Do: []fakecli.Step{fakecli.Gate("later"), fakecli.Say("history"), fakecli.Hang()}}
	faults := []fakecli.Fault{replay, {At: acp.MethodSessionFork, Do: []fakecli.Step{fakecli.Hang()}}}
	// Each fork runs out of time to mark a moment: one within the load's first 6 s,
	// and one just after them.
	patience := map[string]time.Duration{"ses_load": 6 * time.Second, "ses_early": 2 * time.Second, "ses_late": 7 * time.Second}
	c := connect(t, fakecli.Config{Faults: faults}, supervisor.Config{Patience: func(m acp.Message) time.Duration { return patience[m.Session()] }})
	failed := func(session string) {
		t.Helper()
		if answer := c.next(acp.Response); answer.Err() == nil || answer.Session() != session {
			t.Fatalf("want the failure for %s, got that for %s: %s", session, answer.Session(), answer.Bytes())
		}
	}
	c.answers() // The CLI is up.
	c.request(acp.MethodSessionLoad, schema.InDir(c.workspace, "ses_load"))
	c.request(acp.MethodSessionFork, schema.InDir(c.workspace, "ses_early"))
	c.request(acp.MethodSessionFork, schema.InDir(c.workspace, "ses_late"))
	failed("ses_early")
	testenv.Check(t, c.fake.Release("later"))
	failed("ses_late")
	failed("ses_load")
}

func TestACloseWithoutAnIDIsNotAnswered(t *testing.T) {
	c := connect(t, fakecli.Config{}, supervisor.Config{})
	session := c.open()
	c.play(session, fakecli.Exit(1))
	c.next(acp.Response)
	c.Send(acp.NewNotification(acp.MethodSessionClose, schema.SessionRef{SessionID: session}))
	c.play(session)
	if answer := c.next(acp.Response); answer.Text("result", "stopReason") != "end_turn" {
		t.Errorf("the next answer is %s", answer.Bytes())
	}
}

func TestACLIThatStallsIsReplaced(t *testing.T) {
	const limit = 2 * time.Second
	limits := supervisor.Config{StallLimit: limit, Patience: func(m acp.Message) time.Duration {
		if m.Method() == acp.MethodSessionNew || m.Method() == acp.MethodSessionLoad {
			return limit
		}
		return 0
	}}
	for _, at := range []string{fakecli.AtStart, acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume} {
		t.Run(at, func(t *testing.T) {
			c := connect(t, fakecli.Config{Faults: []fakecli.Fault{{At: at, Do: []fakecli.Step{fakecli.Hang()}}}}, limits)
			session := ""
			open := func() bool { session = c.open(); return session != "" }
			attempt := open
			switch at {
			case acp.MethodSessionLoad:
				testenv.Eventually(t, "a session opens", open)
				attempt = func() bool {
					c.request(at, schema.InDir(c.workspace, session))
					return c.next(acp.Response).Err() == nil
				}
			case acp.MethodSessionResume:
				testenv.Eventually(t, "a session opens", open)
				c.play(session, fakecli.Exit(1))
				c.next(acp.Response)
				attempt = func() bool { c.play(session); return c.next(acp.Response).Err() == nil }
			}
			if attempt() {
				t.Fatal("the CLI did not stall")
			}
			testenv.Check(t, c.fake.Configure(fakecli.Config{})) // Only a new process reads it.
			testenv.Eventually(t, "another process serves", attempt)
		})
	}
}
