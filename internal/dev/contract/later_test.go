package contract_test

// testdata/1.1.0 and testdata/1.2.0 have the formats that those releases added or extended. Their own
// programs (of commits bbc6dda and 68b197d) wrote the files, on OpenCode 2.2.5 and the mock model, and
// printed what is in printed. Only the sandbox's path was replaced. A file whose name depends on a path
// lies outside state.
//
// The stamps of checkpoints have no sample: they are a cache, and are saved only for a thousand files.

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

// Some of the ids in the samples.
const (
	journalsChat  = "ses_d2829b946ffeJKbP72DPe3lb4M"
	recordsChat   = "ses_d2829a220ffeU2ZkbrQPvOQ0ox"
	appliedRescue = "job_7a1e70"
)

// hashed is how a file is named after a session.
func hashed(session string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(session))) }

// field returns a string in a JSON text.
func field(t *testing.T, text, path string) string {
	t.Helper()
	value, found := values(t, text)[path].(string)
	if !found {
		t.Fatalf("there is no string at %s in:\n%s", path, text)
	}
	return value
}

// wantStored checks that a value which was loaded has all that the file has.
func wantStored(t *testing.T, loaded any, file string) {
	t.Helper()
	wantAll(t, file, fmt.Sprintf(`{"format": 1, "data": %s}`, rawjson.Encode(loaded)), read(t, file))
}

// matching returns the files that a pattern matches, of which there must be some.
func matching(t *testing.T, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if files == nil {
		t.Fatalf("no file matches %s (%v)", pattern, err)
	}
	return files
}

func TestStoredJobsOfLaterReleases(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"1.1.0", "1.2.0"} {
		t.Run(release, func(t *testing.T) {
			u := newUserOf(t, release)
			for _, name := range names(t, release, "printed") {
				id := strings.TrimSuffix(name, ".json")
				wantAll(t, "result "+id, u.run(0, "result", id, "--json"), u.sample(release, "printed", name))
			}
		})
	}
}

func TestStoredModeAndUntoldJobs(t *testing.T) {
	u := newUserOf(t, "1.1.0")
	untold := read(t, u.state("untold", "jobs.json"))
	turn := u.reopen(field(t, untold, ".data.job_01d813")).Say("go on")
	wantIn(t, fmt.Sprint(turn.Text, turn.Cards), "Plan mode",
		`<job-result id="job_01d813"`, `<job-result id="job_36dd29"`, `<job-result id="job_8259ef"`)
}

func TestStoredMarkOfATurn(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"1.1.0", "1.2.0"} {
		t.Run(release, func(t *testing.T) {
			u := newUserOf(t, release)
			// A mark has no copy of what its repository had.
			u.Write("b.txt", "hi\n")
			u.Write("k.txt", "keep\n")
			u.Write("committed.txt", "in this turn\n")
			u.Commit()
			file := matching(t, u.state("claude-code", "turns", "*", "mark.json"))[0]
			mark, err := state.File[change.Mark]{Path: file, Format: 1}.Load()
			testenv.Check(t, err)
			wantStored(t, mark, file)

			counts, err := mark.Counts(t.Context(),
				generations.NewLauncher(u.Env, proctree.Local{}, nil, slog.Default()))
			// Only the mark's own objects have what a.txt was.
			wasRead := func(c change.Count) bool { return c.Path == "a.txt" && c.Removed > 0 }
			if !slices.Contains(counts, change.Count{Path: "committed.txt", Added: 1}) ||
				!slices.ContainsFunc(counts, wasRead) {
				t.Errorf("since the mark: %v, %v", counts, err)
			}
		})
	}
}

func TestStoredRecordOfTheCommand(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the sample names a shell's profile")
	}
	u := newUserOf(t, "1.1.0")
	file := u.state("command", "installed.json")
	record := read(t, file)
	command := field(t, record, ".data.file")
	profile := field(t, record, ".data.edited[0]")
	// A few bytes stand in for the release's program.
	const program = "release 1.1.0"
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(program)))
	u.Write(file, strings.Replace(record, field(t, record, ".data.sha256"), digest, 1))
	u.Write(command, program)
	u.Write(profile, `export PATH="$HOME/.local/bin:$PATH" # added by ora-opencode setup --path`+"\n")

	u.Start()
	testenv.Eventually(t, "the copy is renewed", func() bool { return !strings.Contains(read(t, file), digest) })
	wantIn(t, u.run(0, "setup", "--path=off"), command, profile)
	if _, err := os.Stat(command); err == nil || strings.Contains(read(t, profile), "PATH") {
		t.Errorf("the command or its line in the profile is left (%v):\n%s", err, read(t, profile))
	}
}

