//go:build unix

package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

const nothingChanged = "Nothing was changed"

func content(rig *testenv.Rig, name string) string {
	text, _ := os.ReadFile(filepath.Join(rig.Workspace, name))
	return string(text)
}

func testUndoInDoubt(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("mine", "old")
	rig.Commit()
	chat := ora.Chat()
	tests := chat.Begin(mock.Script(mock.Shell("touch started; until [ -e .git/done ]; do sleep 0.1; done; sleep 2")))
	testenv.Eventually(t, "the command runs", func() bool { return exists(rig.Workspace, "started") })
	ora.Chat().Play(mock.Write("theirs", "of another chat"))
	rig.Write("mine", "by hand")
	rig.Write(".git/done", "")
	turn, err := tests.Wait(testenv.Context(t))
	testenv.Check(t, err)
	wantNone(t, "the cards", inSight(rig, turn), "theirs")
	wantAll(t, "the view", chat.Say("/undo").Text, nothingChanged, "[mine](./mine)", "`/undo anyway`")
	wantFiles(t, rig, "mine=by hand started= theirs=of another chat")

	report := chat.Say("/undo anyway").Text
	wantAll(t, "the view", report, "Took back part", "another chat or job may have changed them:\n\n- [theirs](./theirs)")
	wantFiles(t, rig, "mine=old theirs=of another chat")
	kept, _ := os.ReadFile(filepath.Join(regexp.MustCompile("`(/.*undone.*)`").FindStringSubmatch(report)[1], "mine"))
	wantAll(t, "the copy", string(kept), "by hand")

	chat.Play(mock.Shell("git checkout -qb other"))
	wantAll(t, "the view", chat.Say("/undo").Text, nothingChanged, "from `main ", "to `other ")
}

func testUndoARescue(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	chat := ora.Chat()
	chat.Say("one " + mock.Script(mock.Write("a", "1")))
	chat.Say("/opencode:rescue mend " + mock.Script(mock.Write("b", "2"), mock.Shell("printf 3 > c"), mock.Text("Mended.")))
	wantAll(t, "the view", chat.Say("/undo").Text, "Took back this turn", "> mend")
	wantFiles(t, rig, "a=1")
	chat.Say("/redo")
	wantFiles(t, rig, "a=1 b=2 c=3")
	chat.Say("/undo")
	wantHistory(t, rig, chat, "one next")
	wantNone(t, "the request", string(lastRequest(t, rig).Body), "Mended.")
}

func testUndoThroughALink(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("sub/a", "old\n")
	link := rig.Workspace + " link"
	testenv.Check(t, os.Symlink(rig.Workspace, link))
	chat := ora.ChatIn(filepath.Join(link, "sub"))
	turn := chat.Play(mock.Edit("a", "old", "new"), mock.Shell("echo 1 > ../above"))
	wantAll(t, "the view", inSight(rig, turn), "a +1 -1", "above +1 -0")
	chat.Say("/undo anyway")
	if content(rig, "sub/a") != "old\n" || exists(rig.Workspace, "above") {
		t.Error("the turn was not undone")
	}
}

func testUndoIsFinished(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const files = 600
	for i := range files {
		rig.Write(fmt.Sprintf("f%03d", i), "old\n")
	}
	chat := ora.Chat()
	turn := chat.Say("one " + mock.Script(mock.Shell(`for f in f*; do echo new >| "$f"; done`)))
	wantAll(t, "the view", opened(rig, turn.View()), "600 files changed")

	// A folder in the place of its draft keeps a file from being written, as a full disk would.
	obstacle := checkpoint.DraftOf(filepath.Join(rig.Workspace, "f300"))
	rig.Write(filepath.Join(obstacle, "x"), "")
	undoing := chat.Begin("/undo anyway")
	testenv.Eventually(t, "a file is restored", func() bool { return content(rig, "f000") == "old\n" })
	stopped, err := undoing.Cancel(testenv.Context(t))
	testenv.Check(t, err)
	testenv.Eventually(t, "the last file is restored", func() bool { return content(rig, "f599") == "old\n" })
	next := chat.Say("/redo anyway")
	wantAll(t, "the two turns", stopped.Text+opened(rig, next.View()), "Took back part", "could not be written", "Brought back")

	chat.Play(mock.Write("f300", "newer\n"), mock.Write("f301", "newer\n"))
	wantAll(t, "the view", chat.Say("/undo").Text, "could not be finished", "[f300](./f300)")
	wantAll(t, "the view", chat.Say("/redo").Text, nothingChanged, "cut short")
	testenv.Check(t, os.RemoveAll(obstacle))
	wantAll(t, "the view", chat.Say("/undo").Text, "Took back this turn")
	if got := content(rig, "f300") + content(rig, "f301"); got != "new\nnew\n" {
		t.Errorf("the files hold %q", got)
	}
	wantHistory(t, rig, chat, "one next")
}

