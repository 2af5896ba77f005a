package fakecli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s\nlacks %s", text, want)
	}
}

func TestRestartKeepsHistoryAndLosesOptions(t *testing.T) {
	fake := install(t, fakecli.Config{})
	p := launch(t, fake)
	session := p.newSession()
	for id, value := range map[string]string{"model": "mock/m2", "effort": "high", "mode": "plan"} {
		contains(t, string(p.call("session/set_config_option", object{"sessionId": session, "configId": id, "value": value}).Result), `"currentValue":"`+value)
	}
	script := fakecli.Script(fakecli.SayOptions(), fakecli.Chunks(2, 1))
	p.request("session/prompt", prompting(session, script))
	p.wantTurn("mock/m2 high plan|0|1", "end_turn")
	p.Stop(0)

	for method, want := range map[string]string{"session/load": script + "|mock/m2 high plan|0|1", "session/resume": ""} {
		p = launch(t, fake)
		p.request(method, opening(session, "/work"))
		_, replayed := p.answer()
		equal(t, replayed, want)
		equal(t, p.next().Params.Update.SessionUpdate, "available_commands_update")
	}
	p.play(session, fakecli.SayOptions())
	p.wantTurn("mock/m1 low build", "end_turn")
	contains(t, string(p.call("session/list", object{"cwd": "/work"}).Result), session)
	equal(t, string(p.call("session/list", object{"cwd": "/other"}).Result), `{"sessions":[]}`)
}

func TestDeletedAndInMemorySessionsAreNotStored(t *testing.T) {
	fake := install(t, fakecli.Config{Version: fakecli.V2})
	p := launch(t, fake)
	kept := p.newSession()
	p.call("session/close", object{"sessionId": kept})
	p.call("session/delete", object{"sessionId": p.newSession()})
	launch(t, fake, "OPENCODE_DB=:memory:").newSession()
	equal(t, strings.Join(fake.Sessions(), " "), kept)
}

func TestModelShapes(t *testing.T) {
	for shape, want := range map[fakecli.Shape]string{
		"":               `"currentValue":"b/y","id":"model","name":"Model","options":[{"name":"A/X","value":"a/x"},{"name":"B/Y","value":"b/y"}]`,
		fakecli.NoModels: `"currentValue":"unknown/unknown","id":"model","name":"Model","options":[]`,
	} {
		p := launch(t, install(t, fakecli.Config{Shape: shape, Models: []string{"a/x", "b/y"}, CurrentModel: "b/y"}))
		contains(t, string(p.call("session/new", opening("", "/work")).Result), want)
	}
}

// The fake is worth something only while it answers as the real CLI does.
func TestFakeAnswersLikeTheRealCLI(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		elsewhere, err := rig.NewWorkspace("elsewhere")
		testenv.Check(t, err)
		interview := func(path string) (answers []string) {
			c := proctree.Command{Path: path, Args: []string{"--version"}, Dir: rig.Workspace, Env: rig.Env}
			version, _, _, err := proctree.Output(testenv.Context(t), proctree.Local{}, c)
			testenv.Check(t, err)
			c.Args = []string{"acp"}
			p := connect(t, c)
			defer p.Stop(0)
			var capabilities any
			testenv.Check(t, json.Unmarshal(p.call("initialize", object{"protocolVersion": 1}).Result, &capabilities))
			answers = append(answers, string(version), fmt.Sprint(capabilities))

			id := sessionOf(t, p.call("session/new", opening("", rig.Workspace)))
			ask := func(what, method string, params object) {
				answers = append(answers, fmt.Sprint(what, ": ", p.call(method, params).Error.Code))
			}
			ask("no mcpServers", "session/new", object{"cwd": rig.Workspace})
			ask("unknown method", "session/nonsense", object{})
			ask("unknown session", "session/prompt", prompting("ses_unknown", "hi"))
			ask("resume of none", "session/resume", opening("ses_unknown", rig.Workspace))
			ask("unknown model", "session/set_config_option", object{"sessionId": id, "configId": "model", "value": "no/such"})
			ask("close", "session/close", object{"sessionId": id})
			ask("closed session", "session/prompt", prompting(id, "hi"))
			ask("resume elsewhere", "session/resume", opening(id, elsewhere))
			ask("resume", "session/resume", opening(id, rig.Workspace))
			ask("delete", "session/delete", object{"sessionId": id})
			ask("delete of none", "session/delete", object{"sessionId": "ses_unknown"})
			return answers
		}
		want := interview(cli.Path)
		fake := install(t, fakecli.Config{Version: map[int]string{1: fakecli.V1, 2: fakecli.V2}[cli.Major]})
		for i, got := range interview(fake.Path) {
			equal(t, got, want[i])
		}
	})
}
