package ora

import (
	"encoding/json"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
)

func TestANewerKindOfUpdatePassesOnlyIfOraDeclaresIt(t *testing.T) {
	notice := acp.NewUpdate("s", map[string]string{"sessionUpdate": "notice"})
	for capabilities, passes := range map[string]bool{`{"session":{"notices":{}}}`: true, `{"session":{"compaction":{}}}`: false} {
		initialize := acp.NewRequest(1, acp.MethodInitialize, map[string]json.RawMessage{"clientCapabilities": json.RawMessage(capabilities)})
		if _, err := mend(notice, declaredKinds(initialize)); (err == nil) != passes {
			t.Errorf("with %s: %v", capabilities, err)
		}
	}
}
