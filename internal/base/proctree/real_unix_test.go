//go:build unix

package proctree

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/proctable"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestRealCLILeavesNothingWhenItsOwnersGroupIsKilledMidCommand(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(`{"permission":{"bash":"allow"}}`)
		owner := exec.Command(self, role("relay", map[int]string{1: "eof", 2: "signal"}[cli.Major], cli.Path, "acp").Args...)
		owner.Dir, owner.Env, owner.SysProcAttr = rig.Workspace, rig.Env, ownSession()
		stdin, stdout := must(owner.StdinPipe()), must(owner.StdoutPipe())
		check(owner.Start())
		defer func() {
			_ = owner.Process.Kill()
			_ = owner.Wait()
		}()
		send := func(m acp.Message) { must(stdin.Write(m.Line())) }
		client := acp.NewClient(send)
		go func() {
			deliver := func(m acp.Message) { client.Take(m) }
			_ = acp.Reader{Limit: 1 << 20, Deliver: deliver, Refuse: send, Junk: func([]byte) {}}.Read(stdout)
			client.Close(os.ErrProcessDone)
		}()

		var session schema.Session
		testenv.Check(t, client.Call(testenv.Context(t), acp.MethodInitialize, map[string]int{"protocolVersion": 1}, nil))
		testenv.Check(t, client.Call(testenv.Context(t), acp.MethodSessionNew, schema.InDir(rig.Workspace, ""), &session))
		script := mockmodel.Script(mockmodel.Shell(`trap '' TERM HUP; sleep 300 & : > running; wait`))
		send(acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: session.SessionID, Blocks: []schema.Block{schema.Text(script)}}))
		testenv.Eventually(t, "the command runs", func() bool { return exists(filepath.Join(rig.Workspace, "running")) })

		all := (&family{session: owner.Process.Pid}).members(proctable.All())
		if len(all) < 4 {
			t.Fatalf("want a keeper, the CLI, a shell and sleep; found %+v", all)
		}
		killGroup(owner.Process)
		testenv.Eventually(t, "all of them are gone", func() bool {
			return !slices.ContainsFunc(all, func(e proctable.Entry) bool { return fakecli.Alive(e.Pid) })
		})
	})
}
