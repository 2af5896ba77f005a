package relay_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/relay"
)

func TestOnlyFoldersWithoutAChatCountTowardsTheWarmingLimit(t *testing.T) {
	c := relaytest.New(t, relay.Config{})
	c.FromClient(acp.NewRequest("hello", acp.MethodInitialize, struct{}{}))
	var want []string
	warm := func(dir string, loads bool) {
		t.Helper()
		c.Do(func() { c.Warm(dir) })
		c.Until(func() bool { return !c.Warming() })
		if loads {
			want = append(want, filepath.Clean(dir))
			c.Until(func() bool { return slices.Equal(c.Warmed, want) })
		}
	}
	c.Until(func() bool { return len(c.ToClient) > 0 })
	for _, dir := range []string{"/w", "/a", "/b", "/c"} {
		warm(dir, true)
	}
	warm("/one too many", false)
	c.Open("chat") // in /w
	warm("/w", false)
	warm("/a", false)
	warm("/d", true)
}
