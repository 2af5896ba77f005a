package claudecode_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

func TestOpenCodeGoesOnFromATransfer(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		c := newClaude(t, cli.Path)
		transcript := filepath.Join(c.Root, "Zoë's chat.jsonl")
		c.Write(transcript, read(t, "testdata/transcript.jsonl")+"{broken\n"+
			fmt.Sprintf(`{"type":"user","uuid":"a","parentUuid":"?","message":{"content":"Head %s tail"}}`+"\n", strings.Repeat("x", 15<<20))+
			`{"type":"assistant","uuid":"b","parentUuid":"a","message":{"content":[{"type":"text","text":"Last \ud83d word"}]}}`)
		c.hook(c.event("expansion", map[string]any{"command_name": "opencode:transfer", "command_args": "", "transcript_path": transcript}))
		out := c.Run("", "claude-code", "run", "transfer")
		want(t, out, 0, "Nothing is redacted", "Transferred 8 messages", "the middle of 1 message", "1 line that could not be read", "1 tool call", "1 thinking block")
		opening := regexp.MustCompile(`--session (\S+)`).FindStringSubmatch(out.Stdout)
		if opening == nil || len(c.Model.Requests()) > 0 {
			t.Fatalf("after %d requests: %+v", len(c.Model.Requests()), out)
		}
		if left, _ := filepath.Glob(filepath.Join(c.Env.Get("TMPDIR"), "*", "session.json")); len(left) > 0 {
			t.Errorf("copies are left: %q", left)
		}

		launcher := generations.NewLauncher(c.Env, proctree.Local{}, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
		result, err := run.Prompt(testenv.Context(t), launcher, run.Request{Dir: c.Workspace, Continue: true, Prompt: "Next."})
		if err != nil || result.Session != opening[1] || result.Text != "ok" {
			t.Fatalf("going on from %s gave %+v, %v", opening[1], result, err)
		}
		asked := c.Model.Requests()[0]
		var heard []string
		for _, m := range asked.Messages {
			if m.Role != "system" {
				heard = append(heard, m.Role+": "+m.Text)
			}
		}
		order := []string{"^user: .*began in Claude Code.*Hello, café.$", "^assistant: Answer 2.$", "^user: /opencode:rescue --fresh", "^assistant: Running it.",
			"^user: Summary.*And now.$", "^assistant: Answer 5.$", "^user: Head x+.*left out.*x tail$", "^assistant: Last \ufffd word$", "^user: .*Next."}
		if asked.Model != "m1" || !slices.EqualFunc(heard, order, func(text, pattern string) bool { return regexp.MustCompile("(?s)" + pattern).MatchString(text) }) {
			t.Errorf("%s heard %.200q", asked.Model, heard)
		}
	})
}

func TestTransferSaysWhatIsWrong(t *testing.T) {
	c := newClaude(t, testenv.Double(t, testenv.FakeCLI))
	c.Write("empty.jsonl", `{"type":"mode"}`)
	c.Write("notes.txt", "Some\nnotes\n")
	c.Write("good.jsonl", read(t, "testdata/transcript.jsonl"))
	want(t, c.Run("", "transfer"), 1, "no conversation with the id")
	want(t, c.Run("", "transfer", "absent.jsonl"), 1, `no file "absent.jsonl"`)
	want(t, c.Run("", "transfer", "empty.jsonl"), 1, "nothing has been said")
	want(t, c.Run("", "transfer", "notes.txt"), 1, "is no transcript")
	want(t, c.Run("", "transfer", "a", "b"), 2)
	c.Write("Zoë's notes.txt", "Some\nnotes\n")
	for _, typed := range []string{"Zoë's notes.txt", "--json “Zoë's notes.txt”"} {
		want(t, c.slash("transfer", typed), 1, "Zoë's notes.txt is no transcript")
	}
	out := c.Run("", "transfer", "good.jsonl", "--json") // The fake has no import.
	if want(t, out, 1, "did not import the session"); json.Valid([]byte(out.Stdout)) {
		t.Errorf("a failure printed %s", out.Stdout)
	}
}

func TestFindingATranscript(t *testing.T) {
	c := newClaude(t, "")
	env := c.Env.Without(claudecode.SessionVariable)
	age := time.Hour
	add := func(root, name string) string {
		path := filepath.Join(env.Home(), root, "projects", name+".jsonl")
		c.Write(path, "")
		age -= time.Minute
		testenv.Check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
		return path
	}
	older, latest := add(".claude", "-my-caf----/b-1"), add(".claude", "-my-caf----/a-2")
	add(".claude", "-my-caf----/agent-3")
	long := add(".claude", "-"+strings.Repeat("n", 199)+"-hash/c")
	inRoot := add(".claude", regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(c.Workspace, "-")+"/d")
	moved := add("[work]", "-other/e")

	for _, test := range []struct {
		env              environ.Env
		dir, typed, want string
	}{
		{env, "/my café/🙂", "", latest},
		{env, "/" + strings.Repeat("n", 220), "", long},
		{env, filepath.Join(c.Workspace, "src"), "", inRoot},
		{env, "/other", "", ""},
		{env, "/other", " B-1 ", older},
		{env, "/other", "*", ""},
		{env, "/other", "“" + older + "”", older},
		{env.With(claudecode.SessionVariable, "b-1"), "/my café/🙂", "", older},
		{env.With("CLAUDE_CONFIG_DIR", filepath.Join(env.Home(), "[work]")), "/other", "", moved},
	} {
		if got, err := claudecode.FindTranscript(test.env, test.dir, test.typed); got != test.want || (err != nil) != (got == "") {
			t.Errorf("%q in %s: got %q, %v, want %q", test.typed, test.dir, got, err, test.want)
		}
	}
}
