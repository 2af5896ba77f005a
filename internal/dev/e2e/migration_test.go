package e2e_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// leaveV1 has a chat on V1, adds a number of older copies of it, runs sql on the
// database, and switches the rig to V2.
func leaveV1(t *testing.T, rig *testenv.Rig, older, sql string) *testenv.Chat {
	t.Helper()
	ora := rig.Start()
	chat := ora.Chat()
	chat.Say("remember the walrus")
	testenv.Check(t, ora.Shutdown())
	grow := exec.CommandContext(testenv.Context(t), testenv.Deno(t), "run", "--allow-read", "--allow-write", "testdata/older-chats.js", db.Path(rig.Env), older, sql)
	grow.Env = rig.Env
	if output, err := grow.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	rig.Setenv("ORA_OPENCODE_BIN", testenv.CLI(t, 2).Path)
	return chat
}

// V2 copies V1's chats in the background, and the newest last.
func TestTheNewestOfManyChatsOutlivesTheMoveTo2(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, v1 testenv.RealCLI) {
		rig := testenv.NewRig(t, v1.Path)
		chat := leaveV1(t, rig, "1000", "")
		moveAfresh := func() {
			rig.Setenv("ORA_OPENCODE_STATE_DIR", t.TempDir())
		}

		moveAfresh()
		ora := rig.Start()
		var picker sync.WaitGroup
		defer picker.Wait()
		picker.Go(func() {
			if models, err := ora.ListModels(testenv.Context(t), rig.Workspace); len(models) == 0 {
				t.Errorf("the picker has no model: %v", err)
			}
		})
		if wantAnswer(t, ora.Load(chat).Say("and now?"), "ok"); !lastRequest(t, rig).Contains("walrus") {
			t.Error("the chat has lost its past")
		}
		picker.Wait()
		testenv.Check(t, ora.Shutdown())

		moveAfresh()
		if run := rig.Run("", "run", "--continue", "go on"); run.Status != 0 || lastRequest(t, rig).Session != chat.ID {
			t.Errorf("the run did not go on in %s: %+v", chat.ID, run)
		}

		moveAfresh()
		listed, _ := rig.Editor(testenv.Double(t, testenv.Adapter), "{}").Call(acp.MethodSessionList, map[string]string{"cwd": rig.Workspace})
		if sessions := schema.Read[session.Page](listed).Sessions; len(sessions) == 0 || sessions[0].ID != chat.ID {
			t.Errorf("an editor's list does not begin with %s: %.300s", chat.ID, listed)
		}

		moveAfresh()
		editor := rig.Editor(testenv.Double(t, testenv.Adapter), "{}")
		editor.Call(acp.MethodSessionDelete, schema.SessionRef{SessionID: chat.ID})
		if listed, _ = editor.Call(acp.MethodSessionList, map[string]string{"cwd": rig.Workspace}); bytes.Contains(listed, []byte(`"`+chat.ID)) {
			t.Error("a deleted chat has come back")
		}
	})
}

func TestAFailedMigrationIsReported(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, v1 testenv.RealCLI) {
		rig := testenv.NewRig(t, v1.Path)
		leaveV1(t, rig, "4", "UPDATE session SET model = '{broken' WHERE id LIKE 'ses_z00002%'")
		wantAll(t, "a run that would continue an old chat", rig.Run("", "run", "--continue", "go on").Stderr, "stopped copying")
		wantAll(t, "the doctor", rig.Run("", "doctor").Stdout, "stopped copying")

		rig.Run("", "run", "remember the otter")
		if run := rig.Run("", "run", "--continue", "go on"); run.Status != 0 || !lastRequest(t, rig).Contains("otter") {
			t.Errorf("a chat of 2.x is not continued: %+v", run)
		}
	})
}

// The fake stands in for a V2 whose migration never gets anywhere.
func TestOneProcessMigratesAtATime(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, v1 testenv.RealCLI) {
		rig := testenv.NewRig(t, v1.Path)
		testenv.Check(t, startAndStop(testenv.Context(t), launcher(t, rig, v1)))
		// Until a session is copied, only the writing shows progress.
		before, err := db.ReadMigration(rig.Env)
		testenv.Check(t, errors.Join(err, os.Chtimes(db.Path(rig.Env), time.Time{}, time.Now())))
		if after, err := db.ReadMigration(rig.Env); !after.Unfinished || after.Progress == before.Progress {
			t.Errorf("a write made %+v of %+v: %v", after, before, err)
		}

		fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
		testenv.Check(t, fake.Configure(fakecli.Config{Version: fakecli.V2}))
		l := launcher(t, rig, testenv.RealCLI{Path: fake.Path})
		first, err := l.Start(testenv.Context(t), opencode.Options{Dir: rig.Workspace})
		testenv.Check(t, err)
		defer stop(first)

		impatient, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		wantAll(t, "a second start", fmt.Sprint(startAndStop(impatient, l)), "still copying the chats")
		testenv.Check(t, startAndStop(testenv.Context(t), l)) // The first lets go of the lock, though it lives.
	})
}
