package ask

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

func TestWhatAMessageSays(t *testing.T) {
	for want, texts := range map[verb][]string{
		verbAllow:   {"/allow", "／ALLOW", "/opencode:allow", "Yes.", "“ok”", "好的。", "可以！"},
		verbAlways:  {"/allow always", "/allow  Always"},
		verbUnclear: {"/allow but not to main", "/alow"},
		verbDeny:    {"/deny", "no", "不行", "yes?", "yes, but not to main", "/allowance", ""},
	} {
		for _, text := range texts {
			if got := parseWords(text).verb; got != want {
				t.Errorf("%q says %d, want %d", text, got, want)
			}
		}
	}
}

func TestAnswersToQuestions(t *testing.T) {
	const params = `{"requestedSchema":{"properties":{
		"q0":{"type":"string","oneOf":[{"const":"Red"},{"const":"Blue"},{"const":"1"}]},"q0_custom":{},
		"q1":{"type":"array","items":{"anyOf":[{"const":"Large"},{"const":"Round"}]}},"q1_custom":{}}}}`
	for text, want := range map[string]string{
		"2 1":                `{"q0":"Blue","q1":["Large"]}`,
		"“blue”\r\n１，round":  `{"q0":"Blue","q1":["Large","Round"]}`,
		"1; round":           `{"q0":"1","q1":["Round"]}`,
		"Hmm, neither":       `{"q0_custom":"Hmm, neither","q1_custom":"Hmm, neither"}`,
		"/deny too early":    `{"q0_custom":"too early","q1_custom":"too early"}`,
		"9\n2":               `{"q0_custom":"9","q1":["Round"]}`,
		"whatever you think": `{"q0_custom":"whatever you think","q1_custom":"whatever you think"}`,
	} {
		var got string
		request := &Request{form: parseForm(rawjson.Value(params)), reply: func(a Answer) { got = string(a.content) }}
		if answerQuestions([]*Request{request}, parseWords(text)); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestACommandStaysText(t *testing.T) {
	input := json.RawMessage(`{"command":"echo\n` + "```" + `\n**safe**\u202e\r; rm x","workdir":"sub"}`)
	got := describePermissions([]*Request{{Call: schema.ToolCall{Kind: schema.KindCommand, Input: input}}}, "w")
	if want := "````\n# in " + filepath.Join("w", "sub") + "\necho\n```\n**safe**\\u202e\\r; rm x\n````"; !strings.Contains(got, want) {
		t.Errorf("the message is\n%s", got)
	}
}
