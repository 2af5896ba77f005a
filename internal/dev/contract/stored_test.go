package contract_test

// The release's own ora-opencode wrote the files in testdata/state and
// testdata/data, which are its state folder and OpenCode's data folder, less the
// empty lock files. It then read them back, and printed testdata/printed. The chat
// ran on OpenCode 1.19.5 and the mock model; the reviews and rescues on that or on
// the fake CLI.
//
// No byte was edited. The sandbox was made at the neutral path that sampleRoot
// matches, which a test replaces with its own sandbox's as it copies a file.

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

var sampleRoot = regexp.MustCompile(`/tmp/sample([\w/.-]*)`)

// sample returns a file in testdata, with its paths moved to the user's sandbox.
func (u *user) sample(path ...string) string {
	u.t.Helper()
	return sampleRoot.ReplaceAllStringFunc(read(u.t, "testdata", filepath.Join(path...)), func(old string) string {
		moved := filepath.Join(u.Root, sampleRoot.FindStringSubmatch(old)[1])
		return strings.ReplaceAll(moved, `\`, `\\`) // The paths are all inside JSON strings.
	})
}

// newUpgrader returns a user with all the files that the release left.
func newUpgrader(t *testing.T) *user { return newUserOf(t, ".") }

// newUserOf returns a user with the folders state and data of a folder in testdata.
func newUserOf(t *testing.T, release string) *user {
	u := newUser(t)
	u.restore(release)
	return u
}

func (u *user) restore(release string) {
	for folder, to := range map[string]string{"state": u.state(), "data": filepath.Join(u.Env.DataHome(), "opencode")} {
		from := filepath.Join(release, folder)
		samples := os.DirFS(filepath.Join("testdata", from))
		// A release need not have both folders. A test that misses a file fails by itself.
		_ = fs.WalkDir(samples, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				u.Write(filepath.Join(to, path), u.sample(from, path))
			}
			return err
		})
	}
}

// names lists a folder of testdata, which must not be empty.
func names(t *testing.T, path ...string) (list []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join("testdata", filepath.Join(path...)))
	if len(entries) == 0 {
		t.Fatalf("there are no samples in %q (%v)", path, err)
	}
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

// reopen returns a chat that has the id of one of the release's.
func (u *user) reopen(id string) *testenv.Chat {
	ora := u.Start()
	// The fake keeps each session in a file with the session's name.
	files, err := filepath.Glob(filepath.Join(filepath.Dir(u.fake.Path), "*", ora.Chat().ID))
	if len(files) != 1 {
		u.t.Fatalf("the session's files are %q (%v), want one", files, err)
	}
	u.Write(filepath.Join(filepath.Dir(files[0]), id), read(u.t, files[0]))
	return ora.Load(&testenv.Chat{Session: &sim.Session{ID: id, Cwd: u.Workspace}})
}

func TestStoredJobs(t *testing.T) {
	u := newUpgrader(t)
	// The release listed its delegations only apart.
	listed := decode[map[string][]map[string]any](t, u.run(0, "status", "--json"))
	listed["jobs"] = slices.DeleteFunc(listed["jobs"], func(job map[string]any) bool { return job["kind"] == "delegation" })
	wantAll(t, "status", string(rawjson.Encode(listed)), u.sample("printed", "status.json"))
	for _, name := range names(t, "printed", "result") {
		id := strings.TrimSuffix(name, ".json")
		wantAll(t, "result "+id, u.Run("", "result", id, "--json").Stdout, u.sample("printed", "result", name))
	}
}

func TestStoredDelegations(t *testing.T) {
	u := newUpgrader(t)
	wantAll(t, "delegations", u.run(0, "delegations", "--all", "--json"), u.sample("printed", "delegations.json"))
	// The results must outlive the jobs, which go after a week.
	testenv.Check(t, os.RemoveAll(u.state("jobs")))
	news := u.reopen(names(t, "state", "delegations")[0]).Say("any news?").Text
	for _, name := range names(t, "printed", "delegation") {
		id := strings.TrimSuffix(name, ".json")
		wantAll(t, id, u.run(0, "delegations", id, "--json"), u.sample("printed", "delegation", name))
		wantIn(t, news, "<task-id>"+id)
	}
}

func TestStoredAnnotations(t *testing.T) {
	u := newUpgrader(t)
	name := names(t, "state", "annotations")[0]
	release := u.sample("state", "annotations", name)
	stored := values(t, release)
	chat := u.reopen(stored[".data.session"].(string))

	// An undo writes the file anew, with all of the first annotation.
	wantIn(t, chat.Say("/annotate undo").Text, "lazy dog", "Why lazy?")
	today := values(t, read(t, u.state("chats", strings.TrimSuffix(name, ".json"), "chat.json")))
	for path, value := range stored {
		if strings.Contains(path, "[0].") && typeOf(value) != "object" && today[path] != value {
			t.Errorf("%s is %#v, and in the release %#v", path, today[path], value)
		}
	}
	// The fake says a prompt back.
	wantIn(t, chat.Say("go on").Text, "quick brown", "Which brown?", stored[".data.annotations[0].messageId"].(string))
}

func TestStoredGate(t *testing.T) {
	u := newUpgrader(t)
	wantAll(t, "setup", u.run(0, "setup", "--json"), `{"gate": true}`)
	u.run(0, "setup", "--gate", "off")
	off := strings.Replace(u.sample("state", "claude-code", "gate.json"), "true", "false", 1)
	wantAll(t, "gate.json", read(t, u.state("claude-code", "gate.json")), off)
}

func TestStoredTypedText(t *testing.T) {
	u := newUpgrader(t)
	// What was typed is dropped after a day, so the sample is made recent.
	release := u.sample("state", "claude-code", "typed.json")
	release = strings.Replace(release, values(t, release)[".data.talk.at"].(string), time.Now().UTC().Format(time.RFC3339), 1)
	u.Write(u.state("claude-code", "typed.json"), release)

	// A command in another conversation writes the file anew.
	u.hook(hookEvent{Name: "UserPromptExpansion", Session: "other", Command: "opencode:status"})
	today := read(t, u.state("claude-code", "typed.json"))
	wantAll(t, "typed.json", today, `{"data": {"other": {"command": "status"}}}`)
	wantAll(t, "typed.json", today, release)

	u.Setenv("CLAUDE_CODE_SESSION_ID", "talk")
	wantIn(t, u.run(0, "claude-code", "run", "rescue"), `mend the "café" test`)
	u.awaitWorkers()
}

func TestStoredMemoryOfCLIs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the sample names programs without .exe")
	}
	u := newUpgrader(t)
	// Meeting a new CLI writes the file anew, with the others that still exist.
	testenv.DoubleIn(t, filepath.Join(u.Root, "bin"), testenv.FakeCLI)
	u.run(0, "models")
	today := read(t, u.state("cli.json"))
	wantIn(t, today, u.fake.Path)
	wantAll(t, "cli.json", today, u.sample("state", "cli.json"))
}

func TestStoredMarkOfASessionSetAside(t *testing.T) {
	u := newUpgrader(t)
	// The release's worker was killed in this session, and so left the mark.
	session := values(t, u.sample("printed", "killed.json"))[".sessionId"].(string)
	list := `{"sessions": [{"sessionId": "` + session + `"}, {"sessionId": "ses_users"}]}`
	u.configure(fakecli.Config{Faults: []fakecli.Fault{{At: "session/list", Do: []fakecli.Step{fakecli.Answer(list)}}}})
	// The fake has neither session, so the complaint names the one that was chosen.
	wantIn(t, u.Run("", "run", "--continue", "go on").Stderr, "ses_users")
}
