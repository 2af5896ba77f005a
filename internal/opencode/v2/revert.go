package v2

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

const (
	// pageSize is the most messages that V2 gives at once.
	pageSize        = 200
	serverStopGrace = 2 * time.Second
)

// reverter is a second server on the same database. A plugin (2.2.5) cannot revert, and
// `opencode acp` lets nobody else use its own server.
type reverter struct {
	process proctree.Process
	server  live.Server
	route   string
}

// Reverter implements [opencode.Backend].
func (b *backend) Reverter(ctx context.Context, s opencode.Session) (opencode.Reverter, error) {
	r := reverter{server: live.Server{Password: rand.Text()}, route: "/api/session/" + url.PathEscape(s.ID)}
	options := opencode.Options{Dir: s.Dir, NoMCP: true, Env: environ.Env{"OPENCODE_PASSWORD=" + r.server.Password}}
	var err error
	r.process, err = b.Launcher.Spawn(ctx, b.CLI, options, "serve", "--stdio", "--hostname", "127.0.0.1", "--port", "0")
	if err != nil {
		return nil, err
	}
	go io.Copy(io.Discard, r.process.Stderr()) //nolint:errcheck // It ends with the process.
	defer context.AfterFunc(ctx, r.Close)()
	for lines := bufio.NewScanner(r.process.Stdout()); lines.Scan(); {
		if address, ok := strings.CutPrefix(rawjson.Value(lines.Bytes()).Get("url").Text(), "http://"); ok {
			r.server.Address = func() (string, error) { return address, nil }
			return r, nil
		}
	}
	return nil, lang.Errorf("OpenCode's server ended as it started (%s)", r.process.Wait())
}

// recordedMessage is an entry of GET /api/session/ID/message.
type recordedMessage struct {
	ID       string        `json:"id"`
	Type     string        `json:"type"`
	Text     string        `json:"text"`
	Time     session.Times `json:"time"`
	Snapshot struct {
		Start string `json:"start"`
	} `json:"snapshot"`
	Content []struct {
		Tool  string `json:"name"`
		State struct {
			Status string `json:"status"`
		} `json:"state"`
	} `json:"content"`
}

type storedSession struct {
	Data struct {
		Revert struct {
			Message string `json:"messageID"`
			// Files are those that it has restored, and would write again.
			Files []json.RawMessage `json:"files"`
		} `json:"revert"`
	} `json:"data"`
}

type messagePage struct {
	Data   []recordedMessage `json:"data"`
	Cursor struct {
		Next string `json:"next"`
	} `json:"cursor"`
}

func (r reverter) Timeline(ctx context.Context) (opencode.Timeline, error) {
	var stored storedSession
	err := r.server.Call(ctx, http.MethodGet, r.route, "", nil, &stored)
	timeline := opencode.Timeline{Reverted: stored.Data.Revert.Message, HasSnapshot: len(stored.Data.Revert.Files) > 0}
	for query := "order=asc"; err == nil; {
		var raw json.RawMessage
		err = r.server.Call(ctx, http.MethodGet, fmt.Sprintf("%s/message?limit=%d&%s", r.route, pageSize, query),
			"", nil, &raw)
		page := schema.Read[messagePage](raw)
		for _, m := range page.Data {
			if m.Type == "user" {
				timeline.AddTurn(m.ID, m.Text, m.Time.Created)
			}
			for _, part := range m.Content {
				timeline.AddPart(part.Tool, part.State.Status, m.Snapshot.Start)
			}
		}
		if len(page.Data) < pageSize || page.Cursor.Next == "" {
			break
		}
		query = "cursor=" + url.QueryEscape(page.Cursor.Next)
	}
	return timeline, err
}

func (r reverter) Revert(ctx context.Context, turn string) error {
	if turn == "" {
		return r.server.Call(ctx, http.MethodDelete, r.route+"/revert", "", nil, nil)
	}
	stage := map[string]any{"messageID": turn, "files": false}
	return r.server.Call(ctx, http.MethodPost, r.route+"/revert/stage", "", stage, nil)
}

func (r reverter) Close() { r.process.Stop(serverStopGrace) }
