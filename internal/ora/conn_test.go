package ora

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo answers a call with its params once it is released, and keeps what is relayed.
type echo struct {
	relayed  []string
	released chan struct{}
}

func (e *echo) Relay(m acp.Message) { e.relayed = append(e.relayed, string(m.Bytes())) }

func (e *echo) Call(method string, params json.RawMessage) func() (any, error) {
	return func() (any, error) {
		<-e.released
		if method == "fail" {
			return nil, errors.Join(&acp.Error{Code: -32001, Message: "missing"})
		}
		return params, nil
	}
}

func frames(payloads ...string) (stream []byte) {
	for _, payload := range payloads {
		stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(payload)+1)), frameJSON)
		stream = append(stream, payload...)
	}
	return stream
}

// serve answers calls only after the input has ended, and returns the answers.
func serve(t *testing.T, input []byte) (handler *echo, answers []string, err error) {
	var out bytes.Buffer
	handler = &echo{released: make(chan struct{})}
	conn := NewConn(loop.New(), iotest.HalfReader(bytes.NewReader(input)), &out, slog.New(slog.DiscardHandler))
	if err := conn.Register(struct{}{}, handler); err != nil {
		t.Fatal(err)
	}
	err = <-conn.Ended()
	close(handler.released)
	conn.Close()
	for out.Len() > 0 {
		payload, err := readFrame(&out)
		if err != nil || !json.Valid(payload) {
			t.Fatalf("we wrote the frame %q: %v", payload, err)
		}
		answers = append(answers, string(payload))
	}
	slices.Sort(answers[1:])
	return handler, answers[1:], err
}

var oddFrames = []string{
	``, `[]`, `log`, `{"level":"info"}`, "\ufeff{}", `{"jsonrpc":"2.0","id":1.5,"method":"x"}`,
	`{"jsonrpc":"2.0","id":-1,"result":0}`, `{"jsonrpc":"2.0","id":9,"error":{"code":"E"}}`,
	`{"jsonrpc":"2.0","method":"agent/acp"}`, `{"jsonrpc":"2.0","method":"agent/acp","params":[]}`,
}

func TestTheLengthCountsTheTypeByte(t *testing.T) {
	var got reader
	if err := NewConn(loop.New(), nil, &got, slog.Default()).write([]byte("{}")); err != nil || got.String() != "\x00\x00\x00\x03\x01{}" {
		t.Errorf("{} travels as % x: %v", got.Bytes(), err)
	}
}

func TestOddFramesEndNothingAndTheLastAnswersAreWritten(t *testing.T) {
	const inner = `{"id":1.0,"params":{"b":"<>&","a":1e0},"method":"x","jsonrpc":"2.0"}`
	handler, answers, err := serve(t, frames(append(slices.Clone(oddFrames),
		`{"params":`+inner+`,"method":"agent/acp","jsonrpc":"2.0"}`,
		`{"jsonrpc":"2.0","id":1,"method":"echo","params":7}`, `{"jsonrpc":"2.0","id":2,"method":"fail"}`,
		`{"jsonrpc":"2.0","method":"ora/shutdown"}`, `{"jsonrpc":"2.0","id":3,"method":"too late"}`)...))
	want := []string{`{"id":1,"result":7,"jsonrpc":"2.0"}`, `{"id":2,"error":{"code":-32001,"message":"missing"},"jsonrpc":"2.0"}`}
	if err != nil || !slices.Equal(answers, want) || !slices.Equal(handler.relayed, []string{inner}) {
		t.Errorf("ended with %v, answered %q, relayed %q", err, answers, handler.relayed)
	}
}

func TestBrokenFramingIsReported(t *testing.T) {
	for input, want := range map[string]string{
		`{"jsonrpc":"2.0"}`:          "not Ora's frames",
		"\x00\x00\x00\x00\x01":       "not Ora's frames",
		"\x00\x00\x00\x03\x02{}":     "not Ora's frames",
		"\x01\x00\x00\x01\x01":       "not Ora's frames",
		"\x00\x00\x00\x09\x01{}":     "2 bytes into a frame of 8",
		"\x00\x00\x00\x03\x01{}\x00": "unexpected EOF",
	} {
		if _, _, err := serve(t, []byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q ended with %v, want %q", input, err, want)
		}
	}
}

// keepsServing is the property: any bytes end the input without a panic or a
// hang, and no payload keeps the call after it from being answered.
func keepsServing(t *testing.T, data []byte) {
	_, _, _ = serve(t, data)
	_, answers, err := serve(t, frames(string(data), `{"jsonrpc":"2.0","id":"last","method":"echo","params":"alive"}`))
	shutDown := bytes.Contains(data, []byte("shutdown")) || bytes.Contains(data, []byte(`\u`))
	if err != nil || !shutDown && !slices.Contains(answers, `{"id":"last","result":"alive","jsonrpc":"2.0"}`) {
		t.Fatalf("after %q: ended with %v, answered %q", data, err, answers)
	}
}

func TestAnyInputIsSurvived(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		data := []byte(oddFrames[random.IntN(len(oddFrames))])
		if random.IntN(2) == 0 {
			data = frames(string(data), `{"jsonrpc":"2.0","id":1,"method":"echo"}`)
		}
		if len(data) > 0 {
			data[random.IntN(len(data))] = byte(random.IntN(256))
		}
		keepsServing(t, data)
	}
}

func FuzzFrames(f *testing.F) {
	for _, payload := range append(oddFrames, `{"jsonrpc":"2.0","id":1,"method":"echo","params":{"a":[1]}}`) {
		f.Add([]byte(payload))
		f.Add(frames(payload))
	}
	f.Fuzz(keepsServing)
}

// reader is an Ora that takes everything at once.
type reader struct{ bytes.Buffer }

func (r *reader) TryWrite(b []byte) int {
	n, _ := r.Write(b)
	return n
}

// next returns the first ACP message that it has not returned yet.
func (r *reader) next() (acp.Message, bool) {
	payload, err := readFrame(r)
	if err != nil {
		return acp.Message{}, false
	}
	m, err := acp.Parse(payload[len(relayOpen) : len(payload)-len(relayClose)])
	return m, err == nil
}
