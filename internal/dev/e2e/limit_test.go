package e2e_test

import (
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Only an editor or a command can send so much: Ora's frames end at 16 MiB.
func TestAMessageThatWouldKillV2IsRefused(t *testing.T) {
	t.Parallel()
	fake, ctx := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}, testenv.Context(t)
	testenv.Check(t, fake.Configure(fakecli.Config{Version: fakecli.V2}))
	process, err := launcher(t, testenv.NewRig(t, fake.Path), testenv.RealCLI{Path: fake.Path}).Start(ctx, opencode.Options{})
	testenv.Check(t, err)
	defer stop(process)

	err = process.Call(ctx, "_echo", strings.Repeat("x", 32<<20), nil)
	if err == nil || !strings.Contains(err.Error(), "less than 32 MiB") {
		t.Errorf("the call ended with %v", err)
	}
	testenv.Check(t, process.Call(ctx, "_echo", struct{}{}, nil))
}
