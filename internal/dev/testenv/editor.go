package testenv

import (
	"cmp"
	"encoding/json"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// An Editor is a bare ACP client, which allows whatever it is asked.
type Editor struct {
	// Greeting is the answer to initialize.
	Greeting json.RawMessage

	rig    *Rig
	client *acp.Client
	loop   *loop.Loop
	heard  [][]byte // notifications
}

// Editor starts `program acp`, which may be the Adapter or OpenCode itself, and declares these capabilities.
func (r *Rig) Editor(program, capabilities string) *Editor {
	r.t.Helper()
	agent := exec.CommandContext(r.t.Context(), program, "acp")
	agent.Dir = r.Workspace
	agent.Env = r.Env
	agent.WaitDelay = 10 * time.Second
	stdin, err := agent.StdinPipe()
	Check(r.t, err)
	stdout, err := agent.StdoutPipe()
	Check(r.t, err)
	agent.Cancel = stdin.Close
	Check(r.t, agent.Start())
	r.t.Cleanup(func() { _ = agent.Wait() })                     // The test's end has closed its input.
	send := func(m acp.Message) { _, _ = stdin.Write(m.Line()) } // Its end fails the call.
	e := &Editor{rig: r, client: acp.NewClient(send), loop: loop.New()}
	go func() {
		e.client.Close(
			cmp.Or(acp.Reader{Limit: 64 << 20, Refuse: send, Junk: func([]byte) {}, Deliver: func(m acp.Message) {
				switch {
				case e.client.Take(m):
				case m.Kind() == acp.Request:
					send(m.Reply(schema.Read[schema.Permission](m.Body()).Answer(true)))
				default:
					e.loop.Do(func() { e.heard = append(e.heard, m.Bytes()) })
				}
			}}.Read(stdout), io.EOF))
	}()
	e.Greeting, _ = e.Call(acp.MethodInitialize,
		json.RawMessage(`{"protocolVersion":1,"clientCapabilities":`+capabilities+`}`))
	return e
}

// Call makes a request, and returns its result and all the messages that came meanwhile, the answer last.
func (e *Editor) Call(method string, params any) (result json.RawMessage, messages [][]byte) {
	e.rig.t.Helper()
	Check(e.rig.t, e.client.Call(Context(e.rig.t), method, params, &result))
	e.loop.Do(func() {
		messages = e.heard
		e.heard = nil
	})
	return result, append(messages, slices.Concat([]byte(`{"result":`), result, []byte("}")))
}

// Open returns the id of a new session in the rig's workspace.
func (e *Editor) Open() string {
	e.rig.t.Helper()
	result, _ := e.Call(acp.MethodSessionNew, schema.InDir(e.rig.Workspace, ""))
	return schema.Read[schema.SessionRef](result).SessionID
}

// Say sends a prompt, one block for each string, and returns the turn's messages.
func (e *Editor) Say(session string, texts ...string) [][]byte {
	e.rig.t.Helper()
	prompt := schema.Prompt{SessionID: session}
	for _, text := range texts {
		prompt.Blocks = append(prompt.Blocks, schema.Text(text))
	}
	_, messages := e.Call(acp.MethodPrompt, prompt)
	return messages
}
