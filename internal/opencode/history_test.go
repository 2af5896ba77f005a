package opencode

import (
	"strings"
	"testing"
)

func TestHistoryTakesOnlyTheIDOfASession(t *testing.T) {
	for _, id := range []string{"", "--help", "ses_1/../ses_2"} {
		if _, err := new(Process).History(t.Context(), "", id); err == nil || !strings.Contains(err.Error(), "not the id") {
			t.Errorf("%q gives %v", id, err)
		}
	}
}
