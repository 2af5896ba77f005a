package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
)

// Translation is what a message of ACP's means. The zero value passes the message on as it is.
type Translation struct {
	// Event takes the message's place.
	Event event.Event
	// Drop keeps a notification from the client.
	Drop bool
	// Early is set while the stream has yet to tell what must be shown before the message.
	Early bool
}

// Translate is for what both generations say in the same way. It changes nothing, so it may be
// asked again about a message that is early.
func (r *Root) Translate(m acp.Message) Translation {
	header := event.Header{Source: m}
	switch {
	case m.Update() == acp.UpdateToolCall || m.Update() == acp.UpdateToolProgress:
		return r.translateCall(m)
	case m.Update() == acp.UpdateSessionInfo && m.Text("params", "update", "title") != "":
		return Translation{Event: &event.Title{Header: header, Title: m.Text("params", "update", "title")}}
	case m.Update() == acp.UpdateUsage: // OpenCode says that the context is empty when it does not know.
		return Translation{Drop: schema.ReadUpdate[schema.ContextUsage](m.Body()).Used == 0}
	case m.Method() == acp.MethodRequestPermission:
		call := schema.Read[schema.Permission](m.Body()).ToolCall
		if locations, changed := AbsoluteLocations(r.Dir, call.Locations); changed {
			header.Source = m.With(locations, "params", "toolCall", "locations")
		}
		return Translation{Event: &event.PermissionAsked{Header: header, Call: call}}
	}
	return Translation{}
}

func (r *Root) translateCall(m acp.Message) Translation {
	call := &event.Call{Header: event.Header{Source: m}, Change: schema.ReadUpdate[schema.ToolCall](m.Body())}
	if locations, changed := AbsoluteLocations(r.Dir, call.Change.Locations); changed {
		call.Set("locations", locations)
	}
	known, _ := r.Root.Shown(call.Change.ID)
	call.Facts = describe(known, call.Change, r.Dir)
	if call.Change.Title == call.Tool && call.Detail != "" &&
		slices.Contains([]string{"execute", "skill", "grep"}, call.Tool) {
		call.Title = call.Tool + " " + call.Detail // The bare name says nothing of what was done.
		call.Set("title", call.Title)
	}

	// The stream has a subagent's last words.
	isLive := r.Turn != nil || r.Root.Working // The stream says nothing of replayed history.
	return Translation{Event: call, Early: call.Subagent != "" && isLive && !r.Root.Told(call.Change.ID)}
}

// ProviderError is a provider's own account of why it has refused a request.
type ProviderError struct {
	Status  int
	Message string
}

// CompleteError adds to a prompt's error what only the stream tells, which latest returns once it
// has. ACP (1.19.5, 2.2.5) leaves out the status, and may replace the words of a 401 or 403.
func (w *Watcher) CompleteError(ctx context.Context, answer acp.Message, latest func() *ProviderError) acp.Message {
	err, failed := errors.AsType[*acp.Error](answer.Err())
	if !failed {
		return answer
	}
	kind := schema.Read[schema.ErrorData](err.Data).Kind
	if err.Code != schema.CodeAuthRequired && kind != "APIError" && !strings.HasPrefix(kind, "provider.") {
		return answer
	}
	var cause *ProviderError
	w.Await(ctx, func() bool {
		cause = latest()
		return cause != nil
	})
	if cause == nil {
		return answer
	}
	return answer.Fail(cause.complete(err, kind))
}

// complete returns err, which is of that kind, with the provider's status and words.
func (p ProviderError) complete(err *acp.Error, kind string) *acp.Error {
	if err.Code == schema.CodeAuthRequired {
		err.Message = cmp.Or(p.Message, err.Message)
	}
	if p.Status == http.StatusForbidden { // Another login would not help.
		err.Code = acp.CodeInternal
		kind = cmp.Or(kind, "provider.auth")
	}
	if p.Status != 0 {
		data := rawjson.Value(err.Data).With(rawjson.Encode(kind), "errorName")
		err.Data = json.RawMessage(data.With(rawjson.Encode(p.Status), "statusCode"))
	}
	return err
}

// NewError returns the error with which ACP would answer a prompt after a failure of that kind.
func NewError(kind string, cause ProviderError) *acp.Error {
	data := json.RawMessage(rawjson.Encode(schema.ErrorData{Kind: kind}))
	return cause.complete(&acp.Error{Code: acp.CodeInternal, Message: cmp.Or(cause.Message, kind), Data: data}, kind)
}
