package contract_test

// After an upgrade, an adapter of the release starts today's executable as its
// worker, and today's commands meet the release's workers. They talk through a job's
// folder. Each test here plays the release's side, with the files in testdata/worker:
// copies of what its ora-opencode wrote at each step, on the fake CLI.

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// job is what these tests need of a job.json.
type job struct {
	ID, State string
	Timeout   time.Duration
	Started   time.Time
	PID       int
	Question  *struct{ ID string }
}

func decodeJob(t *testing.T, text string) job {
	t.Helper()
	return decode[struct{ Data job }](t, text).Data
}

// hold takes a lock file, until it is unlocked or the test ends.
func (u *user) hold(path string) *flock.Flock {
	u.t.Helper()
	testenv.Check(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	lock := flock.New(path)
	testenv.Check(u.t, lock.Lock())
	u.t.Cleanup(func() { lock.Close() })
	return lock
}

// record reads a job.json under the lock of its folder, as the release does.
func (u *user) record(id string) string {
	u.t.Helper()
	defer u.hold(u.state("jobs", id, ".lock")).Close()
	return read(u.t, u.state("jobs", id, "job.json"))
}

// store writes a job.json under that lock, and returns the job's id.
func (u *user) store(record string) string {
	u.t.Helper()
	id := decodeJob(u.t, record).ID
	defer u.hold(u.state("jobs", id, ".lock")).Close()
	u.Write(u.state("jobs", id, "job.json"), record)
	return id
}

func (u *user) job(id string) job {
	u.t.Helper()
	return decodeJob(u.t, u.record(id))
}

// awaitWorkers returns when no worker is left to write in the test's folders.
func (u *user) awaitWorkers() {
	locks, err := filepath.Glob(u.state("jobs", "*", "worker.lock"))
	testenv.Check(u.t, err)
	for _, lock := range locks {
		u.hold(lock).Close()
	}
}

// wantRecord compares a job.json with the one that the release had at that step.
func (u *user) wantRecord(id, kind, step string) {
	u.t.Helper()
	varying := []string{"started", "ended", "pid", "session", "activity", "question.id"}
	wantAll(u.t, kind+" "+step, u.record(id), u.sample("worker", kind, step+".json"), varying...)
}

// enqueue does what the release does before it starts a worker.
func (u *user) enqueue(kind string) (id string) {
	id = u.store(u.sample("worker", kind, "queued.json"))
	u.Write(u.state("jobs", id, "input.txt"), u.sample("worker", kind, "input.txt"))
	u.Write(u.state("jobs", "queue.json"), u.sample("worker", kind, "queue.json"))
	return id
}

// startWorker starts today's worker as the release does: with the job's id, and an
// environment that names the state folder and the CLI.
func (u *user) startWorker(id string) *exec.Cmd {
	worker := exec.CommandContext(testenv.Context(u.t), testenv.Double(u.t, testenv.Adapter), "job-worker", id)
	worker.Dir, worker.Env = u.Root, u.Env
	testenv.Check(u.t, worker.Start())
	return worker
}

func TestTodaysWorkerDoesTheReleasesJobs(t *testing.T) {
	for kind, asked := range map[string][]string{
		"review":             {"+new", "logo.png"},
		"adversarial-review": {"+new", "the cache"},
		"rescue":             {"mend it", "mock/m2", `"high"`},
		"delegation":         {"look around", `"explore"`},
	} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			u.configure(answering(fakecli.Say("Done.")))
			id := u.enqueue(kind)
			testenv.Check(t, u.startWorker(id).Wait())

			u.wantRecord(id, kind, "completed")
			if today, release := read(t, u.state("jobs", id, "output.txt")), u.sample("worker", kind, "output.txt"); today != release {
				t.Errorf("the output is %q, and in the release %q", today, release)
			}
			launches, err := u.fake.ACPLaunches()
			testenv.Check(t, err)
			var sent strings.Builder
			for _, launch := range launches {
				for _, m := range launch.Received {
					sent.Write(m.Params)
				}
			}
			wantIn(t, sent.String(), asked...)
		})
	}
}

