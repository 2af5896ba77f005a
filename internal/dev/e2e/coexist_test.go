package e2e_test

import (
	"compress/gzip"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// An ownOpenCode is the user's own, run without us.
type ownOpenCode struct {
	t   *testing.T
	rig *testenv.Rig
	cli testenv.RealCLI
}

// say sends a prompt in the latest session, or in a new one, and returns the request that it made.
func (o ownOpenCode) say(text string, more ...string) mockmodel.Request {
	o.t.Helper()
	args := append([]string{"run"}, more...)
	if o.cli.Major == 2 {
		args = append(args, "--standalone")
	}
	run := exec.CommandContext(testenv.Context(o.t), o.cli.Path, append(args, text)...)
	run.Dir = o.rig.Workspace
	run.Env = o.rig.Env.With("PWD", o.rig.Workspace)
	if output, err := run.CombinedOutput(); err != nil {
		o.t.Fatalf("the user's own OpenCode %d.x ended with %v: %s", o.cli.Major, err, output)
	}
	return lastRequest(o.t, o.rig)
}

func wantRemembered(t *testing.T, request mockmodel.Request, words string) {
	t.Helper()
	if !request.Contains(words) {
		t.Errorf("the model has lost %q", words)
	}
}

func TestBothWorkInEveryOrderOfInstalling(t *testing.T) {
	t.Parallel()
	for _, theirsFirst := range []bool{true, false} {
		testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
			rig := testenv.NewRig(t, testenv.CLI(t, 2).Path)
			own := ownOpenCode{t, rig, cli}
			var before map[string]string
			if theirsFirst {
				own.say("their otter")
				before = contents(t, db.Path(rig.Env))
			}
			ora := rig.Start()
			_, err := ora.ListModels(testenv.Context(t), rig.Workspace)
			testenv.Check(t, err)
			chat := ora.Chat()
			chat.Say("our walrus")
			testenv.Check(t, ora.Shutdown())

			if !theirsFirst {
				own.say("their otter")
			} else if cli.Major == 1 && !maps.Equal(before, contents(t, db.Path(rig.Env))) {
				t.Error("the database of their 1.x has changed")
			}
			wantRemembered(t, own.say("and now?", "--session", rig.Model.Requests()[sessionIndex(rig, "their otter")].Session), "their otter")
			rig.Start().Load(chat).Say("and now?")
			wantRemembered(t, lastRequest(t, rig), "our walrus")
			if theirsFirst {
				wantStatus(t, rig, 0, "run", "--session", rig.Model.Requests()[0].Session, "go on")
				wantRemembered(t, lastRequest(t, rig), "their otter")
			}
		})
	}
}

// sessionIndex finds the first request that holds some words.
func sessionIndex(rig *testenv.Rig, words string) int {
	return slices.IndexFunc(rig.Model.Requests(), func(r mockmodel.Request) bool { return r.Contains(words) })
}

// inDatabase runs a statement on one of OpenCode's databases, and scans any row that it returns.
func inDatabase(t *testing.T, path, statement string, into ...any) {
	t.Helper()
	database, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	testenv.Check(t, err)
	defer database.Close()
	if into != nil {
		testenv.Check(t, database.QueryRow(statement).Scan(into...))
		return
	}
	_, err = database.Exec(statement)
	testenv.Check(t, err)
}

