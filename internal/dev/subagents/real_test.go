package subagents_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/sim/view"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const askForShell = `{"permission":{"bash":"ask"}}`

var (
	exploreLines = []string{
		"Explore 1: Thinking: Where is it?",
		"Explore 1: -> read notes.txt",
		"Explore 1: Found the handler",
		"**** [EXPLORE FINISHED] ****",
	}
	generalLines = []string{
		"General 1: Testing now.",
		"General 1: -> bash echo tested",
		"General 1: All green",
		"**** [GENERAL FINISHED] ****",
	}
)

// fanOut has two subagents of the same title at once, one of which asks.
func fanOut(rig *testenv.Rig) []mock.Step {
	rig.Write("notes.txt", "the handler")
	read := mock.Read(filepath.Join(rig.Workspace, "notes.txt"))
	return []mock.Step{
		mock.Parallel(
			mock.Subagent("explore", "Look", mock.Reasoning("Where is it?"), read, read, mock.Text("Found the handler")),
			mock.Subagent("general", "Look", mock.Text("Testing now."), mock.Shell("echo tested"), mock.Text("All \x1b[32mgreen"))),
		mock.Text("Both are done."),
	}
}

// wantFanOut takes the lines of both subagents, however they are interleaved.
func wantFanOut(t *testing.T, where string, lines []string) {
	t.Helper()
	lines = strings.Split(asOnV1(strings.Join(lines, "\n")), "\n")
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(strings.Trim(a, "* [")[:1], strings.Trim(b, "* [")[:1]) })
	wantLines(t, where, lines, slices.Concat(exploreLines, generalLines)...)
}

func TestFanOutInATerminal(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.LeavePermissionsToOra()
		rig.Configure(askForShell)
		prompt := mock.Script(fanOut(rig)...)

		lines, answered := strings.CutSuffix(newRun(t, rig, "--pipe-subagents", "--allow-all", prompt).wantStatus(0), "\nBoth are done.\n")
		if wantFanOut(t, "stdout", strings.Split(lines, "\n")); !answered {
			t.Error("the answer is not the last line")
		}

		all := records(t, newRun(t, rig, "--pipe-subagents", "--allow-all", "--format", "json", prompt).wantStatus(0))
		var fromJSON []string
		for _, r := range all {
			if r.Type != "subagent" {
				continue
			}
			label := fmt.Sprint(r.Agent, " ", r.N, ": ")
			fromJSON = append(fromJSON, map[string]string{
				"tool":      label + "-> " + r.Tool + " " + r.Detail,
				"reasoning": label + "Thinking: " + r.Text,
				"text":      label + r.Text,
				"finished":  "**** [" + strings.ToUpper(r.Agent+" "+strings.Replace(r.Outcome, "completed", "finished", 1)) + "] ****",
			}[r.Event])
			if r.ParentID != all[0].SessionID || r.SessionID == "" || r.SessionID == r.ParentID || (r.Event == "tool") != (r.Status == "running") {
				t.Errorf("%+v is below %s", r, all[0].SessionID)
			}
		}
		wantFanOut(t, "the JSON", fromJSON)
		if end := all[len(all)-1]; end.Type != "result" || end.Outcome != "completed" || end.Text != "Both are done." {
			t.Errorf("the end is %+v", end)
		}
	})
}

