package pinned_test

import (
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/ora-space/opencode-agent/internal/dev/pinned"
	v1 "github.com/ora-space/opencode-agent/internal/opencode/v1"
	v2 "github.com/ora-space/opencode-agent/internal/opencode/v2"
)

// The nightly sync moves all three together.
func TestTheBundledOpenCodeIsTheOneThatIsTested(t *testing.T) {
	var lock struct {
		V2 map[string]struct{ Version string }
	}
	if _, err := toml.DecodeFile("../../../bundle/upstream.lock", &lock); err != nil {
		t.Fatal(err)
	}
	if bundled := lock.V2["x86_64-unknown-linux-gnu"].Version; bundled != pinned.V2.Version {
		t.Errorf("the packages bundle %s, and the tests run %s", bundled, pinned.V2.Version)
	}
	for version, tested := range map[string]string{pinned.V1.Version: v1.Generation().Tested, pinned.V2.Version: v2.Generation().Tested} {
		if !strings.HasPrefix(version, tested+".") {
			t.Errorf("the tests run %s, and the adapter takes %s for the newest that is tested", version, tested)
		}
	}
}
