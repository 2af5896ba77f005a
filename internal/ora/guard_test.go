package ora

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// relayed is what came of the CLI's output while Ora waited for request 1.
type relayed struct {
	toOra, toCLI []acp.Message
	answered     bool
}

// pass runs the CLI's output through reader, relay, guard and frames, and fails the
// test unless the strict host survives it.
func pass(t *testing.T, output string) (r relayed) {
	t.Helper()
	var stdout reader
	order := loop.New()
	conn := NewConn(order, nil, &stdout, slog.New(slog.DiscardHandler))
	cli := relaytest.New(t, relay.Config{Loop: order, Client: conn})
	cli.Open("s")
	stdout.Reset()
	cli.FromClient(acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "s"}))
	cli.ToAgent = nil

	refuse := func(m acp.Message) { r.toCLI = append(r.toCLI, m) }
	_ = acp.Reader{Limit: 32 << 20, Deliver: cli.Child.Receive, Refuse: refuse, Junk: func([]byte) {}}.Read(strings.NewReader(output))
	cli.Until(func() bool { return conn.Backlog() == 0 })
	r.toCLI = append(r.toCLI, cli.ToAgent...)
	unanswered, err := sim.Judge(stdout.Bytes(), "1")
	if err != nil {
		t.Fatalf("after %.500q: %v", output, err)
	}
	for m, ok := stdout.next(); ok; m, ok = stdout.next() {
		r.toOra = append(r.toOra, m)
	}
	r.answered = len(unanswered) == 0
	return r
}

func update(body string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":` + body + `}}}`
}

func chunk(text string) string {
	return update(`"agent_message_chunk","content":{"type":"text","text":"` + text + `"}`)
}

