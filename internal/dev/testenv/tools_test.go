package testenv_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestAMissingToolSkipsUnlessItIsRequired(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	testenv.Check(t, err)
	for require, want := range map[string]string{"": "--- SKIP", "1": "--- FAIL"} {
		tests := exec.Command(self, "-test.v", "-test.run=OneScriptServesBothGenerations/V2")
		tests.Env = environ.Current().Without("ORA_OPENCODE_TEST_V2").With("ORA_OPENCODE_TEST_REQUIRE", require)
		output, _ := tests.CombinedOutput()
		if !strings.Contains(string(output), want) || !strings.Contains(string(output), "run scripts/test") {
			t.Errorf("want %s and the way to get the tool, got:\n%s", want, output)
		}
	}
}
