package fakecli_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	// The race detector would add a second to each fake's exit.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	testenv.Main(m, testenv.Programs{testenv.FakeCLI: fakecli.Main})
}

type (
	object = map[string]any
	steps  = []fakecli.Step
)

func install(t *testing.T, config fakecli.Config) fakecli.Fake {
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(config))
	return fake
}

func lastLaunch(t *testing.T, fake fakecli.Fake) fakecli.Launch {
	t.Helper()
	launches, err := fake.ACPLaunches()
	testenv.Check(t, err)
	return launches[len(launches)-1]
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300v, want %.300v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// peer talks to a CLI in lockstep.
type peer struct {
	proctree.Process
	t     *testing.T
	out   *bufio.Reader
	calls int
}

func launch(t *testing.T, fake fakecli.Fake, env ...string) *peer {
	return connect(t, proctree.Command{Path: fake.Path, Args: []string{"acp"}, Env: append(os.Environ(), env...)})
}

func connect(t *testing.T, c proctree.Command) *peer {
	p, err := proctree.Local{}.Spawn(c)
	testenv.Check(t, err)
	watchdog := time.AfterFunc(3*time.Minute, func() { p.Stop(0) })
	t.Cleanup(func() {
		watchdog.Stop()
		p.Stop(0)
	})
	return &peer{Process: p, t: t, out: bufio.NewReader(p.Stdout())}
}

func (p *peer) write(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.Stdin(), line+"\n")
	testenv.Check(p.t, err)
}

func (p *peer) send(m object) {
	p.t.Helper()
	m["jsonrpc"] = "2.0"
	line, err := json.Marshal(m)
	testenv.Check(p.t, err)
	p.write(string(line))
}

func (p *peer) line() string {
	p.t.Helper()
	line, err := p.out.ReadString('\n')
	testenv.Check(p.t, err)
	return strings.TrimSuffix(line, "\n")
}

type message struct {
	ID     json.RawMessage
	Method string
	Result json.RawMessage
	Error  struct{ Code int }
	Params struct {
		Update struct {
			SessionUpdate, ToolCallID string
			Content                   struct{ Text string }
		}
	}
}

func (p *peer) next() (m message) {
	p.t.Helper()
	testenv.Check(p.t, json.Unmarshal([]byte(p.line()), &m))
	return m
}

func (p *peer) request(method string, params object) {
	p.t.Helper()
	p.calls++
	p.send(object{"id": p.calls, "method": method, "params": params})
}

// answer returns the next answer, and the texts and tool calls before it.
func (p *peer) answer() (message, string) {
	p.t.Helper()
	var said []string
	for {
		m := p.next()
		if m.Method == "" {
			return m, strings.Join(said, "|")
		}
		if text := m.Params.Update.Content.Text + m.Params.Update.ToolCallID; text != "" {
			said = append(said, text)
		}
	}
}

func (p *peer) call(method string, params object) message {
	p.t.Helper()
	p.request(method, params)
	m, _ := p.answer()
	return m
}

func opening(session, cwd string) object {
	return object{"sessionId": session, "cwd": cwd, "mcpServers": []any{}}
}

func (p *peer) newSession() string {
	p.t.Helper()
	id := sessionOf(p.t, p.call("session/new", opening("", "/work")))
	equal(p.t, p.next().Params.Update.SessionUpdate, "available_commands_update")
	return id
}

func sessionOf(t *testing.T, m message) string {
	t.Helper()
	var result struct{ SessionID string }
	testenv.Check(t, json.Unmarshal(m.Result, &result))
	return result.SessionID
}

func prompting(session, text string) object {
	return object{"sessionId": session, "prompt": []object{{"type": "text", "text": text}}}
}

func (p *peer) play(session string, script ...fakecli.Step) {
	p.t.Helper()
	p.request("session/prompt", prompting(session, "Please run "+fakecli.Script(script...)+" for me."))
}

func (p *peer) cancel(session string) {
	p.t.Helper()
	p.send(object{"method": "session/cancel", "params": object{"sessionId": session}})
}

func (p *peer) wantTurn(said, stopReason string) {
	p.t.Helper()
	m, got := p.answer()
	equal(p.t, got, said)
	equal(p.t, string(m.Result), `{"stopReason":"`+stopReason+`"}`)
}
