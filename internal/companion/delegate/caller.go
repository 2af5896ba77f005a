package delegate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/chat"
)

const (
	// callerKey has the calling session in a call's metadata. All the chats in a folder share one connection.
	callerKey = "ai.opencode/sessionID"
	// callerWait is how long a subagent's call may be ahead of the event that tells of that subagent.
	callerWait = 10 * time.Second
)

var errNoCaller = errors.New("this was not carried out, because OpenCode does not say which chat is calling, " +
	"and several are at work: call it again later, or have the user unset OPENCODE_PURE")

// liftCaller moves the calling session into the metadata, if our plugin has had to put it among the arguments.
func liftCaller(params *mcp.CallToolParamsRaw) {
	arguments := rawjson.Value(params.Arguments)
	if caller := arguments.Get(callerKey).Text(); caller != "" && params.Meta[callerKey] == nil {
		if params.Meta == nil {
			params.Meta = mcp.Meta{}
		}
		params.Meta[callerKey] = caller
		params.Arguments = json.RawMessage(arguments.Without(callerKey))
	}
}

// chatOf returns the open chat that a call was made for, which a subagent at any depth may have made.
func (f *feature) chatOf(ctx context.Context, request *mcp.CallToolRequest) (found chat.Session, err error) {
	caller, _ := request.Params.Meta[callerKey].(string)
	if caller == "" {
		return f.onlyChatAtWork()
	}
	ctx, cancel := context.WithTimeout(ctx, callerWait)
	defer cancel()
	err = f.conn.Loop.Await(ctx, func() bool {
		for session, state := range f.conn.Chats {
			if state.Agent(caller) != nil {
				found = session
			}
		}
		return found.ID != ""
	})
	if err != nil {
		return found, fmt.Errorf("the session %.70q belongs to no open chat", caller)
	}
	return found, nil
}

// onlyChatAtWork is for an OpenCode that runs without our plugin.
func (f *feature) onlyChatAtWork() (chat.Session, error) {
	var atWork []chat.Session
	f.conn.Loop.Do(func() {
		for session, state := range f.conn.Chats {
			if state.Turn != nil || state.Busy() {
				atWork = append(atWork, session)
			}
		}
	})
	if len(atWork) != 1 {
		return chat.Session{}, errNoCaller
	}
	return atWork[0], nil
}