func TestTodaysWorkerAsksTheReleaseAndHeedsItsCancel(t *testing.T) {
	u := newUser(t)
	u.configure(answering(fakecli.AskPermission(), fakecli.Gate("never")))
	id := u.enqueue("attended")
	u.hold(u.state("jobs", id, "listener.lock"))
	worker := u.startWorker(id)

	testenv.Eventually(t, "the worker asks", func() bool { j := u.job(id); return j.Question != nil || j.State == "failed" })
	u.wantRecord(id, "attended", "asking")
	probe := flock.New(u.state("jobs", id, "worker.lock"))
	if free, err := probe.TryRLock(); free || err != nil {
		t.Errorf("the worker does not hold its lock (%v), so the release takes it for dead", err)
	}
	probe.Close()

	answer := u.sample("worker", "attended", "answered.json")
	if question := u.job(id).Question; question != nil {
		u.store(strings.Replace(answer, decodeJob(t, answer).Question.ID, question.ID, 1))
	}
	testenv.Eventually(t, "the CLI has the answer", func() bool { return read(t, u.state("jobs", id, "output.txt")) != "" })
	wantIn(t, read(t, u.state("jobs", id, "output.txt")), u.sample("worker", "attended", "output.txt"))
	u.wantRecord(id, "attended", "running")

	u.Write(u.state("jobs", id, "cancel"), "")
	testenv.Check(t, worker.Wait())
	u.wantRecord(id, "attended", "cancelled")
}

// playWorker leaves a job as the release's worker has it in the middle of its work.
func (u *user) playWorker() (id string, alive *flock.Flock) {
	id = u.enqueue("attended")
	u.store(u.sample("worker", "attended", "running.json"))
	u.Write(u.state("jobs", id, "output.txt"), u.sample("worker", "attended", "output.txt"))
	return id, u.hold(u.state("jobs", id, "worker.lock"))
}

func TestTodaysCommandsFollowAndCancelTheReleasesWorker(t *testing.T) {
	u := newUser(t)
	id, alive := u.playWorker()
	wantAll(t, "result", u.run(1, "result", id, "--json"), u.sample("printed", "running.json"))

	cancel := program{u, testenv.Adapter, testenv.Double(t, testenv.Adapter)}.command("cancel", id)
	testenv.Check(t, cancel.Start())
	testenv.Eventually(t, "the worker is told to stop", func() bool {
		_, err := os.Stat(u.state("jobs", id, "cancel"))
		return err == nil || u.job(id).State != "running"
	})
	u.wantRecord(id, "attended", "running")
	u.store(u.sample("worker", "attended", "cancelled.json"))
	alive.Close()
	testenv.Check(t, cancel.Wait())
	wantAll(t, "result", u.run(1, "result", id, "--json"), `{"status": "cancelled"}`)
}

func TestTodaysJobWaitsForTheReleasesWorkerToDie(t *testing.T) {
	u := newUser(t)
	u.Setenv("ORA_OPENCODE_MAX_JOBS", "1")
	old, alive := u.playWorker()
	id := decode[job](t, u.run(0, "rescue", "--fresh", "--background", "--json", "next")).ID
	wantAll(t, "queue.json", read(t, u.state("jobs", "queue.json")), `{"format": 1, "data": ["`+old+`", "`+id+`"]}`)
	testenv.Eventually(t, "the new worker is there", func() bool { return u.job(id).PID != 0 })
	wantAll(t, "status", u.run(0, "status", id, "--json"), `{"jobs": [{"status": "queued"}]}`)

	died := time.Now()
	alive.Close()
	u.run(0, "result", "--wait", id)
	u.awaitWorkers()
	if started := u.job(id).Started; started.Before(died) {
		t.Errorf("the job started %v before there was a place", died.Sub(started))
	}
	wantAll(t, "result", u.run(1, "result", old, "--json"), `{"status": "failed"}`)
}
