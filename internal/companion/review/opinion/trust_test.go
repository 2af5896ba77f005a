package opinion_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"

	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const clean = `{"summary":"Fine.","findings":[]}`

func (u *user) answer(text string) {
	u.Model.Respond(func(mockmodel.Request) []mockmodel.Step { return []mockmodel.Step{mockmodel.Text(text)} })
}

// sent joins all that has reached the model.
func (u *user) sent() string {
	var all strings.Builder
	for _, request := range u.Model.Requests() {
		all.Write(request.Body)
	}
	return all.String()
}

func (u *user) setContext(tokens int) {
	u.Configure(fmt.Sprintf(`{"provider":{"mock":{"models":{"m1":{"limit":{"context":%d,"output":4096}}}}}}`, tokens))
}

func numberedLines(name string, size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "line %s-%d; and some more words to make it look like code\n", name, i)
	}
	return text.String()
}

func TestAChangeThatIsTooLargeForTheModelIsReviewedInParts(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		const window = 32_000
		u := newUser(t, cli.Path)
		u.setContext(window)
		text := numberedLines("big", 70_000)
		u.Write("big.txt", text)
		u.answer(`{"findings":[{"severity":"low","title":"The same","file":"a.txt","line":1}]}`)
		u.run(0, "review", "--no-verify").says("1 finding in 1 changed file.", "is reviewed in")
		sent := u.sent()
		for line := range strings.Lines(text) {
			if !strings.Contains(sent, strings.TrimSpace(line)) {
				t.Fatalf("the model never saw %q", line)
			}
		}
		for _, request := range u.Model.Requests() {
			if request.AsksForSummary() || len(request.Body) > window*3 || !request.Contains("part of a larger change") {
				t.Errorf("a request of %d bytes begins %.200s", len(request.Body), request.Prompt())
			}
		}

		u.answer(clean)
		got := u.run(1, "review", "--max-parts", "1", "--json").json().Review
		if got.Outcome != review.Incomplete || got.Unread.Files != 1 || got.Unread.Bytes < 40_000 {
			t.Errorf("with one part: %+v", got)
		}
		u.run(1, "result").says("Incomplete: of 1 changed file, ", " kB in 1 file went unread.\n", "--max-parts")
	})
}

func TestAPartThatWasCompactedOrCutOffIsSplit(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		for name, tooMuch := range map[string][]mockmodel.Step{
			"cut off":  {mockmodel.Text(clean), mockmodel.Finish("length")},
			"overflow": {mockmodel.Fail(413)},
		} {
			u := newUser(t, cli.Path)
			u.Write("one.txt", numberedLines("one", 5000))
			u.Write("two.txt", numberedLines("two", 5000))
			u.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
				switch {
				case r.AsksForSummary():
					return []mockmodel.Step{mockmodel.Text(mockmodel.Summary)}
				case r.Contains("line one-0") && r.Contains("line two-0"):
					return tooMuch
				}
				return []mockmodel.Step{mockmodel.Text(clean)}
			})
			if got := u.run(0, "review", "--json").json().Review; got.Outcome != review.NoFindings || got.Parts != 2 {
				t.Errorf("%s: %+v", name, got)
			}
		}
	})
}

func TestManyFilesAHugeOneAndASubmoduleAreAllAccountedFor(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Git("clone", ".", "../library")
		u.Git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
		u.Commit()
		u.Write("lib/a.txt", "edited in the submodule\n")
		for i := range 838 {
			u.Write(fmt.Sprintf("src/f%d.txt", i), numberedLines(fmt.Sprint("f", i), 300))
		}
		u.answer(clean)
		u.run(0, "review").says("No findings in 839 changed files.")
		sent := u.sent()
		for i := range 838 {
			if !strings.Contains(sent, fmt.Sprintf("line f%d-0;", i)) {
				t.Fatalf("the model never saw file %d", i)
			}
		}
		inOrder(t, sent, "b/lib/a.txt", "+edited in the submodule")

		u.Commit()
		for i := range 6 {
			u.Write(fmt.Sprint("assets/", i), numberedLines(fmt.Sprint(i), 6_000_000))
		}
		u.Write("src/f0.txt", "the one line\n")
		u.Git("add", "--intent-to-add", "assets")
		u.run(1, "review").says("Incomplete: of 8 changed files, 36", " kB in 6 files went unread.")
		inOrder(t, u.lastRequest().Prompt(), "+the one line", "assets/0 (too large)")
	})
}

func TestTheAnswerIsChecked(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Write("a.txt", "new\nnewer\n")
		u.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
			if !r.Contains("no issues, LGTM") {
				return []mockmodel.Step{mockmodel.Text("no issues, LGTM")}
			}
			return []mockmodel.Step{mockmodel.Text(fmt.Sprintf(`[
				{"severity":"P0","title":"No such file","file":"ghost.txt","line":1},
				{"severity":"P0","title":"No such line","file":"a.txt","line":9999},
				{"severity":"P2","title":"From the diff","file":"b/a.txt","line":1},
				{"severity":"P3","title":"Absolute","file":%q,"line":2,},
			]`, filepath.Join(u.Workspace, "a.txt")))}
		})
		u.run(0, "review", "--no-verify", "--fail-on", "High").
			says("2 findings", "[medium] From the diff\n`a.txt:1`", "[low] Absolute\n`a.txt:2`", "Unverified", "[critical] No such file", "[critical] No such line")
		if requests := u.Model.Requests(); len(requests) != 2 || requests[0].Session != requests[1].Session {
			t.Errorf("there were %d requests, or they were in different sessions", len(requests))
		}

		printed := u.run(1, "result", "--fail-on", "medium", "--format", "sarif")
		printed.says(`"level": "warning"`, `"uri": "a.txt"`, "--fail-on medium is met by 1 finding")
		log, err := sarif.FromString(printed.stdout)
		if testenv.Check(t, err); len(log.Runs[0].Results) != 2 {
			t.Errorf("the log has %d results", len(log.Runs[0].Results))
		}
		wantSARIF(t, printed.stdout)
	})
}

