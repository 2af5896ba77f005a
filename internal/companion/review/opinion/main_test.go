package opinion_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/chat/run/readonly"
	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakecli.Main})
}

const twoFindings = "Here it is:\n```json\n" + `{"summary": "Not yet.", "findings": [
	{"severity": "low", "title": "Untidy", "body": "Tidy it.", "file": "a.txt", "line": 1, "confidence": "low"},
	{"severity": "Critical", "title": "Loses data", "body": "Keep it.", "file": "a.txt", "line": 2, "confidence": "high"}]}` + "\n```"

// user is someone at a terminal, in a repository with one commit.
type user struct {
	*testenv.Rig
	t       *testing.T
	adapter string
	dir     string
}

func newUser(t *testing.T, cliPath string) *user {
	u := &user{Rig: testenv.NewRig(t, cliPath), t: t, adapter: testenv.Double(t, testenv.Adapter)}
	u.dir = u.Workspace
	u.Write("a.txt", "old\nolder\n")
	u.Commit()
	t.Cleanup(func() {
		jobs, _ := u.store().List(job.Scope{})
		for i, j := range jobs {
			jobs[i], _ = u.store().Cancel(testenv.Context(t), j.ID)
		}
		for _, j := range jobs { // They may share a worker.
			u.awaitEnd(j.PID)
		}
	})
	return u
}

func newFakeUser(t *testing.T) (*user, fakecli.Fake) {
	t.Parallel()
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(fakecli.Config{}))
	return newUser(t, fake.Path), fake
}

func (u *user) store() *job.Store { return job.Open(u.Env, opinion.Kinds(nil)...) }

func (u *user) awaitEnd(pid int) {
	u.t.Helper()
	testenv.Eventually(u.t, "a process is gone", func() bool { return pid == 0 || !fakecli.Alive(pid) })
}

// latest waits until the newest job has produced text.
func (u *user) latest(text string) (j job.Job) {
	u.t.Helper()
	testenv.Eventually(u.t, "a job has said "+text, func() bool {
		jobs, _ := u.store().List(job.Scope{})
		if len(jobs) == 0 {
			return false
		}
		j = jobs[0]
		output, _ := u.store().Output(j.ID)
		return strings.Contains(output, text)
	})
	return j
}

// command is not run through proctree, which would reap the workers with it.
func (u *user) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(testenv.Context(u.t), u.adapter, args...)
	command.Dir, command.Env = u.dir, u.Env
	return command
}

type reply struct {
	t              *testing.T
	stdout, stderr string
}

// run runs the adapter, and checks its exit status.
func (u *user) run(status int, args ...string) reply {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	command := u.command(args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState.ExitCode() != status {
		u.t.Fatalf("%.100q ended with %v, want status %d:\n%s%s", args, err, status, &stdout, &stderr)
	}
	return reply{u.t, stdout.String(), stderr.String()}
}

func (r reply) says(pieces ...string) {
	r.t.Helper()
	inOrder(r.t, r.stdout+r.stderr, pieces...)
}

func inOrder(t *testing.T, text string, pieces ...string) {
	t.Helper()
	rest := text
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", piece, text)
		}
	}
}

type printed struct {
	ID, Kind, Error, Model, Output string
	State                          string `json:"status"`
	Session                        string `json:"sessionId"`
	StopReason                     string
	Partial                        bool
	Review                         review.Result
	Jobs                           []printed
	Warnings                       []string
	Changes                        []change.Count
	FailedCalls                    []struct {
		Detail   string
		Exit     int
		MadeGood bool
	}
}

func (r reply) json() (p printed) {
	r.t.Helper()
	testenv.Check(r.t, json.Unmarshal([]byte(r.stdout), &p))
	return p
}

func (u *user) has(name string) bool {
	_, err := os.Stat(filepath.Join(u.Workspace, name))
	return err == nil
}

func (u *user) lastRequest() mockmodel.Request {
	requests := u.Model.Requests()
	return requests[len(requests)-1]
}

// tool calls one of a reviewer's.
func tool(name string, args mockmodel.Args) mockmodel.Step {
	return mockmodel.MCP(readonly.ServerName, name, args)
}