func TestStoredRecordOfAChat(t *testing.T) {
	u := newUserOf(t, "1.2.0")
	file := u.state("chats", hashed(recordsChat), "chat.json")
	release := read(t, file)
	u.configure(fakecli.Config{Modes: []string{"build", "plan"}})
	chat := u.reopen(recordsChat)
	wantIn(t, chat.Say("/agent").Text, "`plan` **(current)**")

	// A change of mode writes the file anew.
	chat.Say("/build")
	wantAll(t, "chat.json", read(t, file), strings.Replace(release, `"mode": "plan"`, `"mode": "build"`, 1))
	// The fake says a prompt back.
	wantIn(t, chat.Say("go on").Text, "Which brown?", "$ echo from the shell",
		"<task-id>"+field(t, release, ".data.untold[0]"), `<job-result id="`+field(t, release, ".data.untold[1]"))
}

// A mend knows its texts only by their hashes, so this plays the sample's conversation again.
func TestStoredMends(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		u := &user{Rig: testenv.NewRig(t, cli.Path), t: t}
		u.Configure(`{"provider":{"mock":{"models":{"m1":{"limit":{"output":16000}}}}}}`)
		ora := u.Start()
		chat := ora.Chat()
		chat.Play(mockmodel.Reasoning("a thought"), mockmodel.Text("The quick brown fox."))
		chat.Play(mockmodel.Text("A forbidden word."))
		chat.Say("and on")
		refused := []string{`"a thought"`, `"A forbidden word."`, ":16000"}
		wantIn(t, u.lastRequest(), refused...)
		testenv.Check(t, ora.Shutdown())

		record := u.sample("1.2.0", "state", "chats", hashed(recordsChat), "chat.json")
		u.Write(u.state("chats", hashed(chat.ID), "chat.json"), strings.ReplaceAll(record, recordsChat, chat.ID))
		u.Start().Load(chat).Say("go on")
		sent := u.lastRequest()
		wantIn(t, sent, `"The quick brown fox."`, ":8192")
		for _, text := range refused {
			if strings.Contains(sent, text) {
				t.Errorf("%s was sent again", text)
			}
		}
	})
}

func (u *user) lastRequest() string {
	requests := u.Model.Requests()
	return string(requests[len(requests)-1].Body)
}

func TestStoredJournal(t *testing.T) {
	u := newUserOf(t, "1.2.0")
	folder := u.state("journals", hashed(journalsChat))
	j := journal.Open(u.state(), journalsChat)
	calls, err := j.Calls(time.Time{}, time.Now().AddDate(100, 0, 0))
	files := matching(t, filepath.Join(folder, "calls", "*.json"))
	if len(calls) != len(files) {
		t.Fatalf("got %d calls of %d (%v)", len(calls), len(files), err)
	}
	for i, call := range calls {
		wantStored(t, call, files[i])
	}
	history, err := j.History()
	testenv.Check(t, err)
	wantStored(t, history, filepath.Join(folder, "undo.json"))

	if runtime.GOOS == "windows" {
		return // No file there has the sample's modes.
	}
	// The release was cut short as it undid a turn, which had edited a.txt and made b.txt.
	u.Write("a.txt", "two\n")
	testenv.Check(t, os.Chmod(filepath.Join(u.Workspace, "a.txt"), 0o644))
	undo, err := j.Apply(*history.Pending)
	if got := read(t, u.Workspace, "a.txt"); got != "one\n" || undo.Left != nil {
		t.Errorf("the undo made a.txt %q, and left %v (%v)", got, undo.Left, err)
	}
	_, err = j.Apply(journal.Move{Steps: journal.PlanRedo(slices.Concat(history.Undone[0].Steps, undo.Steps)).Steps})
	testenv.Check(t, err)
	for name, want := range map[string]string{"a.txt": "two\n", "b.txt": "caf\xe9\r\n", "r.txt": "rescued\n"} {
		if got := read(t, u.Workspace, name); got != want {
			t.Errorf("the redo made %s %q, want %q", name, got, want)
		}
	}
}

