package v1

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// recordedMessage is an entry of GET /session/ID/message, with what it has cost and done.
type recordedMessage struct {
	Info struct {
		messageInfo
		modelRef
		opencode.Usage
	} `json:"info"`
	Parts []struct {
		session.Part
		Snapshot string `json:"snapshot"`
		Command  string `json:"command"` // of a subtask
		Ignored  bool   `json:"ignored"`
		Tool     string `json:"tool"`
		State    struct {
			Status string `json:"status"`
		} `json:"state"`
	} `json:"parts"`
}

// prompt returns what the user said. It reports false for any other message, such as a compaction's.
func (m recordedMessage) prompt() (text string, ok bool) {
	var texts []string
	for _, p := range m.Parts {
		switch {
		case p.Type == "text" && !p.Synthetic && !p.Ignored:
			texts = append(texts, p.Text)
		case p.Type == "subtask":
			texts = append(texts, "/"+p.Command)
		case p.Type == "file":
			ok = true
		}
	}
	return strings.Join(texts, "\n"), m.Info.Role == "user" && (ok || texts != nil)
}

type storedSession struct {
	ID string `json:"id"`
	opencode.Usage
	Revert struct {
		Message  string `json:"messageID"`
		Snapshot string `json:"snapshot"`
	} `json:"revert"`
}

type reverter struct {
	server     live.Server
	dir, route string
}

// Reverter implements [opencode.Backend].
func (b *backend) Reverter(_ context.Context, s opencode.Session) (opencode.Reverter, error) {
	return reverter{b.server, s.Dir, route(s.ID)}, nil
}

func (r reverter) Timeline(ctx context.Context) (opencode.Timeline, error) {
	stored, errSession := get[storedSession](ctx, r.server, r.route, r.dir)
	messages, errMessages := get[[]recordedMessage](ctx, r.server, r.route+"/message", r.dir)
	timeline := opencode.Timeline{Reverted: stored.Revert.Message, HasSnapshot: stored.Revert.Snapshot != ""}
	for _, m := range messages {
		if prompt, ok := m.prompt(); ok {
			timeline.AddTurn(m.Info.messageInfo.ID, prompt, m.Info.Time.Created)
		}
		for _, part := range m.Parts {
			timeline.AddPart(part.Tool, part.State.Status, part.Snapshot)
		}
	}
	return timeline, cmp.Or(errSession, errMessages)
}

func (r reverter) Revert(ctx context.Context, turn string) error {
	if turn == "" {
		return r.server.Call(ctx, http.MethodPost, r.route+"/unrevert", r.dir, nil, nil)
	}
	return r.server.Call(ctx, http.MethodPost, r.route+"/revert", r.dir, map[string]string{"messageID": turn}, nil)
}

func (reverter) Close() {}
