//go:build unix

package annotate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// drag selects from the start of one text on the screen to that of another.
func drag(term *testenv.Terminal, from, to string) {
	at := func(text string) string { // As a mouse reports it.
		before := term.Await(text)
		return fmt.Sprintf("%d;%d", ansi.StringWidth(before[strings.LastIndex(before, "\n")+1:])+1, strings.Count(before, "\n")+1)
	}
	term.Keys("-l", fmt.Sprintf("\x1b[<0;%sM\x1b[<32;%sM\x1b[<0;%[2]sm", at(from), at(to)))
}

func TestWhatThePanelStagesReachesTheModel(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		chat, adapter := rig.Start().Chat(), testenv.Double(t, testenv.Adapter)
		first := messageOf(t, chat.Play(mockmodel.Text("Use a plain map.")))
		second := messageOf(t, chat.Play(mockmodel.Text("- 重试 three **times**\n- then give up")))

		term := testenv.NewTerminal(t, rig, adapter, "annotate")
		drag(term, "hree", "ive")
		term.Keys("a", "Too many", "Enter", "Up", "Right", "Right", "S-Right", "a", "Not safe", "Enter")
		term.Await("Staged: 2")
		term.Keys("Enter")
		term.Await("2 annotations will go with your next message in " + chat.ID + ".\nexit 0")

		chat.Say("Revise.")
		want(t, "the prompt", lastRequest(rig).Prompt(),
			"[1] \"three times • then give\"\n    Source: assistant response 2 (message "+second+")\n    → Too many\n",
			"[2] \"plain map.\"\n    Source: assistant response 1 (message "+first+")\n    → Not safe\n")

		term = testenv.NewTerminal(t, rig, adapter, "annotate", "--session", "ses_unknown")
		term.Await("could not read the history of ses_unknown")
		term.Await("exit 1")
	})
}
