package supervisor_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/relay/supervisor"
)

// A lease makes opening a file block, as a dead mount does. The kernel takes it
// away after 45 s.
func TestAWorkspaceThatCannotBeReadStallsNoOtherChat(t *testing.T) {
	t.Parallel()
	for _, version := range []string{fakecli.V1, fakecli.V2} {
		t.Run(version, func(t *testing.T) {
			c := connect(t, fakecli.Config{Version: version}, supervisor.Config{})
			healthy, stuck := c.open(), t.TempDir()
			config, err := os.Create(filepath.Join(stuck, "opencode.json"))
			testenv.Check(t, err)
			defer config.Close()
			if _, err := unix.FcntlInt(config.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
				t.Skipf("this file system gives no leases: %v", err)
			}

			c.workspace = stuck
			c.play(c.open())
			c.play(healthy)
			testenv.Check(t, c.next(acp.Response).Err())
			testenv.Check(t, c.next(acp.Response).Err())
			if _, err := os.OpenFile(config.Name(), os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
				t.Error("the chats went on only once the file could be read")
			}
		})
	}
}