func permission(id, toolCall, options string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"session/request_permission","params":{"sessionId":"s","toolCall":` + toolCall + `,"options":` + options + `}}`
}

const (
	tool  = `{"toolCallId":"t"}`
	allow = `{"optionId":"once","kind":"allow_once","name":"Allow"}`
)

var (
	untouched = []string{
		chunk(`<>& \u00e9 \ud83d\ude00`),
		update(`"agent_thought_chunk","content":{"type":"image","data":"","mimeType":"image/png"},"future":1.0`),
		update(`"user_message_chunk","content":{"type":"resource","resource":{"uri":"u","blob":""}}`),
		update(`"agent_message_chunk","content":{"type":"resource_link","uri":"u","name":"n"}`),
		update(`"tool_call","toolCallId":"t","title":"","kind":"teleport","content":[7]`),
		update(`"tool_call_update","toolCallId":"t"`),
		update(`"plan","entries":[null]`),
		update(`"usage_update","used":0,"size":18446744073709551615`),
		update(`"current_mode_update","currentModeId":"plan"`),
		update(`"available_commands_update","availableCommands":[]`),
		update(`"config_option_update","configOptions":[]`),
		update(`"session_info_update"`),
		permission(`9223372036854775807`, tool, `[`+allow+`]`),
		`{"jsonrpc":"2.0","method":"_future/thing","params":[1e2]}`,
		`{"jsonrpc":"2.0","id":"a","method":"fs/write_text_file"}`,
		`{"id":1,"jsonrpc":"2.0","result":null}`,
	}
	mended = map[string]string{
		chunk(`half \ud83d`):  chunk(`half \ufffd`),
		chunk("cut \xe2\x82"): chunk("cut \uFFFD"),
		update(`"tool_call","toolCallId":"t","name":"shell"`):                            update(`"tool_call","toolCallId":"t","name":"shell","title":"shell"`),
		update(`"tool_call_update","toolCallId":"t","rawInput":1e999`):                   update(`"tool_call_update","toolCallId":"t","rawInput":1e308`),
		permission(`0`, tool, `[{"kind":"maybe"},{"optionId":"a","kind":"allow_once"}]`): permission(`0`, tool, `[{"optionId":"a","kind":"allow_once","name":"a"}]`),
		`{"jsonrpc":"2.0","id":1.0,"result":{}}`:                                         `{"jsonrpc":"2.0","id":1,"result":{}}`,
	}
	dropped = []string{
		update(`"notice"`), update(`"plan"`), update(`"tool_call","title":"x"`), update(`"current_mode_update"`),
		update(`"agent_message_chunk","content":{"type":"video"}`), update(`"agent_message_chunk","content":{"type":"text"}`),
		update(`"usage_update","used":-1,"size":1`), update(`"usage_update","used":1.5,"size":1`),
		`{"jsonrpc":"2.0","method":"session/update"}`,
		`{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"session_info_update"}}}`,
		`{"jsonrpc":"2.0","id":2,"result":{}}`, `{"jsonrpc":"2.0","id":"1","result":{}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`,
	}
	refused = []string{
		permission(`0`, `{}`, `[`+allow+`]`), permission(`0`, tool, `null`), permission(`0`, tool, `[{"kind":"maybe"}]`),
		permission(`1.5`, tool, `[`+allow+`]`), permission(`9223372036854775808`, tool, `[`+allow+`]`),
	}
)

func TestWhatOraCanReadPassesUntouched(t *testing.T) {
	for _, message := range untouched {
		if r := pass(t, message); len(r.toOra) != 1 || string(r.toOra[0].Bytes()) != message {
			t.Errorf("%s did not pass as it was", message)
		}
	}
}

func TestWhatCanBeMendedIs(t *testing.T) {
	for message, want := range mended {
		if r := pass(t, message); len(r.toOra) != 1 || string(r.toOra[0].Bytes()) != want {
			t.Errorf("%s did not become %s", message, want)
		}
	}
	deep := update(`"tool_call_update","toolCallId":"t","rawOutput":` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + `,"status":"completed"`)
	if r := pass(t, deep); len(r.toOra) != 1 || r.toOra[0].Text("params", "update", "status") != "completed" {
		t.Error("an update with deeply nested output was lost")
	}
}

func TestWhatCannotBeMendedIsDropped(t *testing.T) {
	for _, message := range dropped {
		if r := pass(t, message); len(r.toOra)+len(r.toCLI) != 0 {
			t.Errorf("%s was not simply dropped", message)
		}
	}
	for _, message := range refused {
		if r := pass(t, message); len(r.toOra) != 0 || len(r.toCLI) != 1 || r.toCLI[0].Err() == nil {
			t.Errorf("the CLI got no error for %s", message)
		}
	}
	if r := pass(t, strings.Repeat(`{"jsonrpc":"2.0","id":1,"result":{}}`+"\n", 2)); len(r.toOra) != 1 {
		t.Errorf("Ora got %d answers to one request", len(r.toOra))
	}
}

func TestOnlyTheMessagePastOrasLimitSuffers(t *testing.T) {
	filling := func(message string) string { return strings.Repeat("x", maxMessage-len(message)) }
	largest := chunk(filling(chunk("")))
	if r := pass(t, largest); len(r.toOra) != 1 || string(r.toOra[0].Bytes()) != largest {
		t.Error("the largest message that fits was changed")
	}
	// Repairing the one bad byte makes this one too large.
	if r := pass(t, chunk("\xff"+filling(chunk("x")))); len(r.toOra) != 1 || !bytes.Contains(r.toOra[0].Bytes(), []byte("cut short")) {
		t.Error("too large an update was not trimmed")
	}
	r := pass(t, `{"jsonrpc":"2.0","id":1,"result":"`+filling("")+`"}`)
	if !r.answered || r.toOra[0].Err() == nil || !strings.Contains(r.toOra[0].Err().Error(), "16 MiB") {
		t.Error("too large an answer did not fail its request")
	}
}

func samples() []string {
	all := slices.Concat(untouched, dropped, refused, []string{chunk("a") + "\n" + chunk("b")})
	for message := range mended {
		all = append(all, message)
	}
	slices.Sort(all)
	return all
}

// survives is the property: whatever the CLI prints, Ora lives, and an answer
// that follows still arrives.
func survives(t *testing.T, output string) {
	if r := pass(t, output+"\n"+`{"jsonrpc":"2.0","id":1,"result":{}}`); !r.answered {
		t.Fatalf("after %q the request was never answered", output)
	}
}

func TestOraSurvivesMangledOutput(t *testing.T) {
	random, all := rand.New(rand.NewPCG(3, 4)), samples()
	splices := []string{"", "\n", `"`, `\`, "{", "}", "null", "1e999", `\ud83d`, "\xff", `"id":1,`, `"error":null,`, `"method":7,`, `"params":{},`, `"update":0,`}
	for range 10_000 {
		output := all[random.IntN(len(all))] + all[random.IntN(len(all))][:random.IntN(2)*30]
		for range random.IntN(4) {
			at := random.IntN(len(output) + 1)
			if comma := strings.IndexByte(output[at:], ','); comma >= 0 && random.IntN(2) == 0 {
				at += comma + 1
			}
			output = output[:at] + splices[random.IntN(len(splices))] + output[min(at+random.IntN(2)*random.IntN(9), len(output)):]
		}
		survives(t, output)
	}
}

func FuzzGuard(f *testing.F) {
	for _, sample := range samples() {
		f.Add(sample)
	}
	f.Fuzz(survives)
}
