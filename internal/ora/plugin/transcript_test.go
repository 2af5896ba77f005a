package plugin_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/ora/plugin"
)

var update = flag.Bool("update", false, "rewrite the indented lines of the transcripts")

// TestTranscripts plays each file in testdata against the whole plugin, in memory and
// on a fake clock. A line at the margin is something that happens; testdata/README.md
// lists them. The indented lines below it are all that the plugin does in return.
func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			file, err := os.ReadFile(path)
			testenv.Check(t, err)
			want, got := strings.ReplaceAll(string(file), "\r\n", "\n"), ""
			synctest.Test(t, func(t *testing.T) { got = newPlayer(t).play(want) })
			if *update {
				testenv.Check(t, os.WriteFile(path, []byte(got), 0o644))
			} else if got != want {
				t.Errorf("it went otherwise (-update rewrites the file):\n%s", got)
			}
		})
	}
}

// player plays Ora and every OpenCode, as a transcript says, and notes what they get.
type player struct {
	t         *testing.T
	workspace string
	toPlugin  *io.PipeWriter
	ora       *listener

	mu       sync.Mutex
	heard    []heard
	clis     []*scriptedCLI
	nextCLIs []string // how each is to start
}

type heard struct {
	at         time.Time
	peer, line string
}

func newPlayer(t *testing.T) *player {
	home := t.TempDir()
	p := &player{t: t, workspace: filepath.ToSlash(t.TempDir())}
	p.ora = newListener(p.readFrames)
	cli := filepath.Join(home, "opencode.exe")
	testenv.Check(t, os.WriteFile(cli, nil, 0o755))
	env := environ.Env{"HOME=" + home, "USERPROFILE=" + home, "LOCALAPPDATA=" + home, "TMPDIR=" + home, "ORA_OPENCODE_BIN=" + cli}
	env = env.With("OPENCODE_DB", ":memory:")           // Or else each start would be the first, and take turns.
	env = env.With("ORA_OPENCODE_PERMISSIONS", "allow") // So that requests are relayed.

	in, toPlugin := io.Pipe()
	p.toPlugin = toPlugin
	ended := make(chan error)
	go func() { ended <- plugin.Serve(context.Background(), in, p.ora, env, p, slog.New(warnings{p})) }()
	t.Cleanup(func() {
		p.ora.setReading(true)
		toPlugin.Close()
		testenv.Check(t, <-ended)
		p.ora.Close()
		time.Sleep(time.Hour) // Fake time, in which the last timers run out.
	})
	synctest.Wait()
	p.report(time.Now()) // The registration.
	return p
}

func (p *player) play(script string) string {
	var transcript strings.Builder
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		transcript.WriteString(line)
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			began := time.Now()
			p.do(line)
			transcript.WriteString(p.report(began))
		}
	}
	return transcript.String()
}

var filler = regexp.MustCompile(`<(\d+) MiB>`)

func (p *player) do(line string) {
	defer synctest.Wait()
	line = strings.ReplaceAll(line, `"/w"`, strconv.Quote(p.workspace))
	line = filler.ReplaceAllStringFunc(line, func(size string) string {
		mib, _ := strconv.Atoi(filler.FindStringSubmatch(size)[1])
		return strings.Repeat("x", mib<<20)
	})
	verb, rest, _ := strings.Cut(line, " ")
	switch {
	case verb == "given":
		p.given(strings.Fields(rest))
	case verb == "ora>":
		p.sendFrame(`{"jsonrpc":"2.0","method":"agent/acp","params":` + withVersion(rest) + `}`)
	case verb == "call>":
		p.sendFrame(withVersion(rest))
	case verb == "ora":
		p.ora.setReading(rest == "reads")
	case verb == "wait":
		d, err := time.ParseDuration(rest)
		testenv.Check(p.t, err)
		time.Sleep(d)
	case verb == "write":
		name, content, _ := strings.Cut(rest, " ")
		testenv.Check(p.t, os.WriteFile(filepath.Join(p.workspace, name), []byte(content), 0o644))
	case verb == "next":
		p.nextCLIs = append(p.nextCLIs, strings.TrimPrefix(rest, "cli "))
	case strings.HasPrefix(verb, "cli"):
		p.cli(verb).do(strings.HasSuffix(verb, ">"), rest)
	default:
		p.t.Fatalf("a transcript cannot say %q", line)
	}
}

// given starts the agent and opens sessions, unseen.
func (p *player) given(sessions []string) {
	p.do(`call> {"id":"start","method":"agent/start","params":{"cwd":"/w"}}`)
	p.do(`ora> {"id":"hello","method":"initialize","params":{"protocolVersion":1}}`)
	for _, id := range sessions {
		p.do(`ora> {"id":"new","method":"session/new","params":{"cwd":"/w","mcpServers":[]}}`)
		p.do(`cli1> {"id":"new","result":{"sessionId":"` + id + `","configOptions":[{"id":"model","category":"model","currentValue":"m1"}]}}`)
	}
	p.report(time.Now())
}

