package mockmodel

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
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
	var wire struct {
		Model    string
		Messages []struct {
			Role    string
			Content content
		}
		Tools []struct {
			Function struct {
				Name       string
				Parameters struct{ Properties map[string]json.RawMessage }
			}
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	r := Request{
		Model:   wire.Model,
		Session: cmp.Or(req.Header.Get("X-Opencode-Session-Id"), req.Header.Get("X-Session-Id")),
		Body:    body,
	}
	r.Key = strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	for _, m := range wire.Messages {
		r.Messages = append(r.Messages, Message{m.Role, string(m.Content)})
	}
	for _, tool := range wire.Tools {
		name := tool.Function.Name
		r.Tools = append(r.Tools, name)
		r.v1 = r.v1 || name == "bash" || name == "task" ||
			name == "read" && tool.Function.Parameters.Properties["filePath"] != nil
	}
	return r, nil
}

// content is a message's text, which comes as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}
