package job_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func childOf(t *testing.T, j job.Job) (pid int) {
	t.Helper()
	if err := json.Unmarshal(j.Data, &pid); err != nil || !fakecli.Alive(pid) {
		t.Fatalf("the job has no child: %s", j.Data)
	}
	return pid
}

func kill(t *testing.T, pid int) {
	t.Helper()
	process, err := os.FindProcess(pid)
	testenv.Check(t, err)
	testenv.Check(t, process.Kill())
}

func TestEachWayToEndKeepsTheOutput(t *testing.T) {
	b := newBench(t)
	done, failed, crashed := b.start("all done"), b.start("half fail"), b.start("half panic")
	if !regexp.MustCompile(`^job_[0-9a-f]{6}$`).MatchString(done) {
		t.Errorf("the id is %q", done)
	}
	b.ends(done, job.Completed, "alldone")
	for _, id := range []string{failed, crashed} {
		if j := b.ends(id, job.Failed, "half"); !strings.Contains(j.Error, "as told") {
			t.Errorf("the error is %q", j.Error)
		}
	}
	if j, err := b.Cancel(t.Context(), done); j.State != job.Completed || err != nil {
		t.Errorf("a late cancel gave %s and %v", j.State, err)
	}
	slow, err := b.Start(job.Spec{Kind: "scripted", Input: "half gate", Timeout: time.Millisecond})
	testenv.Check(t, err)
	b.ends(slow.ID, job.TimedOut, "half")
}

func TestAKilledWorkerShowsAsFailedAndFreesItsPlace(t *testing.T) {
	b := newBench(t, "ORA_OPENCODE_MAX_JOBS=1")
	id, next := b.start("child half gate"), b.start("next")
	running := b.wrote(id, "half")
	child := childOf(t, running)
	kill(t, running.PID)
	b.ends(next, job.Completed, "next")
	b.awaitEnd(child)

	var observers sync.WaitGroup
	for range 8 {
		observers.Go(func() {
			if j, err := b.Get(id); j.State != job.Failed || err != nil {
				t.Errorf("it shows as %s, with %v", j.State, err)
			}
		})
	}
	observers.Wait()
	b.ends(id, job.Failed, "half")
}

func TestCancelEndsTheTreeOfAKindThatWillNotStop(t *testing.T) {
	b := newBench(t, "ORA_OPENCODE_MAX_JOBS=1")
	id, queued := b.start("child half deaf"), b.start("never")
	running := b.wrote(id, "half")
	child := childOf(t, running)
	for _, id := range []string{queued, id} {
		if j, err := b.Cancel(testenv.Context(t), id); j.State != job.Cancelled || err != nil {
			t.Errorf("the cancel gave %s and %v", j.State, err)
		}
	}
	b.ends(queued, job.Cancelled, "")
	b.ends(id, job.Cancelled, "half")
	b.awaitEnd(running.PID)
	b.awaitEnd(child)
}

func (b bench) edit(id string, change func(*job.Job)) {
	record := state.File[job.Job]{Path: filepath.Join(b.dir, "jobs", id, "job.json"), Format: 1}
	testenv.Check(b.t, record.Update(func(j *job.Job) error { change(j); return nil }))
}

func TestAJobWhoseWorkerHasNotComeYet(t *testing.T) {
	b := newBench(t)
	b.Program = testenv.Double(t, "stillborn")
	late, cancelled := b.start("x"), b.start("x")
	if j, _ := b.Get(late); j.State != job.Queued {
		t.Errorf("it is %s at once", j.State)
	}
	b.edit(late, func(j *job.Job) { j.Created = j.Created.Add(-2 * time.Minute) })
	b.ends(late, job.Failed, "")
	_, err := b.Cancel(t.Context(), cancelled)
	testenv.Check(t, err)

	// When the worker does come, it finds nothing to do.
	for id, want := range map[string]job.State{late: job.Failed, cancelled: job.Cancelled} {
		if err := b.Work(t.Context(), id); err == nil {
			t.Error("a finished job was taken up")
		}
		b.ends(id, want, "")
	}

	b.Program = filepath.Join(b.dir, "absent")
	_, err = b.Start(job.Spec{Kind: "scripted"})
	if jobs, _ := b.List(job.Scope{}); err == nil || len(jobs) != 2 {
		t.Errorf("a worker that cannot start gave %v, and left %d jobs", err, len(jobs))
	}
}

