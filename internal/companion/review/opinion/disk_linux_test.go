package opinion_test

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// A limit of 0 on the size of files makes each write fail, as on a full disk.
func TestAFullDiskHidesNoJobAndNoOutput(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.run(0, "rescue", "--background", mockmodel.Script(mockmodel.Text("so far"), mockmodel.Hold("slow"), mockmodel.Text("lost")))
		running := u.latest("so far")
		testenv.Check(t, unix.Prlimit(running.PID, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
		u.Model.Release("slow")
		u.awaitEnd(running.PID)

		full := exec.Command("sh", "-c", `ulimit -f 0; "$0" status; "$0" result`, u.adapter)
		full.Dir, full.Env = u.dir, u.Env
		output, _ := full.CombinedOutput() // A failed job's result exits with 1.
		inOrder(t, string(output), running.ID, "failed", "so far", "is full")
		u.run(1, "result").says("so far", "is full")
	})
}
