package delegate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/event"
)

const (
	// callerWait is how long a call may be ahead of the events that tell of it.
	callerWait = 10 * time.Second
	callerPoll = 20 * time.Millisecond
	// eventLag lets events that OpenCode has just sent arrive.
	eventLag = 150 * time.Millisecond
	// twinPause is the time for the end of a call that was turned away to be told.
	twinPause = time.Second
)

var (
	errTwinCall = errors.New("another chat in this folder made the same call at the same moment, " +
		"so it was not carried out: call it again")
	errNoCaller = errors.New("it is not certain which chat this call came from, so it was not carried out. " +
		"Call it again; a subagent should leave it to the main conversation")
)

// chatOf returns the open chat that a call was made for, which a subagent at any depth may have made.
func (f *feature) chatOf(ctx context.Context, request *mcp.CallToolRequest) (found chat.Session, err error) {
	ctx, cancel := context.WithTimeout(ctx, callerWait)
	defer cancel()
	caller, _ := request.Params.Meta["ai.opencode/sessionID"].(string)
	if caller == "" {
		return f.chatWithCall(ctx, request)
	}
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

// chatWithCall is for OpenCode 1.19.5, which does not name the caller. It finds the one chat in the
// folder that is running such a call, and would rather turn the call away than guess.
func (f *feature) chatWithCall(ctx context.Context, request *mcp.CallToolRequest) (chat.Session, error) {
	seen := f.look(request)
	for settled := false; len(seen.calls) == 0 || seen.undecided || seen.contested && !settled; seen = f.look(request) {
		if len(seen.calls) > 0 && !seen.undecided {
			// Another chat may have made the same call, and OpenCode be about to tell us.
			settled = request.Session.Ping(ctx, nil) == nil && loop.Sleep(ctx, eventLag) == nil
		}
		if loop.Sleep(ctx, callerPoll) != nil {
			return chat.Session{}, errNoCaller
		}
	}

	// Of equal calls, one is turned away. The end of that one then tells whose the other is.
	for calls := seen.calls; len(calls) > 0 && ctx.Err() == nil; _ = loop.Sleep(ctx, callerPoll) {
		running := f.look(request).calls
		maps.DeleteFunc(calls, func(call callID, _ chat.Session) bool { return running[call].ID == "" })
		chats := slices.Compact(slices.Collect(maps.Values(calls)))
		if len(chats) == 1 {
			return chats[0], nil
		}
		if f.twinsTurn.TryLock() {
			time.AfterFunc(twinPause, f.twinsTurn.Unlock)
			return chat.Session{}, errTwinCall
		}
	}
	return chat.Session{}, errNoCaller
}

type callID struct{ session, call string }

// sighting is what the chats in a call's folder are doing.
type sighting struct {
	// calls are the running calls that equal it, with their chats.
	calls map[callID]chat.Session
	// contested is set if another chat is at work, and undecided if its model is writing a call of that tool.
	contested, undecided bool
}

func (f *feature) look(request *mcp.CallToolRequest) sighting {
	dir, _ := url.QueryUnescape(request.Extra.Header.Get(dirHeader)) // No chat is in "".
	tool := ServerName + "_" + request.Params.Name
	arguments := canonical(request.Params.Arguments)
	byChat := map[chat.Session]sighting{}
	f.conn.Loop.Do(func() {
		for session, state := range f.conn.Chats {
			own := sighting{calls: map[callID]chat.Session{}}
			for _, agent := range append([]*event.Agent{state.Root}, state.Subagents...) {
				for id, call := range agent.Calls {
					if call.Tool == tool && call.Running && canonical(call.Input) == arguments {
						own.calls[callID{agent.Session, id}] = session
					}
					own.undecided = own.undecided || call.Tool == tool && !call.Running
				}
			}
			if state.Turn != nil || state.Busy() {
				byChat[session] = own
			}
		}
	})

	all := sighting{calls: map[callID]chat.Session{}}
	for session, own := range byChat {
		if sameFolder(session.Dir, dir) { // This reads the disk.
			maps.Copy(all.calls, own.calls)
			all.contested = all.contested || len(own.calls) == 0
			all.undecided = all.undecided || own.undecided && len(own.calls) == 0
		}
	}
	return all
}

// canonical spells equal arguments alike.
func canonical(arguments json.RawMessage) string {
	members := schema.Read[map[string]any](arguments)
	if len(members) == 0 {
		return "{}"
	}
	return string(rawjson.Encode(members))
}

func sameFolder(a, b string) bool {
	if a == b {
		return true
	}
	first, err := os.Stat(a)
	second, other := os.Stat(b)
	return cmp.Or(err, other) == nil && os.SameFile(first, second)
}
