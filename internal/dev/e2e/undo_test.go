//go:build unix

package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func testUndoInDoubt(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const refused = "Nothing was changed"
	age := func(name string) { // It was saved well before the next tool runs.
		earlier := time.Now().Add(-time.Minute)
		testenv.Check(t, os.Chtimes(filepath.Join(rig.Workspace, name), earlier, earlier))
	}
	rig.Write(".gitignore", "notes.local\n")
	for _, name := range []string{"notes.local", "config", "lib/file", "tracked"} {
		rig.Write(name, name+"\nsecond\nthird\nfourth\nfifth\nsixth\n")
		age(name)
	}
	rig.Git("-C", "lib", "init")
	rig.Git("-C", "lib", "add", ".")
	rig.Git("-C", "lib", "commit", "--message", "Save")
	rig.Commit()
	undoAfter := func(step mock.Step) string {
		chat := ora.Chat()
		chat.Play(step)
		return chat.Say("/undo").Text
	}

	wantAll(t, "a renamed file", undoAfter(mock.Shell("mv tracked renamed")), "Took back")
	wantAll(t, "a moved repository", undoAfter(mock.Shell("mv lib vendor")), refused, "vendor")
	wantAll(t, "a file that became a folder", undoAfter(mock.Shell("rm config; mkdir config; echo > config/main")), refused, "config")
	wantAll(t, "a file that is no longer ignored", undoAfter(mock.Shell("echo > .gitignore")), refused, "notes.local")
	if !exists(rig.Workspace, "vendor", ".git") || !exists(rig.Workspace, "notes.local") {
		t.Fatal("the user's files are gone")
	}

	// The user saves a file while the model thinks, and the model then runs a command or edits it too.
	for gate, step := range map[string]mock.Step{"command": mock.Shell("ls"), "edit": mock.Edit("tracked", "tracked", "edited")} {
		chat := ora.Chat()
		thinking := chat.Begin(mock.Script(mock.Text("Hm "), mock.Hold(gate), step))
		testenv.Check(t, thinking.Await(testenv.Context(t), func(turn sim.Turn) bool { return turn.Text != "" }))
		before, _ := os.ReadFile(filepath.Join(rig.Workspace, "tracked"))
		rig.Write("tracked", string(before)+"by hand, before the "+gate+"\n")
		age("tracked")
		rig.Model.Release(gate)
		_, err := thinking.Wait(testenv.Context(t))
		testenv.Check(t, err)
		wantAll(t, "the view", chat.Say("/undo").Text, refused, "[tracked](tracked)", "`/undo anyway`")

		copies := regexp.MustCompile("`(/.*undone.*)`").FindStringSubmatch(chat.Say("/undo anyway").Text)
		kept, _ := os.ReadFile(filepath.Join(copies[1], "tracked"))
		wantAll(t, "the copy", string(kept), "by hand, before the "+gate)
	}
}

func testUndoDetails(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write(".gitattributes", "* text=auto\n")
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
