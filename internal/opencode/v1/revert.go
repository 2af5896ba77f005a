package v1

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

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
		Snapshot string   `json:"snapshot"`
		Files    []string `json:"files"`
		Command  string   `json:"command"` // of a subtask
		Ignored  bool     `json:"ignored"`
		Tool     string   `json:"tool"`
		State    struct {
			Status   string          `json:"status"`
			Input    json.RawMessage `json:"input"`
			Metadata json.RawMessage `json:"metadata"`
			Time     struct {
				Start int64 `json:"start"`
			} `json:"time"`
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

func (m recordedMessage) step() opencode.PastStep {
	step := opencode.PastStep{Ended: time.UnixMilli(m.Info.Time.Completed)}
	for _, p := range m.Parts {
		switch p.Type {
		case "step-start":
			step.Before = cmp.Or(step.Before, p.Snapshot)
		case "step-finish":
			step.After = p.Snapshot
		case "patch":
			step.Files = append(step.Files, p.Files...)
		case "tool":
			step.Calls = append(step.Calls, opencode.PastCall{
				Tool:     p.Tool,
				Input:    p.State.Input,
				Metadata: p.State.Metadata,
				Began:    time.UnixMilli(p.State.Time.Start),
				Done:     p.State.Status == "completed",
			})
		}
	}
	return step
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
	timeline := opencode.Timeline{Reverted: stored.Revert.Message, RedoTree: stored.Revert.Snapshot, ResetsAll: true}
	for _, m := range messages {
		if prompt, ok := m.prompt(); ok {
			timeline.Turns = append(timeline.Turns, opencode.PastTurn{ID: m.Info.messageInfo.ID, Prompt: prompt})
		} else if m.Info.Role == "assistant" {
			timeline.AddStep(m.step())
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
