package session

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

func TestAHistoryThatIsCutShortIsAnError(t *testing.T) {
	const export = `{"info":{"messages":"not these"},"messages":[{"text":"one"},{"text":" "},{"text":"two"}]`
	for length := range len(export) + 1 {
		stream := json.NewDecoder(strings.NewReader(export[:length]))
		var history []opencode.Utterance
		err := SeekMember(stream, "messages")
		if err == nil {
			history, err = ReadMessages(stream, func(m Part) opencode.Utterance { return opencode.Utterance{Text: m.Text} })
		}
		if whole := length == len(export); whole != (err == nil) || whole && len(history) != 2 {
			t.Errorf("%s gives %v, %v", export[:length], history, err)
		}
	}
}
