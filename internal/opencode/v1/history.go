package v1

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
	"github.com/ora-space/opencode-agent/internal/product"
)

type modelRef struct {
	Provider string `json:"providerID"`
	ID       string `json:"modelID"`
}

func refTo(model string) modelRef {
	provider, id, _ := strings.Cut(model, "/")
	return modelRef{provider, id}
}

// saidMessage is a [message] without the tools' output.
type saidMessage struct {
	Info  info           `json:"info"`
	Parts []session.Part `json:"parts"`
}

// History implements [opencode.Backend].
func (b *backend) History(ctx context.Context, s opencode.Session) ([]opencode.Utterance, error) {
	body, err := b.server.Open(ctx, http.MethodGet, route(s.ID)+"/message", s.Dir, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return session.ReadMessages(json.NewDecoder(body), func(m saidMessage) opencode.Utterance {
		if m.Info.isSummary() {
			return opencode.Utterance{}
		}
		return opencode.Utterance{
			ID:      m.Info.ID,
			ByUser:  m.Info.Role == "user",
			Text:    session.TextOf(m.Parts),
			Created: time.UnixMilli(m.Info.Time.Created),
		}
	})
}

// archive is what `opencode import` reads.
type archive struct {
	Info struct {
		ID      string        `json:"id"`
		Slug    string        `json:"slug"`
		Title   string        `json:"title"`
		Version string        `json:"version"`
		Time    session.Times `json:"time"`
	} `json:"info"`
	Messages []archivedMessage `json:"messages"`
}

type archivedMessage struct {
	Info  any        `json:"info"` // a userInfo or an assistantInfo
	Parts []textPart `json:"parts"`
}

// messageInfo is what all messages have.
type messageInfo struct {
	ID      string        `json:"id"`
	Session string        `json:"sessionID"`
	Role    string        `json:"role"`
	Agent   string        `json:"agent"`
	Time    session.Times `json:"time"`
}

type userInfo struct {
	messageInfo
	// Model is the one that V1 goes on with, if this is the last such message.
	Model modelRef `json:"model"`
}

type assistantInfo struct {
	messageInfo
	modelRef
	opencode.Usage
	Question string `json:"parentID"`
	Mode     string `json:"mode"`
	Finish   string `json:"finish"`
	Path     paths  `json:"path"`
}

type paths struct {
	Cwd  string `json:"cwd"`
	Root string `json:"root"`
}

type textPart struct {
	session.Part
	ID      string `json:"id"`
	Session string `json:"sessionID"`
	Message string `json:"messageID"`
}

func importCommand(c opencode.Conversation, id string, start time.Time) opencode.Subcommand {
	a := archive{Messages: []archivedMessage{}}
	var question string
	at := start.UnixMilli()
	for _, m := range c.Messages {
		common := messageInfo{
			ID:      session.NewID("msg", at),
			Session: id,
			Role:    "user",
			Agent:   "build",
			Time:    session.Times{Created: at},
		}
		part := textPart{session.Part{Type: "text", Text: m.Text}, session.NewID("prt", at), id, common.ID}
		message := archivedMessage{Parts: []textPart{part}}
		if m.Model == "" {
			question = common.ID
			message.Info = userInfo{common, refTo(c.Model)}
		} else {
			common.Role = "assistant"
			common.Time.Completed = at
			message.Info = assistantInfo{
				messageInfo: common,
				modelRef:    refTo(m.Model),
				Question:    question,
				Mode:        "build",
				Finish:      "stop",
				Path:        paths{c.Dir, c.Dir},
			}
		}
		a.Messages = append(a.Messages, message)
		at++
	}
	a.Info.ID = id
	a.Info.Slug = strings.ToLower(id)
	a.Info.Title = c.Title
	a.Info.Version = product.Version
	a.Info.Time = session.Times{Created: start.UnixMilli(), Updated: at}
	return opencode.Subcommand{
		Options: opencode.Options{Dir: c.Dir},
		Args:    []string{"import", "--pure"},
		File:    rawjson.Encode(a),
	}
}