func testUndoRandomEdits(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Git("config", "core.autocrlf", "true")
	chat, files := ora.Chat(), map[string][]string{}
	state := func() (all string) {
		for _, name := range []string{"dé jà 0.txt", "dé jà 1.txt", "dé jà 2.txt", "dé jà 3.txt", "moved 0.txt", "moved 1.txt"} {
			all += fmt.Sprintf("%s %t %q\n", name, exists(rig.Workspace, name), content(rig, name))
		}
		return all
	}
	for seed := range *editSeeds {
		before := state()
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		chat.Play(append(randomEdits(random, files, 3), mock.Subagent("general", "Edit", randomEdits(random, files, 3)...))...)
		after := state()
		if report := chat.Say("/undo").Text; state() != before {
			t.Fatalf("%s\nleft\n%swant\n%s", report, state(), before)
		}
		if report := chat.Say("/redo").Text; state() != after {
			t.Fatalf("%s\nleft\n%swant\n%s", report, state(), after)
		}
	}
}

func testGBK(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const source = "// \xb2\xe2\xca\xd4\nint a;\n"
	rig.Write("a.c", source)
	chat := ora.Chat()
	chat.Play(mock.Edit("a.c", "int", "long"), mock.Subagent("general", "Edit", mock.Write("a.c", "long a;")))
	wantAll(t, "the request", string(lastRequest(t, rig).Body), "is not UTF-8", "with a shell command")
	if content(rig, "a.c") != source {
		t.Errorf("the file is now %q", content(rig, "a.c"))
	}
	wantAll(t, "the view", opened(rig, chat.Play(mock.Shell("echo 'int b;' >> a.c")).View()), "a.c has changed, and is not UTF-8")
}

// Only an OpenCode that is not ours takes snapshots.
func TestATurnFromOpenCodesTerminalIsLeftAlone(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		if cli.Major == 2 {
			rig.CreateDatabase()
		}
		rig.Write("a", "0")
		rig.Commit()
		ora := rig.Start()
		chat := ora.Chat()
		chat.Say("one")
		testenv.Check(t, ora.Stop(testenv.Context(t)))

		args := []string{"run", "--session", chat.ID, "two " + mock.Script(mock.Write("a", "1"))}
		if cli.Major == 2 {
			args = append(args, "--standalone")
		}
		terminal := exec.CommandContext(testenv.Context(t), cli.Path, args...)
		terminal.Dir, terminal.Env = rig.Workspace, rig.Env.With("PWD", rig.Workspace)
		if output, err := terminal.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		testenv.Check(t, ora.Start(testenv.Context(t)))
		chat = ora.Load(chat)
		wantAll(t, "the view", chat.Say("/undo anyway").Text, nothingChanged, "no record")
		wantFiles(t, rig, "a=1")

		chat.Play(mock.Write("b", "2"), mock.Shell("printf 3 > c"))
		wantAll(t, "undo in a chat that was loaded", chat.Say("/undo").Text, "Took back this turn")
		wantFiles(t, rig, "a=1")
	})
}

func TestV1WaitsForNoInstallBecauseOfOurPlugin(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, cli testenv.RealCLI) {
		var asked atomic.Bool
		registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked.Store(true)
			w.WriteHeader(http.StatusNotFound)
		}))
		defer registry.Close()
		rig := testenv.NewRig(t, cli.Path)
		rig.Env = rig.Env.Without("npm_config_offline").With("npm_config_registry", registry.URL)
		rig.Write(".opencode/skills/greet/run.js", "")
		ora := rig.Start()
		environment := ora.Chat().Play(mock.Shell("env")).Cards[0].Text
		wantAll(t, "a command's environment", environment, "HOME=")
		wantNone(t, "a command's environment", environment, "OPENCODE_SERVER_PASSWORD", "OPENCODE_CONFIG_CONTENT", "PRELOAD")
		if asked.Load() {
			t.Error("OpenCode installs into a folder without scripts")
		}

		own, err := rig.NewWorkspace("own")
		testenv.Check(t, err)
		rig.Write(filepath.Join(own, ".opencode", "plugin", "own.js"), "export default async () => ({})")
		if ora.ChatIn(own).Say("hello"); !asked.Load() {
			t.Error("the user's own plugin goes without the library")
		}
	})
}

func testUndoDetails(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Git("config", "core.autocrlf", "true")
	rig.Write("a", "a\r\nb\r\nc\r\n")
	rig.Commit()
	chat := ora.Chat()
	turn := chat.Say("<ora_session_handoff>The story so far</ora_session_handoff>", mock.Script(mock.Edit("a", "b", "B")))
	wantAll(t, "the view", inSight(rig, turn), "Edited: a +1 -1")
	chat.Say("/undo")
	if content, _ := os.ReadFile(filepath.Join(rig.Workspace, "a")); string(content) != "a\r\nb\r\nc\r\n" {
		t.Errorf("the file is now %q", content)
	}
	chat.Say("/redo")
	turn = chat.Play(mock.Write("b", "1\n"), mock.Shell("mv b c"), mock.Shell("mv c b"))
	wantAll(t, "the view of a file that came back", inSight(rig, turn), "Edited: b +1 -0")
	if n := strings.Count(string(lastRequest(t, rig).Body), "The story so far"); n != 1 {
		t.Errorf("the model has the hand-over %d times", n)
	}
}
