package v2

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// archive is what `opencode session export` writes and `import` reads.
type archive struct {
	Info struct {
		opencode.Usage
		ID       string        `json:"id"`
		Project  string        `json:"projectID"`
		Title    string        `json:"title"`
		Time     session.Times `json:"time"`
		Location struct {
			Directory string `json:"directory"`
		} `json:"location"`
	} `json:"info"`
	Messages []message `json:"messages"`
}

type message struct {
	ID   string        `json:"id"`
	Type string        `json:"type"`
	Time session.Times `json:"time"`
	// Text is a user's. The rest are an assistant's.
	Text    string         `json:"text,omitempty"`
	Content []session.Part `json:"content,omitempty"`
	Agent   string         `json:"agent,omitempty"`
	Model   modelRef       `json:"model,omitzero"`
	Finish  string         `json:"finish,omitempty"`
}

type modelRef struct {
	Provider string `json:"providerID"`
	ID       string `json:"id"`
}

func (m message) utterance() opencode.Utterance {
	said := opencode.Utterance{ID: m.ID, Created: time.UnixMilli(m.Time.Created)}
	switch m.Type {
	case "user":
		said.ByUser = true
		said.Text = m.Text
	case "assistant":
		said.Text = session.TextOf(m.Content)
	}
	return said
}

// History implements [opencode.Backend]. A plugin (2.2.5) sees nothing before a summary, so that takes an export.
func (b *backend) History(ctx context.Context, s opencode.Session) (history []opencode.Utterance, err error) {
	var whole json.RawMessage
	if b.channel != "" && b.call(ctx, "/history", sessionRef{s.ID}, &whole) == nil && string(whole) != "null" {
		return session.ReadMessages(json.NewDecoder(bytes.NewReader(whole)), message.utterance)
	}
	export := opencode.Subcommand{
		Options: opencode.Options{Dir: s.Dir},
		Args:    []string{"session", "export", standalone, s.ID},
	}
	err = b.Launcher.Run(ctx, b.CLI, export, func(stdout io.Reader) error {
		stream := json.NewDecoder(stdout)
		if err := session.SeekMember(stream, "messages"); err != nil {
			return lang.Errorf("OpenCode's export has no messages: %w", err)
		}
		history, err = session.ReadMessages(stream, message.utterance)
		return err
	})
	return history, err
}

func importCommand(c opencode.Conversation, id string, start time.Time) opencode.Subcommand {
	a := archive{Messages: []message{}}
	at := start.UnixMilli()
	for _, past := range c.Messages {
		m := message{ID: session.NewID("msg", at), Time: session.Times{Created: at}}
		if past.Model == "" {
			m.Type = "user"
			m.Text = past.Text
		} else {
			m.Type = "assistant"
			m.Content = []session.Part{{Type: "text", Text: past.Text}}
			m.Model.Provider, m.Model.ID, _ = strings.Cut(past.Model, "/")
			m.Agent = "build"
			m.Finish = "stop"
			m.Time.Completed = at
		}
		a.Messages = append(a.Messages, m)
		at++
	}
	a.Info.ID = id
	a.Info.Title = c.Title
	a.Info.Project = "global"
	a.Info.Location.Directory = c.Dir
	a.Info.Time = session.Times{Created: start.UnixMilli(), Updated: at}
	return opencode.Subcommand{
		Options: opencode.Options{Dir: c.Dir},
		Args:    []string{"session", "import", standalone},
		File:    rawjson.Encode(a),
	}
}