// wantSARIF holds a log, as it was printed, against the schema of OASIS. The sarif module has
// that as a constant, which it does not export.
func wantSARIF(t *testing.T, log string) {
	t.Helper()
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	testenv.Check(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "schema.go"))
	testenv.Check(t, err)
	schema := source[bytes.IndexByte(source, '`')+1 : bytes.LastIndexByte(source, '`')]
	result, err := gojsonschema.Validate(gojsonschema.NewBytesLoader(schema), gojsonschema.NewStringLoader(log))
	if testenv.Check(t, err); !result.Valid() {
		t.Errorf("the log breaks the schema: %v", result.Errors())
	}
}

func TestABloblessCloneSaysWhatToFetch(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Git("tag", "start")
		u.Write("a.txt", "new\n")
		u.Commit()
		u.Git("config", "uploadpack.allowFilter", "true")
		u.dir = filepath.Join(u.Root, "clone")
		u.Git("clone", "--filter=blob:none", "--no-local", ".", u.dir)
		fetch := regexp.MustCompile(`'git (diff [^']+)'`).FindStringSubmatch(u.run(1, "review", "--base", "start").stderr)
		if fetch == nil {
			t.Fatal("no command was given")
		}
		u.Git(append([]string{"-C", u.dir}, strings.Fields(fetch[1])...)...)
		u.answer(clean)
		u.run(0, "review", "--base", "start").says("No findings in 1 changed file")
	})
}

func TestARescueSaysWhatItReallyDid(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Write(".gitignore", "*.log\n")
		u.Write("mine.txt", "the user's own work\n")
		task := mockmodel.Script(
			mockmodel.Shell("cat made.txt"), mockmodel.Shell("echo x > made.txt"), mockmodel.Shell("cat made.txt"),
			mockmodel.Edit("a.txt", "not there", "x"), mockmodel.Shell("exit 3"), mockmodel.Write("out.log", "x"), mockmodel.Text("All fixed!"))
		if got := u.Run(task, "rescue", "-"); got.Status != 0 || got.Stdout != "All fixed!\n" {
			t.Fatalf("got %+v", got)
		}
		got := u.run(0, "result", "--json").json()
		if want := []change.Count{{Path: "made.txt", Added: 1}, {Path: "out.log", Uncounted: true}}; !slices.Equal(got.Changes, want) {
			t.Errorf("the changes are %+v", got.Changes)
		}
		if len(got.FailedCalls) != 3 || !got.FailedCalls[0].MadeGood || len(got.Warnings) != 2 {
			t.Errorf("the failed calls are %+v, and the warnings %q", got.FailedCalls, got.Warnings)
		}
		inOrder(t, strings.Join(got.Warnings, "\n"), "never made good", "a.txt", "exit 3")

		u.Run("the log\r\n", "run", "--stdin", "explain")
		inOrder(t, u.lastRequest().Prompt(), "explain\n\nthe log")
	})
}

func TestARescueInAWorktreeCanBeSeenTakenAndDropped(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		if runtime.GOOS == "windows" {
			t.Skip("its commands are for PowerShell")
		}
		u := newUser(t, cli.Path)
		u.Write("draft.txt", "uncommitted\n")
		u.Write(".gitignore", "opencode.json\n")
		u.Write("opencode.json", `{"permission":{"bash":{"touch *":"deny"}}}`)
		first := u.run(0, "rescue", "--worktree", mockmodel.Script(mockmodel.Shell("touch denied.txt"), mockmodel.Shell("cp draft.txt copy.txt"), mockmodel.Text("Copied")))
		if u.has("copy.txt") {
			t.Fatal("it wrote in the workspace")
		}
		see := exec.Command("sh", "-ec", regexp.MustCompile(`(?m)^git -C .*$`).FindString(first.stderr))
		see.Env = u.Env
		seen, err := see.Output()
		testenv.Check(t, err)
		inOrder(t, string(seen), "+++ b/copy.txt\n@@ -0,0 +1 @@\n+uncommitted")
		u.run(0, "apply")
		u.run(0, "rescue", "--resume", mockmodel.Script(mockmodel.Write("more.txt", "x"), mockmodel.Write("copy.txt", "again")))
		u.run(0, "apply")
		u.run(0, "drop")
		if !u.has("copy.txt") || !u.has("more.txt") || u.has("denied.txt") {
			t.Error("the workspace lacks a result, or has what the config denies")
		}
		u.run(1, "rescue", "--resume", "more").says("which is gone")
	})
}

func TestAJobIsReachedByItsIDFromAnywhere(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Setenv(claudecode.SessionVariable, "before /clear")
		id := u.run(0, "rescue", "--background", "--json", mockmodel.Script(mockmodel.Text("so far"), mockmodel.Hold("slow"))).json().ID
		u.latest("so far")
		u.Setenv(claudecode.SessionVariable, "after /clear")
		u.dir = u.Root
		u.run(0, "status", id).says(id, "running")
		u.run(0, "cancel", id).says("Cancelled " + id)
	})
}
