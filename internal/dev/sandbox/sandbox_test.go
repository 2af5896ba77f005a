package sandbox_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
)

func newSandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New(t.TempDir(), "http://127.0.0.1:1/v1")
	if err != nil {
		t.Fatal(err)
	}
	return box
}

func TestNothingOfTheUsersGetsIn(t *testing.T) {
	secrets := []string{"ANTHROPIC_API_KEY", "OPENCODE_CONFIG", "HTTPS_PROXY", "ORA_OPENCODE_STATE_DIR"}
	for _, name := range secrets {
		t.Setenv(name, "the user's")
	}
	box := newSandbox(t)
	for _, name := range secrets {
		if box.Env.Get(name) != "" {
			t.Errorf("%s got in", name)
		}
	}
	env := box.Env
	for _, dir := range []string{env.Home(), env.ConfigHome(), env.DataHome(), env.CacheHome(), env.StateHome(), env.Get("TMPDIR"), box.Workspace} {
		if _, err := os.Stat(dir); err != nil || !strings.HasPrefix(dir, box.Root) {
			t.Errorf("%s is no folder of the sandbox: %v", dir, err)
		}
	}
}

func TestConfigureMergesAndRemoves(t *testing.T) {
	box := newSandbox(t)
	if err := box.Configure(`{"provider":{"mock":{"models":{"m2":null,"m3":{}}}},"permission":{"bash":"ask"}}`); err != nil {
		t.Fatal(err)
	}
	var config struct {
		Model      string
		Permission struct{ Bash string }
		Provider   struct {
			Mock struct{ Models map[string]any }
		}
	}
	content, _ := os.ReadFile(box.ConfigFile())
	if err := json.Unmarshal(content, &config); err != nil {
		t.Fatal(err)
	}
	models := config.Provider.Mock.Models
	if config.Model != sandbox.DefaultModel || config.Permission.Bash != "ask" || len(models) != 2 || models["m1"] == nil || models["m3"] == nil {
		t.Errorf("the config is %s", content)
	}
	if box.Configure(`{permission}`) == nil {
		t.Error("a patch that is no JSON was accepted")
	}
}
