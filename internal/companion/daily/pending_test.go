package daily_test

import (
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main}) }

func TestUndoKeepsTheOutputThatItsPromptCarried(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		chat := rig.Start().Chat()
		wantSeen := func(want string) {
			t.Helper()
			requests := rig.Model.Requests()
			var seen []string
			for _, m := range requests[len(requests)-1].Messages {
				for line := range strings.Lines(m.Text) {
					if animal, ok := strings.CutPrefix(line, "$ echo "); ok {
						seen = append(seen, strings.TrimSpace(animal))
					}
				}
			}
			if got := strings.Join(seen, " "); got != want {
				t.Errorf("the model sees the output of %q, want %q", got, want)
			}
		}

		chat.Say("!echo walrus")
		chat.Say("!echo heron")
		chat.Say("<ora_session_handoff>The story so far</ora_session_handoff>", "one")
		chat.Say("!echo zebra")
		if text := chat.Say("/undo").Text; !strings.Contains(text, "> one") || !strings.Contains(text, "next message again") {
			t.Errorf("/undo said %q", text)
		}
		chat.Say("two")
		wantSeen("walrus heron zebra")

		chat.Say("/undo")
		if text := chat.Say("/redo").Text; strings.Contains(text, "next message again") {
			t.Errorf("/redo said %q", text)
		}
		chat.Say("three")
		wantSeen("walrus heron zebra")

		chat.Say("!echo secret")
		chat.Say("four")
		chat.Say("/undo")
		chat.Say(" ! ")
		chat.Say("five")
		wantSeen("walrus heron zebra")
	})
}