func TestTwentyAtOnceRunInOrderWithinTheCap(t *testing.T) {
	const places = 3
	b := newBench(t)
	var starting sync.WaitGroup
	for range 20 {
		starting.Go(func() {
			if _, err := b.Start(job.Spec{Kind: "scripted", Input: "mine gate"}); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	queue, err := state.File[[]string]{Path: filepath.Join(b.dir, "jobs", "queue.json"), Format: 1}.Load()
	if len(queue) != 20 || err != nil {
		t.Fatalf("the queue is %q, with %v", queue, err)
	}
	for _, id := range queue {
		b.until(id, "has its worker", func(j job.Job) bool { return j.PID != 0 })
	}
	// The newest of the running always ends first, so the first two stay.
	for len(queue) > 0 {
		running := queue[:min(places, len(queue))]
		for _, id := range running {
			b.wrote(id, "mine")
		}
		for _, id := range queue[len(running):] {
			if j, _ := b.Get(id); j.State != job.Queued {
				t.Fatalf("%s is %s out of turn", id, j.State)
			}
		}
		last := len(running) - 1
		b.open(queue[last])
		b.ends(queue[last], job.Completed, "mine")
		queue = slices.Delete(queue, last, last+1)
	}
}

func TestJobsShareAWorkerThatEndsWithTheLast(t *testing.T) {
	b := newBench(t)
	first, second := b.start("one gate"), b.start("two gate")
	worker := b.wrote(first, "one").PID
	if other := b.wrote(second, "two").PID; other != worker {
		t.Errorf("the workers are %d and %d", worker, other)
	}
	_, err := b.Cancel(testenv.Context(t), first)
	testenv.Check(t, err)
	b.ends(first, job.Cancelled, "one")
	b.open(second)
	b.ends(second, job.Completed, "two")
	b.awaitEnd(worker)
}

func TestIDsAndSettingsAreChecked(t *testing.T) {
	b := newBench(t)
	chosen := job.Spec{ID: "elegant-blue-tiger", Kind: "scripted"}
	_, err := b.Start(chosen)
	testenv.Check(t, err)
	if _, err := b.Start(chosen); !errors.Is(err, job.ErrTaken) {
		t.Errorf("the same id again gave %v", err)
	}
	b.ends(chosen.ID, job.Completed, "")
	for _, id := range []string{"..", "../jobs/" + chosen.ID, chosen.ID + "/.", chosen.ID + "\n", "nul", "queue.json", strings.Repeat("a-", 40) + "a"} {
		if _, err := b.Get(id); !errors.Is(err, job.ErrNotFound) {
			t.Errorf("getting %q gave %v", id, err)
		}
		if _, err := b.Start(job.Spec{ID: id, Kind: "scripted"}); err == nil {
			t.Errorf("a job was named %q", id)
		}
	}
	if _, err := job.Open(b.env).Get(chosen.ID); !errors.Is(err, job.ErrNotFound) {
		t.Errorf("a store of other kinds gave %v", err)
	}
	_, err = job.Open(b.env.With("ORA_OPENCODE_MAX_JOBS", "0"), scripted(b.env)).Start(job.Spec{Kind: "scripted"})
	if err == nil || !strings.Contains(err.Error(), `ORA_OPENCODE_MAX_JOBS is "0"`) {
		t.Errorf("a cap of 0 gave %v", err)
	}
}

func TestStoredJobsAreReadScopedAndPruned(t *testing.T) {
	b := newBench(t)
	jobs := filepath.Join(b.dir, "jobs")
	testenv.Check(t, os.CopyFS(jobs, os.DirFS("testdata/format1")))
	testenv.Check(t, state.WriteFile(filepath.Join(jobs, "job_future", "job.json"), []byte(`{"format":2}`)))
	for scope, want := range map[job.Scope]int{
		{Workspace: "/code/app"}:                        1,
		{Workspace: "/code/other"}:                      0,
		{Conversation: "ses_a", Workspace: "/anywhere"}: 1,
		{Conversation: "ses_b", Workspace: "/code/app"}: 0,
	} {
		found, err := b.List(scope)
		if len(found) != want || err == nil || !strings.Contains(err.Error(), "update ora-opencode") {
			t.Errorf("%v sees %v, with %v", scope, found, err)
		}
	}
	j, _ := b.Get("job_1a2b3c")
	if output, _ := b.Output(j.ID); j.State != job.TimedOut || j.Timeout != time.Minute || j.Ended.Sub(j.Started) != time.Minute || output != "so far\n" {
		t.Errorf("the sample is %+v, with %q", j, output)
	}

	running := b.start("half gate")
	b.wrote(running, "half")
	old := time.Now().Add(-job.KeptFor - time.Minute)
	stays := map[string]bool{"job_1a2b3c": false, "job_future": true, running: true}
	for id := range stays {
		testenv.Check(t, os.Chtimes(filepath.Join(jobs, id), old, old))
	}
	b.ends(b.start(""), job.Completed, "")
	for id, want := range stays {
		if _, err := os.Stat(filepath.Join(jobs, id)); (err == nil) != want {
			t.Errorf("after pruning, %s: %v", id, err)
		}
	}
}

func TestAJobThatDiedUnseenIsNotPrunedBeforeItIsFinished(t *testing.T) {
	b := newBench(t)
	id := b.start("half gate")
	pid := b.wrote(id, "half").PID
	worker, err := os.FindProcess(pid)
	testenv.Check(t, err)
	testenv.Check(t, worker.Kill())
	b.awaitEnd(pid)
	old := time.Now().Add(-job.KeptFor - time.Minute)
	testenv.Check(t, os.Chtimes(filepath.Join(b.dir, "jobs", id), old, old))

	if found, err := b.List(job.Scope{}); len(found) != 1 {
		t.Fatalf("the jobs are %v, with %v", found, err)
	}
	b.ends(id, job.Failed, "half")
}