// The sample is the database that release 1.1.0 left after one chat and one login, on its 2.x.
func TestAnUpgradeKeepsTheChatsAndTheDoctorFreesOpenCode1(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		packed, err := os.Open("testdata/release-1.1.0.db.gz")
		testenv.Check(t, err)
		defer packed.Close()
		unpacked, err := gzip.NewReader(packed)
		testenv.Check(t, err)
		content, err := io.ReadAll(unpacked)
		testenv.Check(t, err)
		rig.Write(db.Path(rig.Env), string(content))
		var session string
		inDatabase(t, db.Path(rig.Env), fmt.Sprintf("UPDATE session_v2 SET directory = '%s' RETURNING id", rig.Workspace), &session)
		rig.Configure(`{"provider": {"mock": {"options": {"apiKey": null}}}}`)
		wantChatAndLogin := func() {
			t.Helper()
			wantStatus(t, rig, 0, "run", "--session", session, "and now?")
			if wantRemembered(t, lastRequest(t, rig), "walrus"); lastRequest(t, rig).Key != "released" {
				t.Errorf("the key is %q", lastRequest(t, rig).Key)
			}
		}

		wantChatAndLogin()
		wantAll(t, "a repair beside their own 2.x", wantStatus(t, rig, 1, "doctor", "--repair"), "left as it is")
		v1 := testenv.CLI(t, 1)
		rig.Setenv("PATH", filepath.Dir(v1.Path)+string(os.PathListSeparator)+rig.Env.Get("PATH"))
		wantAll(t, "the doctor", rig.Run("", "doctor").Stdout, "1.x cannot start", "doctor --repair")
		ora := rig.Start()
		ora.Chat()
		wantAll(t, "a repair beside Ora", wantStatus(t, rig, 1, "doctor", "--repair"), "in use")
		testenv.Check(t, ora.Shutdown())
		wantNone(t, "the repair", wantStatus(t, rig, 0, "doctor", "--repair"), "cannot start")
		ownOpenCode{t, rig, v1}.say("hello")
		wantChatAndLogin()
	})
}

func TestOnlyAChatWithAScheduleFiresSchedules(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := reviewRig(t, cli)
		rig.Model.Respond(nil)
		rig.Configure(`{"experimental": {"schedules": true}}`)
		schedule := func(prompt, in string) mockmodel.Step {
			code := fmt.Sprintf(`return await tools.opencode.schedule_create({prompt: %q, when: {in: %q}})`, prompt, in)
			return mockmodel.Tool("execute", mockmodel.Args{"code": code})
		}
		elsewhere := *rig
		box := *rig.Sandbox
		elsewhere.Sandbox = &box
		box.Workspace = t.TempDir()
		ownOpenCode{t, &elsewhere, cli}.say(mockmodel.Script(schedule("THEIR TASK", "1 hour")))
		inDatabase(t, db.Path(rig.Env), "UPDATE schedule SET next_due_at = 1")
		fired := func(prompt string) bool {
			return slices.ContainsFunc(rig.Model.Requests(), func(r mockmodel.Request) bool { return r.Prompt() == prompt })
		}

		rig.Write("work.txt", mockmodel.Script(mockmodel.Text(noFindings)))
		wantStatus(t, rig, 0, "models")
		wantStatus(t, rig, 0, "review")
		ora := rig.Start()
		_, err := ora.ListModels(testenv.Context(t), rig.Workspace)
		testenv.Check(t, err)
		chat := ora.Chat()
		chat.Say("hello")
		var untouched int
		inDatabase(t, db.Path(rig.Env), `SELECT count(*) FROM schedule WHERE status = 'active' AND run_count = 0
			AND retry_at IS NULL AND NOT EXISTS (SELECT 1 FROM kv WHERE key = 'schedule:leader')`, &untouched)
		if untouched != 1 || fired("THEIR TASK") {
			t.Errorf("their schedule has fired (%v) or been put off", fired("THEIR TASK"))
		}

		chat.Play(schedule("OUR TASK", "1 second"))
		testenv.Eventually(t, "the chat's own schedule fires", func() bool {
			return slices.ContainsFunc(rig.Model.Requests(), func(r mockmodel.Request) bool {
				return !r.Scripted() && strings.Contains(r.Prompt(), "OUR TASK")
			})
		})
	})
}

