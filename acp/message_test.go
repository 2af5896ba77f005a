package acp_test

import (
	"errors"
	"fmt"
	"testing"

	"go.uber.org/goleak"

	"github.com/ora-space/opencode-agent/acp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func parse(t *testing.T, text string) acp.Message {
	t.Helper()
	m, err := acp.Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%s): %v", text, err)
	}
	return m
}

func TestWellFormedMessagesKeepEveryByte(t *testing.T) {
	for text, kind := range map[string]acp.Kind{
		`{"params":{"z":1.0,"a":"<>&\u003c\/"},"method":"x","id":12345678901234567890,"jsonrpc":"2.0"}`: acp.Request,
		`{ "jsonrpc": "2.0", "method": "x", "extra": [ ] }`:                                             acp.Notification,
		`{"jsonrpc":"2.0","id":"a","result":null}`:                                                      acp.Response,
		`{"jsonrpc":"2.0","id":-1,"error":{"code":-32000,"message":"","data":1e2}}`:                     acp.Response,
	} {
		if m := parse(t, text); string(m.Bytes()) != text || m.Kind() != kind {
			t.Errorf("%s became %s, of kind %d", text, m.Bytes(), m.Kind())
		}
	}
}

func TestFaultyEnvelopesAreMended(t *testing.T) {
	for text, want := range map[string]string{
		`{"jsonrpc":"1.0","method":"x"}`:                                        `{"jsonrpc":"2.0","method":"x"}`,
		`{"id":1,"result":{}}`:                                                  `{"id":1,"result":{},"jsonrpc":"2.0"}`,
		`{"jsonrpc":"2.0","id":null,"method":"x"}`:                              `{"jsonrpc":"2.0","method":"x"}`,
		`{"jsonrpc":"2.0","id":1,"result":2,"error":null}`:                      `{"jsonrpc":"2.0","id":1,"result":2}`,
		`{"jsonrpc":"2.0","id":1,"result":2,"error":{"code":1,"message":"no"}}`: `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"no"}}`,
		`{"jsonrpc":"2.0","id":1,"error":"no"}`:                                 `{"jsonrpc":"2.0","id":1,"error":{"message":"no","code":-32603}}`,
		`{"jsonrpc":"2.0","id":1,"error":{"code":"E","message":"no"}}`:          `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"no"}}`,
		`{"jsonrpc":"2.0","id":1}`:                                              `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"the answer held neither a result nor an error"}}`,
	} {
		if got := parse(t, text).Bytes(); string(got) != want {
			t.Errorf("%s became\n%s, want\n%s", text, got, want)
		}
	}
}

func TestOtherJSONIsNoMessage(t *testing.T) {
	for _, text := range []string{
		``, `[]`, `7`, `{}`, `{"level":"info"}`, `{"id":1,"method":"GET"}`, `{"id":1,"result":"ok"}`, `{"jsonrpc":"2.0"}`,
		`{"jsonrpc":"2.0","ID":1,"Result":{}}`, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`,
	} {
		if m, err := acp.Parse([]byte(text)); err == nil {
			t.Errorf("%s was taken for the message %s", text, m.Bytes())
		}
	}
}

func TestIDsCompareByMeaning(t *testing.T) {
	id := func(raw string) acp.ID { return parse(t, `{"jsonrpc":"2.0","id":`+raw+`,"result":0}`).ID() }
	if id(`1`) != id(`1.0`) || id(`"a"`) != id(`"\u0061"`) {
		t.Error("one id in two spellings differs")
	}
	if id(`1`) == id(`"1"`) || id(`9007199254740993`) == id(`9007199254740992`) {
		t.Error("two ids are taken for one")
	}
}

func TestFailKeepsAWrappedCode(t *testing.T) {
	request := parse(t, `{"jsonrpc":"2.0","id":1.0,"method":"x","params":{"sessionId":"s"}}`).Stub()
	answer := request.Fail(fmt.Errorf("asking: %w", &acp.Error{Code: -32000, Message: "log in"}))
	if want := `{"jsonrpc":"2.0","id":1.0,"error":{"code":-32000,"message":"asking: log in"}}`; string(answer.Bytes()) != want {
		t.Errorf("got %s, want %s", answer.Bytes(), want)
	}
	if failure, ok := errors.AsType[*acp.Error](answer.Err()); !ok || failure.Code != -32000 || answer.Method() != "x" || answer.Session() != "s" {
		t.Errorf("the answer has error %v, method %q and session %q", answer.Err(), answer.Method(), answer.Session())
	}
}

func TestLineIsOneLine(t *testing.T) {
	got := parse(t, "{\n\"jsonrpc\":\"2.0\",\n\"method\":\"a\\nb\"\n}").Line()
	if want := "{ \"jsonrpc\":\"2.0\", \"method\":\"a\\nb\" }\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
