package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// patience is how long the adapter gets, on the fake clock, to do what it did when it was recorded.
const patience = 20 * time.Second

// Player is the recorded OpenCode. Use it inside a bubble of [synctest].
type Player struct {
	// Edit changes the files, at the moment when an editing tool did.
	Edit func()

	gate          http.Handler
	authorization string
	entries       []entry
	version       string

	mu      sync.Mutex
	process *process
	stream  *io.PipeWriter
	inbox   []acp.Message // from the adapter, and not yet matched with an entry
	next    int           // the entry that is being played
	// waiting has the adapter's calls that await their entry, by route.
	waiting map[string]chan string
}

// NewPlayer reads a recording for a sandbox at root, and moves the fake clock to its start.
func NewPlayer(recording, root string) *Player {
	entries := parse(strings.ReplaceAll(recording, rootMark, strings.TrimPrefix(root, "/")))
	p := &Player{entries: entries[1:], waiting: map[string]chan string{}}
	var began int64
	_, _ = fmt.Sscan(entries[0].text, &p.version, &began) // Without them, the adapter refuses the CLI.
	time.Sleep(time.Until(time.UnixMilli(began)))
	return p
}

// Play plays the recording at its own pace. It calls cue with each [Recorder.Cue], and stops if that returns false.
func (p *Player) Play(cue func(name string) bool) error {
	ids := map[acp.ID]acp.ID{} // the adapter's, by the recorded
	var clock time.Duration
	for i, e := range p.entries {
		time.Sleep(e.at - clock)
		clock = e.at
		synctest.Wait()
		p.locked(func() { p.next = i })
		m, _ := acp.Parse([]byte(e.text)) // Only two kinds of entry are messages.
		switch e.kind {
		case cued:
			if !cue(e.text) {
				return nil
			}
		case sent:
			var match acp.Message
			if !p.await(func() bool { return p.take(m, &match) }) && !p.process.hasEnded() {
				return fmt.Errorf("the adapter never sent %.200s", e.text)
			}
			if m.Kind() == acp.Request {
				ids[m.ID()] = match.ID()
			}
		case received:
			if m.Kind() == acp.Response {
				m = m.With(json.RawMessage(cmp.Or(ids[m.ID()], m.ID())), "id")
			}
			_, _ = p.process.output.Write(m.Line()) // The adapter may have finished.
		case streamed:
			var stream *io.PipeWriter
			if p.await(func() bool { stream = p.stream; return stream != nil }) {
				_, _ = fmt.Fprintf(stream, "data: %s\n\n", e.text) // Likewise.
			}
		case answered:
			p.answer(e.text)
		case gated:
			p.passGate(e.text)
		}
	}
	synctest.Wait()
	return nil
}

func (p *Player) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *Player) await(holds func() bool) (held bool) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		synctest.Wait()
		if p.locked(func() { held = holds() }); held {
			break
		}
	}
	return held
}

// take removes from the inbox the message that stands for a recorded one.
func (p *Player) take(recorded acp.Message, match *acp.Message) bool {
	i := slices.IndexFunc(p.inbox, func(m acp.Message) bool {
		return m.Method() == recorded.Method() && (m.Kind() != acp.Response || m.ID() == recorded.ID())
	})
	if i >= 0 {
		*match = p.inbox[i]
		p.inbox = slices.Delete(p.inbox, i, i+1)
	}
	return i >= 0
}

// action matches the routes that make OpenCode do something. Any other only asks, and may be called at any time.
var action = regexp.MustCompile(`^POST .*/(command|wait|permission|reply|interrupt|abort)$`)

func split(text string) (route, answer string) {
	fields := strings.SplitN(text, " ", 3)
	return fields[0] + " " + fields[1], fields[2]
}

// answer ends an action at the moment when OpenCode did.
func (p *Player) answer(text string) {
	route, answer := split(text)
	if action.MatchString(route) && p.await(func() bool { return p.waiting[route] != nil }) {
		p.locked(func() {
			p.waiting[route] <- answer
			delete(p.waiting, route)
		})
	}
}

