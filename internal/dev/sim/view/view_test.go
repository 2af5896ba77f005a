package view

import (
	"fmt"
	"strings"
	"testing"
)

func TestFoldFollowsOrasRules(t *testing.T) {
	var messages [][]byte
	for update := range strings.Lines(`{"sessionUpdate":"agent_message_chunk","messageId":"m","content":{"text":"One "}}
{"sessionUpdate":"tool_call","toolCallId":"a","kind":"edit","title":"x","status":"completed","content":[{"type":"diff","path":"/w/a","oldText":"two\n","newText":"2\n"}]}
{"sessionUpdate":"tool_call","toolCallId":"b","kind":"edit","title":"y","status":"completed","content":[{"type":"diff","path":"/w/a","oldText":"six\n","newText":"6\n7\n"}]}
{"sessionUpdate":"tool_call","toolCallId":"c","kind":"edit","title":"z","status":"completed","locations":[{"path":"/w/new"}],"rawInput":{"content":"1\n"}}
{"sessionUpdate":"tool_call","toolCallId":"d","kind":"execute","title":"seq","content":[{"type":"content","content":{"text":"1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n13\n14\n15"}}]}
{"sessionUpdate":"agent_message_chunk","messageId":"m","content":{"text":"message"}}
{"sessionUpdate":"agent_message_chunk","content":{"text":"Hidden"},"_meta":{"opencode/child-session":{"id":"s","title":"Look"}}}
{"sessionUpdate":"usage_update","used":0,"size":10}`) {
		messages = append(messages, []byte(`{"method":"session/update","params":{"update":`+update+`}}`))
	}
	got := Fold(append(messages, []byte(`{"error":{"code":-32603,"message":"never shown"}}`))).Text(Style{Dir: "/w"})
	var shown strings.Builder
	for i := range 14 {
		fmt.Fprintln(&shown, "    │", i+1)
	}
	want := "One message\n▸ ✓ Edit: x\n▸ ✓ Edit: y\n▸ ✓ Edit: new\n▾ - Command: seq\n" + shown.String() +
		"    │ (1 more lines)\n▸ Subagent: Look\n! An internal error occurred.\nEdited: a +2 -1\nEdited: new +1 -0\nContext: 0 of 10\n"
	if got != want {
		t.Errorf("the view is\n%s\nwant\n%s", got, want)
	}
}
