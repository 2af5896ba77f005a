package mend_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/chat/mend"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

func newChat(t *testing.T) mend.Chat {
	return mend.Chat{Record: record.Open(t.TempDir(), "s"), Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

// request has texts of the user's and the model's in turn.
func request(texts ...string) opencode.ModelRequest {
	var messages []map[string]string
	for i, text := range texts {
		messages = append(messages, map[string]string{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return opencode.ModelRequest{Body: json.RawMessage(rawjson.Encode(map[string]any{"model": "m", "messages": messages}))}
}

// refuse plays a provider that takes no request with a text in it. It reports whether a change was found.
func refuse(chat mend.Chat, r opencode.ModelRequest, text string) bool {
	for r.Status = 400; ; r.Step++ {
		changed, _ := chat.Answer(r)
		if changed.Body == "" {
			return false
		}
		if !strings.Contains(changed.Body, text) {
			r.Taken, r.Needed = true, true
			chat.Answer(r)
			return true
		}
	}
}

func TestManyMendsCostALongRequestLittleMoreThanOne(t *testing.T) {
	chat := newChat(t)
	var texts []string
	for i := range 1001 {
		texts = append(texts, fmt.Sprintf("(text %d)", i))
	}
	var costs []float64
	for i := 1; i < 20; i += 2 {
		if !refuse(chat, request(texts[i-1:i+2]...), texts[i]) {
			t.Fatalf("%s was not found", texts[i])
		}
		long := request(texts...)
		costs = append(costs, testing.AllocsPerRun(1, func() { chat.Answer(long) }))
	}
	if sent, _ := chat.Answer(request(texts...)); strings.Count(sent.Body, "(text ") != len(texts)-len(costs) {
		t.Errorf("%d of the texts are sent", strings.Count(sent.Body, "(text "))
	}
	if costs[len(costs)-1] > 1.5*costs[0] {
		t.Errorf("the allocations grow with the mends: %v", costs)
	}
}

func TestALaterMendAppliesToWhatAnEarlierOneHasMade(t *testing.T) {
	chat := newChat(t)
	r := request("one", "(start) "+strings.Repeat("x", 2000)+" (middle) "+strings.Repeat("x", 2000), "two")
	for _, refused := range []string{"(middle)", "(start)"} {
		next := r
		if sent, _ := chat.Answer(r); sent.Body != "" {
			next.Body = json.RawMessage(sent.Body)
		}
		refuse(chat, next, refused)
		if sent, _ := chat.Answer(r); sent.Body == "" || strings.Contains(sent.Body, refused) {
			t.Errorf("%s is still sent", refused)
		}
	}
}

func TestAReviewThatIsAskedAgainKeepsItsChange(t *testing.T) {
	change := strings.Repeat("+ a line\n", 500) + "(the bug)" + strings.Repeat("+ a line\n", 500)
	for _, keeps := range []bool{false, true} {
		chat := newChat(t)
		chat.KeepsPrompts = keeps
		if cut := refuse(chat, request(change, "It looks fine.", "Answer in JSON."), "(the bug)"); cut == keeps {
			t.Errorf("with KeepsPrompts %t, the change was cut: %t", keeps, cut)
		}
	}
}
