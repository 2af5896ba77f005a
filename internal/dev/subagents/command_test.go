package subagents_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func newFakeRig(t *testing.T, config fakecli.Config) (*testenv.Rig, fakecli.Fake) {
	t.Parallel()
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(config))
	return testenv.NewRig(t, fake.Path), fake
}

// update makes the fake send a session update.
func update(fields string) fakecli.Step {
	return fakecli.Stdout(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + fakecli.SessionID + `","update":{` + fields + "}}}\n")
}

// childUpdate makes the fake V2 report on a subagent.
func childUpdate(fields string) fakecli.Step {
	return fakecli.Stdout(`{"jsonrpc":"2.0","method":"opencode/session/child_update","params":{"rootSessionId":"` + fakecli.SessionID +
		`","parentSessionId":"` + fakecli.SessionID + `","childSessionId":"child",` + fields + "}}\n")
}

var briefSubagent = fakecli.Script(append(fakecli.Subagent(""), fakecli.Say("Done."))...)

func TestTheReportersVariables(t *testing.T) {
	rig, _ := newFakeRig(t, fakecli.Config{})
	const without, marker = "Done.\n", "**** [SUBAGENT FINISHED] ****\n"
	output := func(flags string, variables ...string) string {
		r := newRun(t, rig, append(strings.Fields(flags), briefSubagent)...)
		for _, variable := range variables {
			r.Env = append(r.Env, "SUBAGENT_REPORTER_"+variable)
		}
		return r.wantStatus(0)
	}
	wantLines(t, "stdout", []string{output(""), output("--pipe-subagents", "ENABLED=off"), output("", "ENABLED=True ")},
		without, without, marker+without)

	all := records(t, output("--json", "ENABLED=1", "FORMAT=default"))
	if !slices.ContainsFunc(all, func(r record) bool { return r.Event == "finished" && r.Outcome == "completed" }) {
		t.Errorf("the records are %+v", all)
	}

	file := filepath.Join(rig.Workspace, "sub agents é.log")
	wantLines(t, "stdout", []string{output("--pipe-subagents", "OUT="+file), output("--pipe-subagents", "OUT="+file, "FORMAT=JSON")}, without, without)
	written, err := os.ReadFile(file)
	testenv.Check(t, err)
	if rest, appended := strings.CutPrefix(string(written), marker); !appended || records(t, rest)[0].SessionID != "ses_child" {
		t.Errorf("the file has %q", written)
	}
}

func TestBadInvocationsStartNothing(t *testing.T) {
	rig, fake := newFakeRig(t, fakecli.Config{})
	for _, c := range []struct {
		args            []string
		variable, stdin string
		status          int
		want            string
	}{
		{stdin: " \r\n", status: 2, want: "there is no prompt"},
		{stdin: "caf\xe9", status: 2, want: "not UTF-8"},
		{stdin: strings.Repeat("x", 16<<20+1), status: 2, want: "longer than 16 MiB"},
		{args: []string{"--format", "xml", "hi"}, status: 2, want: "default or json"},
		{args: []string{"--continue", "--session", "a", "hi"}, status: 2, want: "continue"},
		{args: []string{"--session", "", "hi"}, status: 2, want: "--session is empty"},
		{args: []string{"hi"}, variable: "ENABLED=maybe", status: 2, want: "on or off"},
		{args: []string{"--pipe-subagents", "hi"}, variable: "OUT=" + rig.Workspace, status: 1, want: "SUBAGENT_REPORTER_OUT"},
	} {
		r := newRun(t, rig, c.args...)
		if r.Stdin = strings.NewReader(c.stdin); c.variable != "" {
			r.Env = append(r.Env, "SUBAGENT_REPORTER_"+c.variable)
		}
		r.wantStatus(c.status)
		wantText(t, r.stderr.String(), c.want)
	}
	if launches, _ := fake.Launches(); len(launches) > 0 {
		t.Errorf("OpenCode ran %d times", len(launches))
	}
}

