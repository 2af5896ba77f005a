package contract_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// The keys of status, result and delegations are held, with their values, by the
// tests of stored files.

func TestJSONAboutTheSetUp(t *testing.T) {
	u := newUser(t)
	// The fake does not read its config, so it is told what setup will write there.
	u.configure(fakecli.Config{CurrentModel: "mock/m2"})
	doctor := u.run(0, "doctor", "--json")
	offered := slices.Concat(
		shape(t, "version", u.run(0, "version", "--json")),
		shape(t, "models", u.run(0, "models", "--json")),
		shape(t, "doctor", doctor),
		shape(t, "setup", u.run(0, "setup", "--model", "mock/m2", "--json")),
	)
	for _, check := range decode[struct{ Checks []struct{ Name string } }](t, doctor).Checks {
		offered = append(offered, "doctor checks "+check.Name)
	}

	// Only a check that fails says how to mend it.
	u.Setenv("ORA_OPENCODE_BIN", filepath.Join(u.Root, "absent"))
	wantPromised(t, "json-setup", slices.Concat(offered,
		shape(t, "doctor", u.run(1, "doctor", "--json")),
		shape(t, "setup", u.run(1, "setup", "--json")),
	))
}

func TestJSONOfReviewsAndRescues(t *testing.T) {
	u := newUser(t)
	u.configure(answering(fakecli.Gate("go"), fakecli.Say("Done.")))
	offered := slices.Concat(
		shape(t, "rescue --background", u.run(0, "rescue", "--background", "--model", "mock/m2", "--json", "mend it")),
		shape(t, "cancel", u.run(0, "cancel", "--all", "--json")),
	)
	testenv.Check(t, u.fake.Release("go"))
	offered = append(offered, shape(t, "rescue", u.run(0, "rescue", "--fresh", "--json", "mend it"))...)

	u.Commit()
	offered = append(offered, shape(t, "review of nothing", u.run(0, "review", "--json"))...)
	u.Write("a.txt", "new\n")
	u.Write("logo.png", "\x00")
	offered = slices.Concat(offered,
		shape(t, "review", u.run(0, "review", "--base", "main", "--json")),
		shape(t, "adversarial-review", u.run(0, "adversarial-review", "--json", "the cache")),
	)
	u.awaitWorkers()
	// A job has started only if its worker was quicker than the cancel.
	wantPromised(t, "json-jobs", slices.DeleteFunc(offered, func(line string) bool {
		return slices.Contains([]string{"cancel .jobs[].started string", "cancel .jobs[].sessionId string"}, line)
	}))
}

func TestJSONForClaudeCode(t *testing.T) {
	u := newUser(t)
	u.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(u.Root, "claude"))
	u.Setenv("CLAUDE_CODE_SESSION_ID", "talk")
	u.Write(filepath.Join(u.Root, "claude", "projects", "app", "talk.jsonl"), `{"type":"user","uuid":"a","message":{"content":"Hello."}}`+"\n")
	offered := shape(t, "transfer", u.run(0, "transfer", "--json"))

	u.run(0, "setup", "--gate", "on")
	u.Commit()
	u.Write("a.txt", "new\n")
	objection := u.hook(hookEvent{Name: "Stop", Session: "talk", Dir: u.Workspace})
	wantPromised(t, "json-claude-code", append(offered, shape(t, "hook", objection)...))
}

// hookEvent is what Claude Code gives a hook.
type hookEvent struct {
	Name       string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Prompt     string `json:"prompt_id"`
	Transcript string `json:"transcript_path"`
	Dir        string `json:"cwd"`
	Command    string `json:"command_name"`
	Arguments  string `json:"command_args"`
}

// hook returns the adapter's answer to an event.
func (u *user) hook(event hookEvent) string {
	u.t.Helper()
	input, err := json.Marshal(event)
	testenv.Check(u.t, err)
	return u.Run(string(input), "claude-code", "hook").Stdout
}

func TestJSONEventsOfARun(t *testing.T) {
	u := newUser(t)
	u.configure(eventfulTurn())
	events := u.run(0, "run", "--json", "--pipe-subagents", "--allow-all", "go")
	u.configure(fakecli.Config{Version: fakecli.V2}) // It loads no plugin, which brings a warning.
	events += u.run(1, "run", "--format", "json", fakecli.Script(
		update(`"sessionUpdate":"session_info_update","_meta":{"opencode/retry":{"attempt":2,"error":{"message":"busy"}}}`),
		fakecli.Fail(-32603, "no credit")))

	var offered []string
	for line := range strings.Lines(events) {
		kind := decode[struct{ Type, Event string }](t, line)
		offered = append(offered, shape(t, strings.TrimSpace(kind.Type+" "+kind.Event), line)...)
	}
	wantPromised(t, "json-run", offered)
}

func update(members string) fakecli.Step {
	const format = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":{%s}}}`
	return fakecli.Stdout(fmt.Sprintf(format+"\n", fakecli.SessionID, members))
}

// eventfulTurn has a thought, a permission request, and a subagent that does all that one can.
func eventfulTurn() fakecli.Config {
	part := func(members string) fakecli.Step {
		return fakecli.Event("message.part.updated", `{"part":{"sessionID":"ses_child","time":{"start":1,"end":2},`+members+`}}`)
	}
	return answering(slices.Concat(
		[]fakecli.Step{
			update(`"sessionUpdate":"agent_thought_chunk","messageId":"m1","content":{"type":"text","text":"Hm."}`),
			fakecli.AskPermission(),
		},
		fakecli.Subagent("explore",
			part(`"id":"1","type":"reasoning","text":"Hm."`),
			part(`"id":"2","type":"text","text":"Found."`),
			part(`"id":"3","type":"tool","tool":"read","callID":"read","state":{"status":"running","input":{"path":"a.txt"}}`),
			fakecli.Event("session.error", `{"sessionID":"ses_child","error":{"name":"APIError","data":{"message":"no credit"}}}`),
			fakecli.Event("session.status", `{"sessionID":"ses_child","status":{"type":"idle"}}`),
		),
		[]fakecli.Step{fakecli.Say("Done.")},
	)...)
}
