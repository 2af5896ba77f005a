package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
)

// peer is the plugin or a bare CLI, behind the same client. That client decodes
// nothing while the clock runs, so that it slows the pipe no more than it must.
type peer struct {
	process *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	framed  bool
	calls   int
	// notes are the ACP notifications that have come, end to end.
	notes []byte
	frame []byte
}

const relayOpen = `{"jsonrpc":"2.0","method":"agent/acp","params":`

func (b *bench) spawn(box *sandbox.Sandbox, dir string, command ...string) *peer {
	p := &peer{process: exec.CommandContext(b.ctx, command[0], command[1:]...)}
	p.process.Dir = dir
	p.process.Env = box.Env
	p.stdin = must(p.process.StdinPipe())
	p.stdout = bufio.NewReaderSize(must(p.process.StdoutPipe()), 64<<10)
	check(p.process.Start())
	b.peers = append(b.peers, p)
	return p
}

// plugin launches the working tree's package.
func (b *bench) plugin(box *sandbox.Sandbox) *peer { return b.launch(box, b.root) }

// launch starts the package installed at root as Ora does, up to agent/start.
func (b *bench) launch(box *sandbox.Sandbox, root string) *peer {
	launch := sim.ThroughDeno(b.deno, root)
	p := b.spawn(box, launch.Dir, launch.Command...)
	p.framed = true
	p.control("agent/start", map[string]string{"cwd": box.Root})
	return p
}

// pipe starts the sandbox's CLI with nothing in between.
func (b *bench) pipe(box *sandbox.Sandbox, dir string) *peer {
	return b.spawn(box, dir, box.Env.Get("ORA_OPENCODE_BIN"), "acp")
}

func (b *bench) closePeers() {
	for _, p := range b.peers {
		p.close()
	}
	b.peers = nil
}

func (p *peer) close() {
	_ = p.stdin.Close()
	if !p.framed {
		_ = p.process.Process.Signal(syscall.SIGTERM) // 2.x stops its server only for this.
	}
	defer time.AfterFunc(10*time.Second, func() { _ = p.process.Process.Kill() }).Stop()
	_ = p.process.Wait()
}

func (p *peer) initialize() *peer {
	p.call("initialize", rawjson.Value(`{"protocolVersion":1,"clientCapabilities":{}}`))
	return p
}

func (p *peer) newSession(dir string) string {
	return p.call("session/new", schema.InDir(dir, "")).Get("sessionId").Text()
}

func (p *peer) listModels(dir string) {
	if !bytes.Contains(p.control("agent/list_models", map[string]string{"cwd": dir}), []byte(sandbox.DefaultModel)) {
		check(fmt.Errorf("the models of %s lack %s", dir, sandbox.DefaultModel))
	}
}

func (p *peer) prompt(session, text string) {
	p.call("session/prompt", schema.Prompt{SessionID: session, Blocks: []schema.Block{schema.Text(text)}})
}

// call makes an ACP request. The result is valid until the next one.
func (p *peer) call(method string, params any) rawjson.Value {
	if request := p.request(method, params); p.framed {
		p.writeFrame([]byte(relayOpen), request, []byte("}"))
	} else {
		must(p.stdin.Write(append(request, '\n')))
	}
	return p.result(method)
}

// control makes one of Ora's own calls.
func (p *peer) control(method string, params any) rawjson.Value {
	p.writeFrame(p.request(method, params))
	return p.result(method)
}

func (p *peer) request(method string, params any) []byte {
	p.calls++
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`+strconv.Itoa(p.calls)+`,"method":"`+method+`","params":`),
		rawjson.Encode(params), []byte("}"))
}

func (p *peer) writeFrame(parts ...[]byte) {
	frame := slices.Concat(append([][]byte{{0, 0, 0, 0, 1}}, parts...)...)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	must(p.stdin.Write(frame))
}

func (p *peer) result(method string) rawjson.Value {
	for {
		switch m := p.read(); {
		case bytes.HasPrefix(m, []byte(`{"jsonrpc":"2.0","method"`)):
			p.notes = append(append(p.notes, m...), '\n')
		case m.Get("method").Text() == "ora/storage/read":
			p.writeFrame([]byte(`{"jsonrpc":"2.0","error":{"code":-32004,"message":"not found"},"id":`),
				m.Get("id"), []byte("}"))
		case m.Get("result") != nil:
			return m.Get("result")
		default:
			check(fmt.Errorf("%s was answered with %.300s", method, m))
		}
	}
}

// read returns the next message, without Ora's wrapping.
func (p *peer) read() rawjson.Value {
	if !p.framed {
		p.frame = p.frame[:0]
		for more := true; more; {
			piece, partial, err := p.stdout.ReadLine()
			check(err)
			p.frame = append(p.frame, piece...)
			more = partial
		}
		return p.frame
	}
	var header [5]byte
	must(io.ReadFull(p.stdout, header[:]))
	length := int(binary.BigEndian.Uint32(header[:])) - 1
	p.frame = slices.Grow(p.frame[:0], length)[:length]
	must(io.ReadFull(p.stdout, p.frame))
	if inner, relayed := bytes.CutPrefix(p.frame, []byte(relayOpen)); relayed {
		return inner[:len(inner)-1]
	}
	return p.frame
}

func (p *peer) takeText() (length int) {
	for note := range bytes.Lines(p.notes) {
		length += len(rawjson.Value(note).Get("params", "update", "content", "text").Text())
	}
	p.notes = p.notes[:0]
	return length
}

func (p *peer) family() []int {
	pids := []int{p.process.Process.Pid}
	for i := 0; i < len(pids); i++ {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pids[i])) // It may have just ended.
		for _, thread := range threads {
			children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pids[i], thread.Name()))
			for child := range bytes.FieldsSeq(children) {
				pids = append(pids, must(strconv.Atoi(string(child))))
			}
		}
	}
	return pids
}