func TestStoredFindings(t *testing.T) {
	u := newUser(t)
	u.Commit()
	file := u.state("findings", hashed(u.Workspace+"\x00main")+".json")
	release := u.sample("1.2.0", "findings.json")
	u.Write(file, release)

	// A dismissal writes the file anew.
	wantIn(t, u.run(0, "dismiss", "3"), "Racy")
	wantAll(t, "the ledger", read(t, file), release)
}

// newApplier returns a user whose files have taken the sample's rescue, and the path of its copy.
func newApplier(t *testing.T) (u *user, copied string) {
	u = newUserOf(t, "1.2.0")
	file := u.state("jobs", appliedRescue, "job.json")
	job := read(t, file)
	copied = field(t, job, ".data.data.worktree.path")

	// The same files make the same trees, but not the same commit.
	u.Write("a.txt", "one\n")
	u.Commit()
	start := strings.TrimSpace(read(t, u.Workspace, ".git", "refs", "heads", "main"))
	u.Write(file, strings.Replace(job, field(t, job, ".data.data.worktree.start"), start, 1))
	u.Git("worktree", "add", "--detach", copied)
	u.Write(filepath.Join(copied, "w.txt"), "copied\n")
	u.Write("w.txt", "copied\n")
	u.Commit()

	patch := field(t, job, ".data.data.worktree.patch")
	u.Write(filepath.Join(filepath.Dir(patch), "applied.json"), u.sample("1.2.0", "applied.json"))
	return u, copied
}

func TestStoredApplyIsUndone(t *testing.T) {
	u, _ := newApplier(t)
	wantIn(t, u.run(0, "apply", "--undo", appliedRescue), "deleted file", "-copied")
}

func TestStoredApplyIsNotRepeated(t *testing.T) {
	u, copied := newApplier(t)
	u.Write("w.txt", "edited since\n")
	u.Write(filepath.Join(copied, "more.txt"), "more\n")
	wantAll(t, "apply", u.run(0, "apply", "--json", appliedRescue), `{"files": ["more.txt"]}`)
}

func TestStoredListOfModels(t *testing.T) {
	u := newUser(t)
	keyFile := filepath.Join(u.Env.CacheHome(), "ora-opencode", "lists-key.json")
	key := u.sample("1.2.0", "lists-key.json")
	u.Write(keyFile, key)
	u.run(0, "models")
	wantAll(t, "the key", read(t, keyFile), key)

	// The sample takes the place of the fake's list, and is made recent.
	release := u.sample("1.2.0", "list.json")
	for _, file := range matching(t, u.state("lists", "*.json")) {
		u.Write(file, strings.Replace(release, field(t, release, ".data.probed"), time.Now().Format(time.RFC3339), 1))
	}
	models := rawjson.Value(release).Get("data", "models")
	wantAll(t, "models", u.run(0, "models", "--json"), fmt.Sprintf(`{"models": %s}`, models))
}

func TestStoredRulesAndLogins(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		u := &user{Rig: testenv.NewRig(t, cli.Path), t: t}
		u.Commit()
		u.run(0, "setup", "--gate", "on")

		// The gate copies the saved rules into a turn's mark. Only the sample's deny anything.
		u.hook(hookEvent{Name: "UserPromptSubmit", Session: "first", Dir: u.Workspace})
		rules := u.sample("1.2.0", "rules.json")
		u.Write(matching(t, u.state("rules", "*.json"))[0], rules)
		u.hook(hookEvent{Name: "UserPromptSubmit", Session: "second", Dir: u.Workspace})
		mark := rawjson.Value(read(t, u.state("claude-code", "turns", hashed("second"), "mark.json")))
		wantAll(t, "the rules", string(mark.Get("data", "rules")), string(rawjson.Value(rules).Get("data")))

		// The sample says that the login "example" was copied. The database lacks it, so the user has logged out.
		name := fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(u.state("opencode-v2.db"))))
		u.Write(u.state("logins", name), u.sample("1.2.0", "logins.json"))
		u.Write(filepath.Join(u.Env.DataHome(), "opencode", "auth.json"),
			`{"example":{"type":"api","key":"not-a-key"},"other":{"type":"api","key":"nor-this"}}`)
		u.run(0, "run", "hello")
		links := values(t, read(t, u.state("logins", name)))
		if links[".data.example.copy"] != nil || links[".data.other.copy"] == nil {
			t.Errorf("the logins are %v, want a copy of only the other one", links)
		}
	})
}
