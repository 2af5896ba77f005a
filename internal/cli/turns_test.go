//go:build unix

package cli

import (
	"strings"
	"time"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
)

// A kindOfTurn is recorded on each generation of OpenCode, and replayed for each kind of client.
type kindOfTurn struct {
	name    string
	prompts []string
	config  string // the workspace's
	// before has the workspace's files, and after those that the turn leaves differently.
	before, after map[string]string
	// refuses is the client's answer to a permission request, and stops has it press Stop at the gate "stop".
	refuses, stops bool
	noStream       bool
	only           int // the one generation that has it, if not both
}

func play(steps ...mock.Step) []string { return []string{mock.Script(steps...)} }

// reportWords make the mock model conclude, once a subagent's report or a command's output has them.
const reportWords = "the background's result"

func kindsOfTurn() []kindOfTurn {
	const asks = `{"permission":{"bash":"ask"}}`
	notes := map[string]string{"notes.txt": "one\ntwo\n"}
	edited := map[string]string{"notes.txt": "one\n2\n"}
	edit, done := mock.Edit("notes.txt", "two", "2"), mock.Text("All done.")
	later := []mock.Step{mock.Pause(2 * time.Second), mock.Shell("echo later"), mock.Text(reportWords)}
	return []kindOfTurn{
		{name: "text", prompts: play(mock.Reasoning("Let me see."), mock.Text("Hello there."))},
		{name: "read", prompts: play(mock.Read("notes.txt"), mock.Read("missing.txt"), done), before: notes},
		{name: "shell", prompts: play(mock.Shell("seq 20"), mock.Shell("echo no; exit 3"), done)},
		{name: "edit", prompts: play(edit, done), before: notes, after: edited},
		{name: "todos", prompts: play(mock.Todos("Look", "in_progress", "Mend", "pending"), done), config: `{"experimental":{"todo":true}}`},
		{name: "same-call-id", before: notes, after: edited, prompts: play(
			mock.Shell("echo a").WithID("call_0"), edit.WithID("call_0"), mock.Shell("exit 1").WithID("call_0"), done)},
		{name: "permission", prompts: play(mock.Shell("echo yes"), done), config: asks},
		{name: "permission-refused", prompts: play(mock.Shell("echo no"), done), config: asks, refuses: true},
		{name: "subagent", before: notes, after: edited, prompts: play(
			mock.Subagent("general", "Mend", mock.Reasoning("Easy."), mock.Read("notes.txt"), edit, mock.Text("Mended it.")), done)},
		{name: "subagent-permission", config: asks, prompts: play(
			mock.Subagent("general", "Ask", mock.Shell("echo asked"), mock.Text("Ran it.")), done)},
		{name: "subagent-fails", prompts: play(mock.Subagent("general", "Doomed", mock.Fail(400).Saying("No good")), done)},
		{name: "background", config: asks, before: notes, after: edited, prompts: append(play(
			mock.BackgroundSubagent("general", "Later", later...), mock.Text("Launched.")), "And now?")},
		{name: "background-shell", only: 2, config: asks, before: notes, after: edited, prompts: append(play(
			mock.Tool("shell", mock.Args{"command": `sleep 2; echo "` + reportWords + `"`, "background": true}), mock.Text("Launched.")), "And now?")},
		{name: "retry", prompts: play(mock.Fail(503).Times(1).RetryAfter(time.Second), done)},
		{name: "bad-key", prompts: play(mock.Fail(401).Saying("Invalid API key"))},
		{name: "refusal", prompts: play(mock.Fail(400).Saying("The content is not allowed"))},
		{name: "cut-off", prompts: play(mock.Text("It began"), mock.Finish("length"))},
		{name: "empty", prompts: play(mock.Empty())},
		{name: "compaction", prompts: []string{"Hello", "/compact"}},
		{name: "overflow", prompts: play(mock.Shell("echo a"), mock.Fail(400).Saying("This model's maximum context length is 10 tokens").Times(1), done)},
		{name: "command", prompts: []string{"/explain one\n  two"}, config: `{"command":{"explain":{"template":"Explain: $ARGUMENTS"}}}`},
		{name: "subtask", prompts: []string{"/errand " + mock.Script(mock.Shell("echo sub"), mock.Text("Errand run."))},
			config: `{"command":{"errand":{"template":"$ARGUMENTS","agent":"general","subtask":true}}}`},
		{name: "cancel", stops: true, prompts: play(mock.Subagent("general", "Slow", mock.Text("Thinking on"), mock.Hold("stop")))},
		{name: "lost-stream", noStream: true, prompts: play(
			mock.Shell("echo a"), mock.Subagent("general", "Unseen", mock.Shell("echo b"), mock.Text("Found it.")), done)},
	}
}

// conclude is the mock model's reply to the news of background work.
func conclude(r mock.Request) []mock.Step {
	switch {
	case r.Scripted() || !strings.Contains(r.Prompt(), reportWords):
		return nil
	case r.Replies() == 0:
		return []mock.Step{mock.Edit("notes.txt", "two", "2")}
	case r.Replies() == 1:
		return []mock.Step{mock.Shell("echo concluding")}
	}
	return []mock.Step{mock.Text("So I conclude.")}
}