func (p *player) cli(name string) *scriptedCLI {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.clis, func(c *scriptedCLI) bool { return c.name == strings.TrimSuffix(name, ">") })
	if i < 0 {
		p.t.Fatalf("%s has not started", name)
	}
	return p.clis[i]
}

func withVersion(message string) string { return `{"jsonrpc":"2.0",` + message[1:] }

func (p *player) sendFrame(payload string) {
	header := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload)+1)), 1)
	_, err := p.toPlugin.Write(append(header, payload...))
	testenv.Check(p.t, err)
}

func (p *player) readFrames(r io.Reader) {
	for header := make([]byte, 5); ; {
		if _, err := io.ReadFull(r, header); err != nil {
			return
		}
		payload := make([]byte, binary.BigEndian.Uint32(header)-1)
		_, _ = io.ReadFull(r, payload) // What is cut short does not parse.
		switch m, err := acp.Parse(payload); {
		case err != nil:
			p.t.Errorf("Ora got %q: %v", payload, err)
		case m.Method() == "agent/acp":
			p.hear("ora", "< "+string(m.Body()))
		case m.Method() == "ora/storage/read":
			go p.sendFrame(string(m.Fail(&acp.Error{Code: -32004, Message: "not found"}).Bytes()))
		default:
			p.hear("call", "< "+string(payload))
		}
	}
}

var (
	randomID = regexp.MustCompile(`(relay_|ses_)\w{12,}|(relay:)\w+:`)
	ownMenu  = regexp.MustCompile(`"availableCommands":\[\{"name":"plan".*\]`)
)

func (p *player) hear(peer, line string) {
	if start := strings.Index(line, "xxxxxxxx"); start >= 0 {
		rest := strings.TrimLeft(line[start:], "x")
		line = fmt.Sprintf("%s<%d MiB>%s", line[:start], (len(line)-start-len(rest))>>20, rest)
	}
	if strings.Contains(line, "out of sight") {
		return // Every chat is told that these CLIs do not load our plugin.
	}
	if strings.Contains(line, `"title":"Wait`) {
		return // The card for a long wait has its own tests, in package present.
	}
	line = ownMenu.ReplaceAllString(randomID.ReplaceAllString(line, "${1}${2}"), `"availableCommands":[…]`)
	native := strconv.Quote(filepath.FromSlash(p.workspace))
	line = strings.NewReplacer(`"jsonrpc":"2.0",`, "", `,"jsonrpc":"2.0"`, "", native, `"/w"`, p.workspace, "/w").Replace(line)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = append(p.heard, heard{time.Now(), peer, line})
}

// report lists what was heard since the last report. There is no order between
// different peers at one instant, so they are sorted by name.
func (p *player) report(began time.Time) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortStableFunc(p.heard, func(a, b heard) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.peer, b.peer)) })
	var lines strings.Builder
	for _, h := range p.heard {
		lines.WriteString("    ")
		if h.at.After(began) {
			fmt.Fprintf(&lines, "+%s ", h.at.Sub(began))
		}
		fmt.Fprintln(&lines, h.peer+h.line)
	}
	p.heard = nil
	return lines.String()
}

// warnings puts the log's warnings and errors into the transcript.
type warnings struct{ p *player }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w warnings) WithGroup(string) slog.Handler                  { return w }

func (w warnings) Handle(_ context.Context, r slog.Record) error {
	w.p.hear("log", ": "+r.Message)
	return nil
}

// listener is the reading end of a pipe, which can stop reading.
type listener struct {
	*io.PipeWriter
	reading chan struct{} // holds a token unless it has stopped
	open    context.Context
	end     context.CancelFunc
}

func newListener(read func(io.Reader)) *listener {
	r, w := io.Pipe()
	go read(r)
	l := &listener{PipeWriter: w, reading: make(chan struct{}, 1)}
	l.open, l.end = context.WithCancel(context.Background())
	l.setReading(true)
	return l
}

func (l *listener) setReading(reading bool) {
	if !reading {
		<-l.reading
	} else if len(l.reading) == 0 {
		l.reading <- struct{}{}
	}
}

func (l *listener) Write(b []byte) (int, error) {
	select {
	case token := <-l.reading:
		l.reading <- token
		return l.PipeWriter.Write(b)
	case <-l.open.Done():
		return 0, io.ErrClosedPipe
	}
}

func (l *listener) Close() error {
	l.end()
	return l.PipeWriter.Close()
}

// Spawn implements [proctree.Spawner]. Every CLI is a 2.x.
func (p *player) Spawn(command proctree.Command) (proctree.Process, error) {
	c := newScriptedCLI(p)
	if !slices.Contains(command.Args, "acp") {
		c.output <- "2.2.5"
		c.end(proctree.Exit{}, "")
		return c, nil
	}
	p.mu.Lock()
	p.clis = append(p.clis, c)
	c.name = "cli" + strconv.Itoa(len(p.clis))
	if len(p.nextCLIs) > 0 {
		c.start, p.nextCLIs = p.nextCLIs[0], p.nextCLIs[1:]
	}
	p.mu.Unlock()
	p.hear(c.name, " starts")
	return c, nil
}
