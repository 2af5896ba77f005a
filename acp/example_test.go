package acp_test

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
)

func ExampleReader() {
	stdout := "migrating the database\n" + `loaded{"jsonrpc":"2.0","id":7,"result":{"n":1.0}}` + "\r\n"
	_ = acp.Reader{
		Limit:   1 << 20,
		Deliver: func(m acp.Message) { fmt.Printf("message: %s\n", m.Bytes()) },
		Refuse:  func(acp.Message) {},
		Junk:    func(text []byte) { fmt.Printf("junk: %s\n", text) },
	}.Read(strings.NewReader(stdout))
	// Output:
	// junk: migrating the database
	// junk: loaded
	// message: {"jsonrpc":"2.0","id":7,"result":{"n":1.0}}
}

// shout is a stage that puts the agent's words in capitals.
type shout struct{}

func (shout) Wants() []string { return []string{acp.UpdateAgentMessage} }

func (shout) FromClient(m acp.Message, link *acp.Link) { link.ToAgent(m) }

func (shout) FromAgent(m acp.Message, link *acp.Link) {
	text := []string{"params", "update", "content", "text"}
	link.ToClient(m.With(strings.ToUpper(m.Text(text...)), text...))
}

func ExampleStage() {
	show := func(m acp.Message) { fmt.Printf("%s\n", m.Get("params", "update")) }
	pipeline := acp.NewPipeline(show, show, slog.Default(), shout{})
	defer pipeline.Close()

	pipeline.FromAgent(acp.NewUpdate("s1", map[string]any{
		"sessionUpdate": acp.UpdateAgentMessage,
		"content":       map[string]string{"type": "text", "text": "hello"},
	}))
	// Output: {"content":{"text":"HELLO","type":"text"},"sessionUpdate":"agent_message_chunk"}
}
