package acp_test

import (
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ora-space/opencode-agent/acp"
)

type sifted struct{ delivered, refused, junk []string }

func sift(t *testing.T, stream io.Reader) (s sifted) {
	t.Helper()
	err := acp.Reader{
		Limit:   1 << 20,
		Deliver: func(m acp.Message) { s.delivered = append(s.delivered, string(m.Bytes())) },
		Refuse:  func(m acp.Message) { s.refused = append(s.refused, string(m.Bytes())) },
		Junk:    func(text []byte) { s.junk = append(s.junk, string(text)) },
	}.Read(stream)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAMessageIsRecoveredFromBehindJunk(t *testing.T) {
	const message = `{"jsonrpc":"2.0","id":1,"result":{"text":"é } \" { \\"}}`
	for _, junk := range []string{
		"", "\n\r\n", "\ufeff", "\x1b]0;proj: ready\a", "partial", "{", "{\n", `"`, `\`, `{"a":`, `{"level":"info"}`,
		`{"inner":{"jsonrpc":"2.0","method":"quoted"}} `, "\xe2\x82", `[1,2]`,
	} {
		got := sift(t, iotest.OneByteReader(strings.NewReader(junk+message+"\r\n"+junk+message)))
		if !slices.Equal(got.delivered, []string{message, message}) || got.refused != nil {
			t.Errorf("behind %q: %+v", junk, got)
		}
		if want := strings.TrimSpace(junk); want != "" && !slices.Equal(got.junk, []string{want, want}) {
			t.Errorf("behind %q, the junk is %q", junk, got.junk)
		}
	}
}

func TestMessagesOnOneLineKeepTheirOrder(t *testing.T) {
	a, b := `{"jsonrpc":"2.0","method":"a"}`, `{"jsonrpc":"2.0","method":"b"}`
	if got := sift(t, strings.NewReader(a+"log"+b+"\x1b[0m\n")); !slices.Equal(got.delivered, []string{a, b}) {
		t.Errorf("got %+v", got)
	}
}

func TestAChunkThatOnlyLooksLikeTheLastIsReadInFull(t *testing.T) {
	chunk := func(text string) string {
		return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}}}}`
	}
	for _, text := range []string{``, `longer than the first`, `\ud83d`, `\`, `a","type":"image`, `"`} {
		var got []acp.Message
		reader := acp.Reader{Limit: 1 << 20, Deliver: func(m acp.Message) { got = append(got, m) }, Junk: func([]byte) {}}
		if err := reader.Read(strings.NewReader(chunk("first") + "\n" + chunk(text) + "\n")); err != nil {
			t.Fatal(err)
		}
		want := []acp.Message{got[0]}
		if alone, err := acp.Parse([]byte(chunk(text))); err == nil {
			want = append(want, alone)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the chunk with %s reads differently after another", text)
		}
	}
}

func TestNobodyWaitsForABrokenMessage(t *testing.T) {
	got := sift(t, strings.NewReader(`log {"jsonrpc":"2.0","id":1,"result":{"text":"cut of
{"jsonrpc":"2.0","id":2,"method":"ask","params":{"n":NaN}}
{"jsonrpc":"2.0","result":{},"id":3`))
	failure := func(id string) []string {
		return []string{`{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-32603,"message":"the message was not valid JSON"}}`}
	}
	if !slices.Equal(got.delivered, failure("1")) || !slices.Equal(got.refused, failure("2")) {
		t.Errorf("got %+v; an id that may be cut short must fail nothing", got)
	}
}

type endless byte

func (b endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(b)
	}
	return len(p), nil
}

// watched records the heap's peak while it is read.
type watched struct {
	io.Reader
	reads int
	peak  uint64
}

func (w *watched) Read(p []byte) (int, error) {
	if w.reads++; w.reads%64 == 0 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		w.peak = max(w.peak, stats.HeapAlloc)
	}
	return w.Reader.Read(p)
}

func TestOverlongLinesCostBoundedMemory(t *testing.T) {
	long := func(before string, filler endless, after string) io.Reader {
		return io.MultiReader(strings.NewReader(before), io.LimitReader(filler, 24<<20), strings.NewReader(after+"\n"))
	}
	stream := &watched{Reader: io.MultiReader(
		long(`{"jsonrpc":"2.0","result":"`, 'x', `","id":1}`),
		long(`{"jsonrpc":"2.0","id":2,"method":"ask","params":`, '[', ``),
		long(`{"jsonrpc":"2.0","method":"tell","params":{"text":"`, 'x', `","status":"completed"}}`),
	)}
	got := sift(t, stream)
	const tooLarge = `,"error":{"code":-32603,"message":"the message was larger than the limit of 1 MiB"}}`
	if len(got.delivered) != 2 || got.delivered[0] != `{"jsonrpc":"2.0","id":1`+tooLarge || !strings.HasSuffix(got.delivered[1], `","status":"completed"}}`) {
		t.Errorf("delivered %.200q", got.delivered)
	}
	if !slices.Equal(got.refused, []string{`{"jsonrpc":"2.0","id":2` + tooLarge}) {
		t.Errorf("refused %q", got.refused)
	}
	if stream.peak > 12<<20 {
		t.Errorf("the heap reached %d MiB", stream.peak>>20)
	}
}