// ServeGate implements [opencode.GateServer].
func (p *Player) ServeGate(gate http.Handler) (string, func(), error) {
	p.locked(func() { p.gate = gate })
	return "127.0.0.1:1", func() {}, nil
}

func (p *Player) passGate(text string) {
	call := schema.Read[opencode.ToolCall]([]byte(text))
	if call.Done && live.KindOf(call.Tool) == schema.KindEdit {
		p.Edit()
	}
	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(text))
	request.Header.Set("Authorization", p.authorization)
	p.gate.ServeHTTP(httptest.NewRecorder(), request)
}

// RoundTrip implements [http.RoundTripper].
func (p *Player) RoundTrip(request *http.Request) (*http.Response, error) {
	if isStream(request.URL.Path) {
		return p.openStream(request.Context())
	}
	select {
	case answer := <-p.ask(request.Method + " " + request.URL.Path):
		status, body, _ := strings.Cut(answer, " ")
		code, _ := strconv.Atoi(status)
		return &http.Response{StatusCode: code, Status: status, Body: io.NopCloser(strings.NewReader(body))}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	case <-p.process.ended:
		return nil, net.ErrClosed
	}
}

// ask answers a question with the next answer that was recorded for it, or else with the last.
func (p *Player) ask(route string) <-chan string {
	p.mu.Lock()
	defer p.mu.Unlock()
	answers := make(chan string, 1)
	latest := "200 null"
	for i, e := range p.entries {
		if e.kind != answered || !strings.HasPrefix(e.text, route+" ") {
			continue
		}
		if i >= p.next && action.MatchString(route) {
			p.waiting[route] = answers
			return answers
		}
		if _, latest = split(e.text); i >= p.next {
			break
		}
	}
	answers <- latest
	return answers
}

func (p *Player) openStream(ctx context.Context) (*http.Response, error) {
	if !slices.ContainsFunc(p.entries, func(e entry) bool { return e.kind == streamed }) {
		return nil, net.ErrClosed
	}
	body, stream := io.Pipe()
	context.AfterFunc(ctx, func() { body.Close() })
	p.locked(func() { p.stream = stream })
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

// Spawn implements [proctree.Spawner]. Only git is real.
func (p *Player) Spawn(command proctree.Command) (proctree.Process, error) {
	if strings.HasPrefix(filepath.Base(command.Path), "git") {
		return proctree.Local{}.Spawn(command)
	}
	started := &process{scratch: command.Scratch, ended: make(chan struct{})}
	started.stdout, started.output = io.Pipe()
	started.stdin = &lineWriter{take: func(line string) {
		m, _ := acp.Parse([]byte(line)) // Anything else matches no entry.
		p.locked(func() { p.inbox = append(p.inbox, m) })
	}}
	if !slices.Contains(command.Args, "acp") {
		started.stdout = strings.NewReader(p.version + "\n")
		started.Stop(0)
		return started, nil
	}
	way, _ := os.ReadFile(filepath.Join(command.Scratch, "gate.json"))
	p.locked(func() {
		p.process = started
		p.authorization = rawjson.Value(way).Get("authorization").Text()
	})
	// Our plugin for OpenCode 2.x would leave this file.
	return started, state.WriteFile(filepath.Join(command.Scratch, "address"), []byte("127.0.0.1:1"))
}

type process struct {
	stdin   io.Writer
	stdout  io.Reader
	output  *io.PipeWriter
	scratch string
	once    sync.Once
	ended   chan struct{}
}

func (p *process) Stdin() io.WriteCloser { return writeCloser{p.stdin, io.NopCloser(nil)} }
func (p *process) Stdout() io.Reader     { return p.stdout }
func (p *process) Stderr() io.Reader     { return strings.NewReader("") }

func (p *process) Stop(time.Duration) {
	p.once.Do(func() {
		p.output.Close()
		os.RemoveAll(p.scratch)
		close(p.ended)
	})
}

func (p *process) Wait() proctree.Exit {
	<-p.ended
	return proctree.Exit{}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}
