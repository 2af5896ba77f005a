package contract_test

import (
	"os"
	"path/filepath"
	"testing"
)

// Windows has no keeper. There an adapter of the release starts today's executable
// as a janitor, which removes a folder when its stdin ends.
func TestTodaysJanitorServesTheRelease(t *testing.T) {
	u := newUser(t)
	scratch := filepath.Join(u.Root, "scratch")
	u.Write(filepath.Join(scratch, "litter"), "")
	u.Setenv("ORA_OPENCODE_JANITOR", scratch)
	u.run(0)
	if _, err := os.Stat(scratch); err == nil {
		t.Error("the scratch folder is left")
	}
}
