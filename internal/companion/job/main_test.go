package job_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{"worker": workerMain, "stillborn": func() int { return 1 }})
}

func workerMain() int {
	if os.Args[1] == "linger" {
		fmt.Println(os.Getpid())
		time.Sleep(time.Hour)
	}
	if err := job.Open(environ.Current(), scripted(environ.Current())).Work(context.Background(), os.Args[2]); err != nil {
		return 1
	}
	return 0
}

// scripted is a kind whose input is the steps to take. Its artefact is a file
// named after the job, which holds each final state it was given.
func scripted(env environ.Env) job.Kind {
	return job.Kind{
		Name: "scripted",
		Run: func(ctx context.Context, w *job.Worker) error {
			for step := range strings.FieldsSeq(w.Input) {
				if err := take(ctx, w, step); err != nil {
					return err
				}
			}
			return nil
		},
		Finish: func(j *job.Job, output string) error {
			path := filepath.Join(state.Dir(env), j.ID)
			before, _ := os.ReadFile(path)
			return os.WriteFile(path, fmt.Appendf(before, "%s %s", j.State, output), 0o600)
		},
	}
}

func take(ctx context.Context, w *job.Worker, step string) (err error) {
	switch step {
	case "fail":
		return errors.New("as told")
	case "panic":
		panic("as told")
	case "gate":
		for gate := filepath.Join(state.Dir(environ.Current()), w.Job.ID+".open"); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if _, err := os.Stat(gate); err == nil {
				break
			}
		}
	case "deaf":
		time.Sleep(time.Hour)
	case "child":
		self, _ := os.Executable()
		child, err := proctree.Local{}.Spawn(proctree.Command{Path: self, Args: []string{"linger"}})
		if err != nil {
			return err
		}
		var pid int
		_, err = fmt.Fscan(child.Stdout(), &pid)
		w.SetData(pid)
		return err
	default:
		w.Print(step)
		w.Report("wrote " + step)
	}
	return err
}

type bench struct {
	*job.Store
	t   *testing.T
	dir string
	env environ.Env
}

func newBench(t *testing.T, settings ...string) bench {
	t.Parallel()
	b := bench{t: t, dir: filepath.Join(t.TempDir(), "mon état")}
	b.env = append(environ.Current().Without("ORA_OPENCODE_MAX_JOBS").With("ORA_OPENCODE_STATE_DIR", b.dir).With("GORACE", "atexit_sleep_ms=0"), settings...)
	b.Store = job.Open(b.env, scripted(b.env))
	b.Program = testenv.Double(t, "worker")
	t.Cleanup(b.dismiss)
	return b
}

// dismiss leaves no worker behind.
func (b bench) dismiss() {
	jobs, _ := b.List(job.Scope{})
	for i, j := range jobs {
		jobs[i], _ = b.Cancel(context.Background(), j.ID)
	}
	for _, j := range jobs {
		if j.PID != 0 && j.ID != "job_1a2b3c" { // The sample's process id is another's by now.
			b.awaitEnd(j.PID)
		}
	}
}

func (b bench) start(steps string) string {
	b.t.Helper()
	j, err := b.Start(job.Spec{Kind: "scripted", Input: steps})
	testenv.Check(b.t, err)
	return j.ID
}

func (b bench) until(id, what string, holds func(job.Job) bool) (j job.Job) {
	b.t.Helper()
	testenv.Eventually(b.t, id+" "+what, func() bool {
		var err error
		j, err = b.Get(id)
		testenv.Check(b.t, err)
		return holds(j)
	})
	return j
}

func (b bench) wrote(id, text string) job.Job {
	b.t.Helper()
	return b.until(id, "has written", func(j job.Job) bool { return j.Activity == "wrote "+text })
}

func (b bench) awaitEnd(pid int) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprint("process ", pid, " is gone"), func() bool { return !fakecli.Alive(pid) })
}

func (b bench) open(id string) {
	testenv.Check(b.t, os.WriteFile(filepath.Join(b.dir, id+".open"), nil, 0o600))
}

// ends checks how a job ends, and that its artefact was written once, and first.
func (b bench) ends(id string, want job.State, output string) job.Job {
	b.t.Helper()
	j, err := b.Wait(testenv.Context(b.t), id, nil)
	testenv.Check(b.t, err)
	artefact, _ := os.ReadFile(filepath.Join(b.dir, id))
	kept, err := b.Output(id)
	if j.State != want || kept != output || err != nil || string(artefact) != fmt.Sprint(want, " ", output) {
		b.t.Errorf("%s is %s (%s) with output %q (%v) and artefact %q; want %s and %q", id, j.State, j.Error, kept, err, artefact, want, output)
	}
	return j
}
