package v1

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const abortInterval = 250 * time.Millisecond

// commandCall is the body of POST /session/ID/command.
type commandCall struct {
	Command   string     `json:"command"`
	Arguments string     `json:"arguments"`
	Model     any        `json:"model,omitempty"`
	Variant   any        `json:"variant,omitempty"`
	Agent     any        `json:"agent,omitempty"`
	Files     []filePart `json:"parts,omitempty"`
}

type filePart struct {
	Type string `json:"type"`
	URL  string `json:"url"`
	Name string `json:"filename,omitempty"`
	MIME string `json:"mime"`
}

// commandTurn follows a turn that ACP shows, but did not begin.
type commandTurn struct {
	texts  map[string]bool // the parts that ACP makes chunks of
	chunks int
	idle   bool
}

// runCommand runs a command through V1's own route, where `opencode acp` (1.19.5) would
// join the lines of its arguments or drop its files.
func (w *watcher) runCommand(r *relay.Request) {
	s := r.Session
	slash, ok := prompt.Slashed(r)
	if !ok || !w.Connected || !slices.Contains(s.Commands, slash.Name) {
		return
	}
	arguments, files := slash.Input()
	if files == nil && arguments == strings.Join(strings.FieldsFunc(arguments, prompt.IsBlank), " ") {
		return
	}
	call := commandCall{
		Command: slash.Name, Arguments: arguments,
		Model: s.Option(schema.CategoryModel).Current, Variant: s.Option(schema.CategoryEffort).Current, Agent: s.Option(schema.CategoryMode).Current,
	}
	for _, file := range files {
		call.Files = append(call.Files, filePart{"file", file.URI, file.Name, cmp.Or(file.MIME, "text/plain")})
	}

	t, turn, dir, shown := w.treeOf(s.ID), &commandTurn{texts: map[string]bool{}}, s.Dir, s.Turn
	t.command = turn
	r.OnAnswer(func(*relay.Output) { t.command = nil })
	r.Release()
	r.Work(0, func(ctx context.Context) func() {
		last, err := w.callCommand(ctx, dir, s.ID, call)
		if err == nil { // The answer has overtaken the last of what ACP shows.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), live.StreamLag)
			defer cancel()
			_ = s.Conn.Loop.Await(ctx, func() bool { return turn.idle && shown.Chunks >= turn.chunks })
		}
		return func() {
			if err != nil {
				r.Answer(r.Fail(lang.Errorf("/%s could not run: %w", slash.Name, err)))
				return
			}
			r.Answer(last.Info.Error.answer(r.Message))
		}
	})
}

// callCommand returns the command's last message. Once ctx ends it keeps stopping the
// session, since the command may not have begun yet.
func (w *watcher) callCommand(ctx context.Context, dir, session string, call commandCall) (last liveMessage, err error) {
	route := "/session/" + url.PathEscape(session)
	running, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	defer context.AfterFunc(ctx, func() {
		for w.server.Call(running, http.MethodPost, route+"/abort", dir, nil, nil) == nil {
			time.Sleep(abortInterval)
		}
	})()
	var answer json.RawMessage
	err = w.server.Call(running, http.MethodPost, route+"/command", dir, call, &answer)
	return schema.Read[liveMessage](answer), err
}

// answer ends a turn as ACP does after this failure, which may be none.
func (f failure) answer(prompt acp.Message) acp.Message {
	reasons := map[string]string{
		"": schema.StopEndTurn, "MessageAbortedError": schema.StopCancelled, "MessageOutputLengthError": schema.StopMaxTokens, "ContentFilterError": schema.StopRefusal,
	}
	if reason, ok := reasons[f.Name]; ok {
		return prompt.Reply(schema.TurnEnd{StopReason: reason})
	}
	err := &acp.Error{Code: acp.CodeInternal, Message: cmp.Or(f.Data.Message, f.Name), Data: json.RawMessage(rawjson.Encode(schema.ErrorData{Kind: f.Name}))}
	if f.Name == "ProviderAuthError" {
		err.Code = schema.CodeAuthRequired
	}
	return prompt.Fail(err)
}

// hearCommand counts what ACP is to show of a command's turn.
func (w *watcher) hearCommand(kind string, e eventProperties) {
	session := cmp.Or(e.SessionID, e.Part.SessionID)
	t := w.treeOf(session)
	if t == nil || t.command == nil || t.ID != session {
		return
	}
	switch c := t.command; {
	case kind == "session.status":
		c.idle = e.Status.Type == "idle"
	case kind == "message.part.updated" && e.Part.Type == "text":
		c.texts[e.Part.ID] = true
	case kind == "message.part.delta" && c.texts[e.PartID]:
		c.chunks++
	}
}
