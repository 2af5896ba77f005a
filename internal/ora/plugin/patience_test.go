package plugin

import (
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

func TestOnlyOrasOwnServersBuyMoreTime(t *testing.T) {
	for servers, want := range map[string]time.Duration{
		`[]`:                        setupLimit,
		`[{"name":"ora-opencode"}]`: setupLimit,
		`[{"name":"theirs"},{"name":"ora-opencode"}]`: mcpSetupLimit,
	} {
		if got := patience(acp.NewRequest(1, acp.MethodSessionNew, rawjson.Value(`{"mcpServers":`+servers+`}`))); got != want {
			t.Errorf("with %s the limit is %v, want %v", servers, got, want)
		}
	}
}
