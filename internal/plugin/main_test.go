package plugin_test

import (
	"testing"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/fakecli"
	"github.com/ora-space/opencode-agent/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakecli.Main})
}
