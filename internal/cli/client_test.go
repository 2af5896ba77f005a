//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/ora"
)

// client runs one of the program's fronts in this process, and plays its user.
type client struct {
	front   string
	refuses bool
	input   *io.PipeWriter
	calls   *acp.Client
	session string
	opened  chan struct{}
	exited  chan struct{}
	// interrupt is Ctrl-C.
	interrupt context.CancelFunc

	mu    sync.Mutex
	heard strings.Builder // from the first prompt on
	// listening is set from then.
	listening bool
}

func startClient(ctx context.Context, front string, kind kindOfTurn, box *sandbox.Sandbox, spawner proctree.Spawner) *client {
	c := &client{front: front, refuses: kind.refuses, opened: make(chan struct{}), exited: make(chan struct{})}
	ctx, c.interrupt = context.WithCancel(ctx)
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	c.input = input
	c.calls = acp.NewClient(c.send)
	args := []string{"acp"}
	switch front {
	case "Ora":
		args = []string{"serve"}
		go c.readFrames(output)
	case "run":
		args = []string{"run", "--json", "--pipe-subagents", fmt.Sprint("--allow-all=", !kind.refuses), kind.prompts[0]}
		c.listening = true
		go c.readLines(output, c.hear)
	default:
		go c.readLines(output, c.receive)
	}
	go func() {
		defer close(c.exited)
		defer stdout.Close()
		(&app{env: box.Env, stdin: stdin, stdout: stdout, stderr: io.Discard, spawner: spawner}).execute(ctx, args)
	}()
	if front != "run" {
		go c.open(ctx, box.Workspace)
	}
	return c
}

func (c *client) open(ctx context.Context, dir string) {
	defer close(c.opened)
	if c.front == "Ora" {
		c.writeFrame(acp.NewRequest(1, "agent/start", schema.InDir(dir, "")).Bytes())
	}
	capabilities := `{}`
	if c.front == "editor with subagents" {
		capabilities = `{"subagents":{}}`
	}
	// If either fails, so does the prompt.
	_ = c.calls.Call(ctx, acp.MethodInitialize, json.RawMessage(`{"protocolVersion":1,"clientCapabilities":`+capabilities+`}`), nil)
	var opened schema.SessionRef
	_ = c.calls.Call(ctx, acp.MethodSessionNew, schema.InDir(dir, ""), &opened)
	c.session = opened.SessionID
}

func (c *client) prompt(text string) (answered chan struct{}) {
	if c.front == "run" {
		return nil
	}
	answered = make(chan struct{})
	go func() {
		defer close(answered)
		<-c.opened
		c.mu.Lock()
		c.listening = true
		c.mu.Unlock()
		c.hear([]byte("(the user sends a prompt)"))
		prompt := schema.Prompt{SessionID: c.session, Blocks: []schema.Block{schema.Text(text)}}
		_ = c.calls.Call(context.Background(), acp.MethodPrompt, prompt, nil) // Its answer has been heard.
	}()
	return answered
}

func (c *client) cancel() {
	if c.front == "run" {
		c.interrupt()
	} else {
		c.send(acp.NewCancel(c.session))
	}
}

func (c *client) close() {
	c.interrupt()
	c.input.Close()
	<-c.exited
	c.calls.Close(io.EOF)
}

func (c *client) send(m acp.Message) {
	if c.front == "Ora" {
		c.writeFrame(acp.NewNotification(ora.MethodACP, json.RawMessage(m.Bytes())).Bytes())
	} else {
		_, _ = c.input.Write(m.Line()) // The program may have ended.
	}
}

func (c *client) writeFrame(payload []byte) {
	header := binary.BigEndian.AppendUint32(nil, uint32(len(payload)+1))
	_, _ = c.input.Write(slices.Concat(header, []byte{1}, payload)) // Likewise.
}

func (c *client) readFrames(output io.Reader) {
	for {
		var length uint32
		if binary.Read(output, binary.BigEndian, &length) != nil {
			return
		}
		frame := make([]byte, length)
		_, _ = io.ReadFull(output, frame) // The next read fails too.
		if m, _ := acp.Parse(frame[1:]); m.Method() == ora.MethodACP {
			c.receive(m.Body())
		}
	}
}

func (c *client) readLines(output io.Reader, take func([]byte)) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		take(bytes.Clone(lines.Bytes()))
	}
}

func (c *client) receive(line []byte) {
	m, _ := acp.Parse(line)
	if m.Update() != acp.UpdateCommands { // The menu has tests of its own, and is long.
		c.hear(bytes.Replace(line, []byte(`"jsonrpc":"2.0",`), nil, 1))
	}
	if !c.calls.Take(m) && m.Kind() == acp.Request {
		go c.send(m.Reply(schema.Read[schema.Permission](m.Body()).Answer(!c.refuses)))
	}
}

func (c *client) hear(line []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listening {
		fmt.Fprintf(&c.heard, "%s\n", line)
	}
}
