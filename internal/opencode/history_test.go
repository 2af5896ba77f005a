package opencode

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

func TestAHistoryThatIsCutShortIsAnError(t *testing.T) {
	const export = `{"info":{"messages":"not these"},"messages":[{"text":"one"},{"text":" "},{"text":"two"}]`
	for length := range len(export) + 1 {
		stream := json.NewDecoder(strings.NewReader(export[:length]))
		var history []Utterance
		err := seekMember(stream, "messages")
		if err == nil {
			history, err = utterances(stream, func(m rawjson.Value) Utterance { return Utterance{Text: m.Get("text").Text()} })
		}
		if whole := length == len(export); whole != (err == nil) || whole && len(history) != 2 {
			t.Errorf("%s gives %v, %v", export[:length], history, err)
		}
	}
}

func TestHistoryTakesOnlyTheIDOfASession(t *testing.T) {
	for _, id := range []string{"", "--help", "ses_1/../ses_2"} {
		if _, err := new(Process).History(t.Context(), "", id); err == nil || !strings.Contains(err.Error(), "not the id") {
			t.Errorf("%q gives %v", id, err)
		}
	}
}