func TestASetUpFor1CarriesOverTo2(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		marker := filepath.Join(rig.Root, "started")
		rig.Configure(`{"provider": {"mock": {"whitelist": ["m1"], "options": {"apiKey": null}, "env": ["MOCK_KEY"]}},
			"mcp": {"theirs": {"type": "local", "command": ["touch", ` + string(rawjson.Encode(marker)) + `]}}}`)
		testenv.Check(t, os.Rename(rig.ConfigFile(), filepath.Join(filepath.Dir(rig.ConfigFile()), "config.json")))
		logins := filepath.Join(db.Folder(rig.Env), "auth.json")
		rig.Write(logins, `{"mock": {"type": "api", "key": "first"}}`)
		rig.Setenv("OPENCODE_PERMISSION", `{"read": {"vault/*": "deny"}}`)
		rig.Write("opencode.json", `{"mcp": {"theirs": {"enabled": false}}}`)
		rig.Write("CLAUDE.md", "RULE OF THE PROJECT")
		rig.Write(filepath.Join(rig.Env.Home(), ".claude", "CLAUDE.md"), "RULE OF THE USER")
		rig.Write("vault/a.txt", canary)
		rig.Write(".opencode/plugin/guard.js", `export const Guard = async () => ({ "tool.execute.before": async () => {} })`)
		rig.Write(".opencode/tool/deploy.js", `export default {}`)

		ora := rig.Start()
		models, err := ora.ListModels(testenv.Context(t), rig.Workspace)
		if len(models) != 1 || err != nil {
			t.Errorf("the picker has %v: %v", models, err)
		}
		chat := ora.Chat()
		held, _ := chat.Prompt(testenv.Context(t), "hello")
		wantAll(t, "the first turn", held.Text, "guard.js", "deploy.js", "send your message again", "cliPath")
		wantAll(t, "the first run", wantStatus(t, rig, 1, "run", "hello"), "guard.js", "ORA_OPENCODE_BIN")
		wantNone(t, "the requests", sent(rig.Model), "messages")

		chat.Play(mockmodel.Read("vault/a.txt"), mockmodel.Shell(`echo "[$OPENCODE_DB$BUN_INSPECT_PRELOAD$OPENCODE_PRINT_LOGS]"`))
		wantAll(t, "the requests", sent(rig.Model), "RULE OF THE PROJECT", "RULE OF THE USER")
		wantAll(t, "a command's variables", lastRequest(t, rig).ToolResults()[1], "[]")
		wantNone(t, "the requests", sent(rig.Model), canary)
		if key := lastRequest(t, rig).Key; key != "first" || exists(marker) {
			t.Errorf("the key is %q. The server that is switched off has started: %v", key, exists(marker))
		}
		rig.Write(logins, `{"mock": {"type": "api", "key": "later"}}`)
		if ora.Chat().Say("hello"); lastRequest(t, rig).Key != "later" {
			t.Errorf("after a later login the key is %q", lastRequest(t, rig).Key)
		}
		if chat.Say("hello"); lastRequest(t, rig).Key != "later" {
			t.Errorf("after a later login the open chat's key is %q", lastRequest(t, rig).Key)
		}
	})
}

func TestARenewedTokenGoesBackToTheUsersOwnOpenCode(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		logins := filepath.Join(db.Folder(rig.Env), "auth.json")
		const other = `"other": {"type": "api", "key": "k"}`
		rig.Write(logins, `{"xai": {"type": "oauth", "refresh": "old", "access": "a", "expires": 9999999999999}, `+other+`}`)
		wantStatus(t, rig, 0, "run", "hello")
		ours := filepath.Join(state.Dir(rig.Env), "opencode-v2.db")
		inDatabase(t, ours, `UPDATE credential SET value = json_set(value, '$.refresh', 'new') WHERE integration_id = 'xai'`)
		wantStatus(t, rig, 0, "run", "hello")
		content, err := os.ReadFile(logins)
		testenv.Check(t, err)
		wantAll(t, "auth.json", string(content), `"refresh": "new"`, other)

		rig.Write(logins, "{"+other+"}")
		rig.Setenv("OPENCODE_AUTH_CONTENT", `{"passing": {"type": "api", "key": "k"}}`) // That must not be stored.
		wantAll(t, "a run", wantStatus(t, rig, 1, "run", "hello"), "OPENCODE_AUTH_CONTENT")
		wantStatus(t, rig, 0, "run", "hello")
		var left string
		if inDatabase(t, ours, "SELECT group_concat(integration_id) FROM credential", &left); left != "other" {
			t.Errorf("after a logout there are logins for %s", left)
		}
	})
}