func TestAPromptOnStdinAsPeopleSaveIt(t *testing.T) {
	rig, _ := newFakeRig(t, fakecli.Config{})
	for _, saved := range []string{"é\nb", "\ufeffé\r\nb\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00"} {
		r := newRun(t, rig)
		r.Stdin = strings.NewReader(saved)
		wantLines(t, "stdout", []string{r.wantStatus(0)}, "é\nb\n")
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	rig, _ := newFakeRig(t, fakecli.Config{})
	prompt := fakecli.Script(fakecli.Say("a\x1b"), fakecli.Say("[2Jb\u009b\r"), fakecli.Fail(-32603, "bad \x1b]0;title\akey"))
	r := newRun(t, rig, prompt)
	wantLines(t, "the output", []string{r.wantStatus(1), r.stderr.String()}, "ab\n", "ora-opencode: bad key\n")

	output := newRun(t, rig, "--format", "json", prompt).wantStatus(1)
	all := records(t, output)
	if end := all[len(all)-1]; strings.ContainsAny(output, "\x1b\u009b\r\a") || end.Outcome != "failed" || end.Text != "a\x1b[2Jb\u009b\r" {
		t.Errorf("the output is %q", output)
	}
}

func TestWithoutATerminalAPermissionIsRefused(t *testing.T) {
	rig, _ := newFakeRig(t, fakecli.Config{})
	r := newRun(t, rig, fakecli.Script(fakecli.AskPermission()))
	wantText(t, r.wantStatus(0), "permission: reject")
	wantText(t, r.stderr.String(), "Refused a permission")
	wantText(t, newRun(t, rig, "--allow-all", fakecli.Script(fakecli.AskPermission())).wantStatus(0), "permission: once")
}

func TestPipedInputIsNotDroppedInSilence(t *testing.T) {
	rig, _ := newFakeRig(t, fakecli.Config{})
	r := newRun(t, rig, "Review this")
	r.Stdin = strings.NewReader("a diff")
	wantLines(t, "stdout", []string{r.wantStatus(0)}, "Review this\n")
	wantText(t, r.stderr.String(), "stdin is not read")
}

func TestRetriesAndWarningsAreNoPartOfTheAnswer(t *testing.T) {
	rig, _ := newFakeRig(t, fakecli.Config{Version: fakecli.V2})
	r := newRun(t, rig, "--json", fakecli.Script(
		update(`"sessionUpdate":"session_info_update","_meta":{"opencode/retry":`+
			`{"attempt":2,"nextRetryAt":"2100-01-01T00:00:00Z","error":{"message":"slow down, Bearer abc"}}}`),
		fakecli.Gate("never")))
	var seen []string
	for _, r := range records(t, r.wantStatus(1)) {
		line, _, _ := strings.Cut(r.Type+" "+r.Message+r.Text, ":")
		seen = append(seen, strings.TrimSpace(line))
	}
	// The fake loads no plugin.
	wantLines(t, "the output", seen, "session", "warning Some of OpenCode's work is out of sight", "retry slow down, Bearer [hidden]", "result")
	wantText(t, r.stderr.String(), "the provider cannot be tried again for ")
}

func TestAnEmptyAnswerIsAFailure(t *testing.T) {
	rig, _ := newFakeRig(t, fakecli.Config{})
	r := newRun(t, rig, fakecli.Script(fakecli.End("end_turn")))
	r.wantStatus(1)
	wantText(t, r.stderr.String(), "gave no answer")
}

func TestCtrlCCancelsTheTurn(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot be sent a Ctrl-C")
	}
	rig, fake := newFakeRig(t, fakecli.Config{})
	r := newRun(t, rig, "--json", fakecli.Script(fakecli.Say("So far"), fakecli.Gate("never")))
	testenv.Check(t, r.Start())
	launch := func() fakecli.Launch {
		launches, _ := fake.ACPLaunches()
		return append(launches, fakecli.Launch{})[0]
	}
	testenv.Eventually(t, "the turn", func() bool { return len(launch().Gates) > 0 })
	testenv.Check(t, r.Process.Signal(os.Interrupt))
	all := records(t, r.wantStatus(1))
	if end := all[len(all)-1]; end.Outcome != "cancelled" || end.Text != "So far" || end.SessionID == "" {
		t.Errorf("the end is %+v", end)
	}
	if !slices.Contains(launch().Methods(), "session/cancel") || len(launch().Stops) == 0 {
		t.Errorf("OpenCode got %q and %q", launch().Methods(), launch().Stops)
	}
}

func TestOnlyAClientThatAskedGetsChildUpdates(t *testing.T) {
	rig, fake := newFakeRig(t, fakecli.Config{Version: fakecli.V2})
	const (
		flag     = `"_meta":{"opencode/child-session-updates":true}`
		greeting = `{"protocolVersion":1.0, "clientCapabilities":{"z":"\u00e9","elicitation":{"form":{}}%s},"a":[ ]}`
	)
	for i, asked := range []bool{false, true} {
		ora := rig.Launch()
		testenv.Check(t, ora.StartAgent(testenv.Context(t)))
		params := strings.Replace(greeting, "%s", map[bool]string{true: "," + flag}[asked], 1)
		ora.SendACP(`{"jsonrpc":"2.0","id":"hello","method":"initialize","params":` + params + `}`)
		ora.Chat().Say(fakecli.Script(childUpdate(`"status":"running"`), fakecli.Say("Done.")))

		launches, err := fake.ACPLaunches()
		testenv.Check(t, err)
		if got, want := launches[i].Received[0].Params, json.RawMessage(strings.Replace(greeting, "%s", ","+flag, 1)); string(got) != string(want) {
			t.Errorf("OpenCode was greeted with %s, want %s", got, want)
		}
		if got := slices.ContainsFunc(ora.Received(), func(m []byte) bool { return strings.Contains(string(m), "child_update") }); got != asked {
			t.Errorf("the client asked: %t, and got child updates: %t", asked, got)
		}
	}
}
