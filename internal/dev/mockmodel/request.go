package mockmodel

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// A Request is what the model was asked.
type Request struct {
	Model    string // without the provider, as in "m1"
	Session  string // OpenCode's session id
	Key      string // the API key
	Messages []Message
	Tools    []string // the names on offer
	Body     json.RawMessage

	v1 bool // the tools are those of OpenCode 1.x
}

// A Message is one entry of the conversation.
type Message struct {
	Role string // system, user, assistant or tool
	Text string
}

// Prompt returns the newest thing that the user said.
func (r Request) Prompt() string {
	if i := r.promptIndex(); i >= 0 {
		return r.Messages[i].Text
	}
	return ""
}

// Scripted reports whether the prompt carries a script.
func (r Request) Scripted() bool { return scriptPattern.MatchString(r.Prompt()) }

// Replies counts the model's replies since the prompt.
func (r Request) Replies() int { return len(r.sincePrompt("assistant")) }

// ToolResults returns what tools have answered since the prompt.
func (r Request) ToolResults() []string { return r.sincePrompt("tool") }

// Contains reports whether any message holds the text.
func (r Request) Contains(text string) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(m.Text, text) })
}

func (r Request) promptIndex() int {
	for i, m := range slices.Backward(r.Messages) {
		// OpenCode passes notes of its own to the model in the user's role.
		isNote := strings.HasPrefix(m.Text, "<system-") && strings.HasSuffix(strings.TrimSpace(m.Text), ">")
		if m.Role == "user" && (!isNote || scriptPattern.MatchString(m.Text)) {
			return i
		}
	}
	return -1
}

func (r Request) sincePrompt(role string) (texts []string) {
	for _, m := range r.Messages[r.promptIndex()+1:] {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// Summary is the answer to a request for one. V2 insists on the heading.
const Summary = "## Objective\n- The mock summary"

// AsksForSummary reports whether OpenCode is compacting the conversation.
func (r Request) AsksForSummary() bool { return strings.Contains(r.Prompt(), "## Objective\n- [") }

func (r Request) asksForTitle() bool {
	if len(r.Tools) > 0 || len(r.Messages) == 0 {
		return false
	}
	system := r.Messages[0].Text
	return strings.Contains(system, "title generator") || strings.Contains(system, "You name conversations")
}

func readRequest(req *http.Request) (Request, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return Request{}, err
	}
	wire := rawjson.Value(body)
	r := Request{
		Model:   wire.Get("model").Text(),
		Session: cmp.Or(req.Header.Get("X-Opencode-Session-Id"), req.Header.Get("X-Session-Id")),
		Key:     cmp.Or(req.Header.Get("X-Api-Key"), strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")),
		Body:    body,
	}
	if !json.Valid(body) {
		return r, errors.New("the request is not JSON")
	}
	if system := textOf(wire.Get("system")) + wire.Get("instructions").Text(); system != "" {
		r.Messages = append(r.Messages, Message{"system", system})
	}
	for _, key := range []string{"messages", "input"} {
		for m := range wire.Get(key).Elements() {
			r.add(m)
		}
	}
	for tool := range wire.Get("tools").Elements() {
		name := tool.Get("name").Text() + tool.Get("function", "name").Text()
		r.Tools = append(r.Tools, name)
		r.v1 = r.v1 || name == "bash" || name == "task" || name == "read" && bytes.Contains(tool, []byte(`"filePath"`))
	}
	return r, nil
}

// add takes a message of any format, as chat completions would have it.
func (r *Request) add(m rawjson.Value) {
	role := strings.Replace(m.Get("role").Text(), "developer", "system", 1)
	switch kind := m.Get("type").Text(); {
	case kind == "function_call_output":
		r.Messages = append(r.Messages, Message{"tool", textOf(m.Get("output"))})
	case kind == "function_call" && r.Messages[len(r.Messages)-1].Role != "assistant":
		r.Messages = append(r.Messages, Message{Role: "assistant"})
	case role != "":
		before := len(r.Messages)
		for block := range m.Get("content").Elements() {
			if block.Get("type").Text() == "tool_result" {
				r.Messages = append(r.Messages, Message{"tool", textOf(block.Get("content"))})
			}
		}
		if text := textOf(m.Get("content")); len(r.Messages) == before || strings.TrimSpace(text) != "" {
			r.Messages = append(r.Messages, Message{role, text})
		}
	}
}

// textOf takes a string, or a list of parts.
func textOf(content rawjson.Value) string {
	var texts []string
	for part := range content.Elements() {
		texts = append(texts, part.Get("text").Text())
	}
	return content.Text() + strings.Join(texts, "\n")
}
