package cli

import (
	"context"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

func TestAnInterruptedExaminationBlamesNothing(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	env := environ.Env{"ORA_OPENCODE_BIN=absent", "ORA_OPENCODE_STATE_DIR=" + t.TempDir()}
	for _, command := range []string{"models", "doctor", "setup"} {
		var said strings.Builder
		a := &app{env: env, stdout: &said, stderr: &said}
		if status := a.execute(ctx, []string{command}); status != statusFailed || said.String() != "ora-opencode: interrupted\n" {
			t.Errorf("%s ended with %d, and said %q", command, status, &said)
		}
	}
}
