package sim_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{"puppet": obey, "sleeper": func() int { time.Sleep(time.Hour); return 0 }})
}

// An order is one thing that a test makes the puppet plugin do.
type order struct {
	Stdout, Stderr []byte
	CloseStdout    bool
	Spawn          string
	Detach         bool // the spawned program leaves the process group and the environment
	Exit           *int
}

// obey is the puppet: it passes its input to the test and follows orders.
func obey() int {
	test, err := net.Dial("tcp", os.Getenv("PUPPETEER"))
	if err != nil {
		return 1
	}
	go func() {
		_, _ = io.Copy(test, os.Stdin)
		_ = test.(*net.TCPConn).CloseWrite()
	}()
	for orders := json.NewDecoder(test); ; {
		var o order
		if orders.Decode(&o) != nil {
			return 1
		}
		switch {
		case o.Exit != nil:
			return *o.Exit
		case o.CloseStdout:
			err = os.Stdout.Close()
		case o.Spawn != "":
			child := exec.Command(o.Spawn)
			if o.Detach {
				child.SysProcAttr, child.Env = detached, []string{}
			}
			err = child.Start()
		case o.Stderr != nil:
			_, err = os.Stderr.Write(o.Stderr)
		default:
			_, err = os.Stdout.Write(o.Stdout)
		}
		if err != nil {
			return 1
		}
	}
}

// A puppet is the test's end of the plugin.
type puppet struct {
	t    *testing.T
	conn net.Conn
}

const registration = `{"jsonrpc":"2.0","method":"ora/register","params":{"emits":["agent/acp"],
	"methods":["agent/start","agent/stop","agent/list_models","agent/discover","effect/coordinate","effect/reactivate","effect/verify_ready"]}}`

func frame(payload string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(payload)+1))) + "\x01" + payload
}

func acpFrame(message string) string {
	return frame(`{"jsonrpc":"2.0","method":"agent/acp","params":` + message + `}`)
}

func updateFrame(update string) string {
	return acpFrame(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":` + update + `}}`)
}

func chunk(text string) string {
	return `{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}}`
}

// launchWith launches a puppet that begins by printing greeting.
func launchWith(t *testing.T, config sim.Config, greeting string) (*sim.Host, *puppet, error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	defer listener.Close()
	config.Plugin = sim.Direct(testenv.Double(t, "puppet"))
	config.Env = environ.Current().With("PUPPETEER", listener.Addr().String()).With("GORACE", "atexit_sleep_ms=0")
	if config.TimeScale == 0 {
		config.TimeScale = 6
	}
	p := &puppet{t: t}
	accepted := background(func() (err error) {
		if p.conn, err = listener.Accept(); err != nil {
			return err
		}
		t.Cleanup(func() { p.conn.Close() })
		return json.NewEncoder(p.conn).Encode(order{Stdout: []byte(greeting)})
	})
	host, err := sim.Launch(testenv.Context(t), config)
	listener.Close()
	<-accepted
	if err == nil {
		t.Cleanup(host.Close)
	}
	return host, p, err
}

// launch returns a host whose agent has been started.
func launch(t *testing.T, config sim.Config) (*sim.Host, *puppet) {
	t.Helper()
	host, p, err := launchWith(t, config, frame(registration))
	testenv.Check(t, err)
	started := background(func() error { return host.StartAgent(t.Context()) })
	p.answer(p.expect("agent/start"), `{"protocol":"acp","acpVersion":1}`)
	testenv.Check(t, <-started)
	return host, p
}

// chat returns a host with the session "s".
func chat(t *testing.T, config sim.Config) (*sim.Host, *sim.Session, *puppet) {
	t.Helper()
	host, p := launch(t, config)
	var session *sim.Session
	opened := background(func() (err error) {
		session, err = host.NewSession(t.Context(), "/workspace")
		return err
	})
	p.answer(p.expect("session/new"), `{"sessionId":"s"}`)
	testenv.Check(t, <-opened)
	return host, session, p
}

func background(do func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return done
}

func (p *puppet) do(o order) {
	p.t.Helper()
	testenv.Check(p.t, json.NewEncoder(p.conn).Encode(o))
}

func (p *puppet) print(frames ...string) {
	p.t.Helper()
	p.do(order{Stdout: []byte(strings.Join(frames, ""))})
}

// A message is one from the host, unwrapped if it is ACP.
type message struct {
	ID                    json.RawMessage
	Method                string
	Params, Result, Error json.RawMessage
	raw                   string
	isACP                 bool
}

func (p *puppet) next() message {
	p.t.Helper()
	testenv.Check(p.t, p.conn.SetReadDeadline(time.Now().Add(time.Minute)))
	var length uint32
	testenv.Check(p.t, binary.Read(p.conn, binary.BigEndian, &length))
	data := make([]byte, length)
	_, err := io.ReadFull(p.conn, data)
	testenv.Check(p.t, err)
	outer := message{raw: string(data[1:])}
	testenv.Check(p.t, json.Unmarshal(data[1:], &outer))
	if outer.Method != "agent/acp" {
		return outer
	}
	inner := message{raw: string(outer.Params), isACP: true}
	testenv.Check(p.t, json.Unmarshal(outer.Params, &inner))
	return inner
}

func (p *puppet) expect(method string) message {
	p.t.Helper()
	m := p.next()
	if m.Method != method {
		p.t.Fatalf("the host sent %s, want %s", m.raw, method)
	}
	return m
}

func (p *puppet) answer(request message, result string) {
	p.t.Helper()
	response := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result)
	if request.isACP {
		p.print(acpFrame(response))
	} else {
		p.print(frame(response))
	}
}

// sync returns once the host has handled all that was printed, and fails if
// the host sent anything meanwhile.
func (p *puppet) sync() {
	p.t.Helper()
	p.print(frame(`{"jsonrpc":"2.0","id":"sync","method":"nothing"}`))
	if m := p.next(); string(m.ID) != `"sync"` || !strings.Contains(string(m.Error), "-32601") {
		p.t.Fatalf("the host sent %s", m.raw)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