func TestInOra(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.LeavePermissionsToOra()
		rig.Configure(askForShell)
		rig.Configure(`{"agent":{"team-lead":{"mode":"subagent","description":"Leads","permission":{"task":"allow"}}}}`)
		rig.Configure(map[int]string{1: `{"subagent_depth":2}`, 2: `{"experimental":{"subagent_depth":2}}`}[cli.Major])
		var asked atomic.Int32
		rig.Host.Permit = func(ctx context.Context, p sim.Permission) string {
			switch asked.Add(1); {
			case strings.Contains(p.Tool.Title, "undecided"):
				<-ctx.Done()
				return ""
			case strings.Contains(p.Tool.Title, "refused"):
				return "reject_once"
			}
			return "allow_once"
		}
		ora := rig.Start()
		chat := ora.Chat()

		t.Run("each card has its own subagent's lines", func(t *testing.T) {
			turn := chat.Play(fanOut(rig)...)
			if turn.Text != "Both are done." || turn.Thoughts != "" || len(turn.Cards) != 2 || asked.Load() != 1 {
				t.Fatalf("after %d permission requests, the turn has %q, %q and %+v", asked.Load(), turn.Text, turn.Thoughts, turn.Cards)
			}
			for i, want := range [][]string{exploreLines, generalLines} {
				lines, result := linesOn(turn.Cards[i])
				wantText(t, turn.Cards[i].Title, "Look")
				wantLines(t, "the card", lines, want[:2]...) // The answer stands for the rest.
				wantText(t, result, []string{"Found the handler", "green"}[i])
			}

			// Given more work in a later turn, it finishes again.
			session := regexp.MustCompile(`ses_\w+`).FindString(regexp.MustCompile(`"session(Id|ID)":"\w+`).FindString(string(turn.Cards[1].Output)))
			more := mock.Tool("task", mock.Args{"subagent_type": "general", "description": "More", "prompt": mock.Script(mock.Text("Once more")), "task_id": session})
			if cli.Major == 2 {
				more = mock.Tool("subagent", mock.Args{"agent": "general", "description": "More", "prompt": mock.Script(mock.Text("Once more")), "sessionID": session})
			}
			wantText(t, chat.Play(more).View().Text(view.Style{Opened: true}), "Subagent: General 1 (returned)\n    Once more\n")
		})

		t.Run("a cancel clears a request", func(t *testing.T) {
			// On 1.x the refusal may overtake the Stop, which then finds the subagent waiting for its model.
			running := chat.Begin(mock.Script(mock.Subagent("general", "Wait", mock.Shell("echo undecided"), mock.Hold("never"))))
			testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool {
				return len(turn.Permissions) == 1 && cardWith(turn, "echo undecided").Status == "in_progress"
			}))
			turn, err := running.Cancel(testenv.Context(t))
			if err != nil || turn.StopReason != "cancelled" {
				t.Fatalf("the turn ended with %q, %v", turn.StopReason, err)
			}
			lines, _ := linesOn(turn.Cards[0])
			wantLines(t, "the card", lines, "General 2: -> bash echo undecided", "**** [GENERAL INTERRUPTED] ****")
		})

		t.Run("at depth, refused and failed", func(t *testing.T) {
			turn := chat.Play(
				mock.Subagent("team-lead", "Lead", mock.Subagent("general", "Deep", mock.Shell("echo deep"), mock.Text("Deep down")), mock.Text("Led")),
				mock.Subagent("general", "Refused", mock.Shell("echo refused > refused.txt")),
				mock.Subagent("general", "Fail", mock.Fail(400)))
			if len(turn.Cards) != 3 || len(turn.Permissions) != 2 {
				t.Fatalf("the turn has %+v and %+v", turn.Cards, turn.Permissions)
			}
			lines, _ := linesOn(turn.Cards[0])
			wantLines(t, "the first card", lines, "Team Lead 1: -> task Deep", "General 1: -> bash echo deep", "General 1: Deep down")
			lines, _ = linesOn(turn.Cards[1])
			refused := []string{"General 3: -> bash echo refused > refused.txt"}
			if cli.Major == 2 { // On 1.x a subagent goes on after a refusal.
				refused = append(refused, "**** [GENERAL INTERRUPTED] ****")
			}
			wantLines(t, "the second card", lines, refused...)
			if _, err := os.Stat(filepath.Join(rig.Workspace, "refused.txt")); err == nil {
				t.Error("the refused command ran")
			}
			wantText(t, turn.Cards[2].Text, "**** [GENERAL FAILED] **** mock")
		})

		t.Run("a retry shows while it waits", func(t *testing.T) {
			running := chat.Begin(mock.Script(mock.Fail(429).RetryAfter(150 * time.Second)))
			testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return cardWith(turn, "429").Status == "in_progress" }))
			wantText(t, running.Turn().Cards[0].Title, "attempt 2 in 2m")
			if turn, err := running.Cancel(testenv.Context(t)); err != nil || turn.StopReason != "cancelled" {
				t.Errorf("the turn ended with %q, %v", turn.StopReason, err)
			}
			once := mock.Fail(429).RetryAfter(time.Second).Times(1)
			turn := chat.Play(once, mock.Subagent("general", "Wait", once, mock.Text("Through")), mock.Text("At last."))
			if turn.Text != "At last." || turn.Cards[0].Status != "completed" || cardWith(turn, "General 5: The provider failed: ").ID == "" {
				t.Errorf("the turn has %q and %+v", turn.Text, turn.Cards)
			}
		})

		t.Run("a long wait ends the turn", func(t *testing.T) {
			forHours := mock.Fail(429).RetryAfter(15000 * time.Second)
			for _, step := range []mock.Step{forHours, mock.Subagent("general", "Wait", forHours)} {
				_, err := chat.Prompt(testenv.Context(t), mock.Script(step))
				wantText(t, fmt.Sprint(err), "the provider cannot be tried again for ")
				wantText(t, fmt.Sprint(err), "429")
			}
			if turn := chat.Say("hello"); turn.Text != "ok" {
				t.Errorf("afterwards the answer is %q", turn.Text)
			}
		})

		for _, message := range ora.Received() {
			if text := string(message); strings.Contains(text, "/activity") || strings.Contains(text, "child_update") {
				t.Errorf("Ora got %s", text)
			}
		}
	})
}
