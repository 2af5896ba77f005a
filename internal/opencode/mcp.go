package opencode

import (
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// CalledTool returns the tool of an MCP server that a card stands for. Only V1
// has such cards; V2 shows the script that makes the call.
func CalledTool(card rawjson.Value, server string) (tool string, ok bool) {
	if tool, ok = strings.CutPrefix(card.Get("title").Text(), server+"_"); !ok {
		return "", false
	}
	return tool, true
}

// CallingSession returns the open session that an MCP call was made for, given
// the call's _meta. V2 names the caller, which may be a subagent at any depth.
// V1 names nobody, and then the session is "".
func (l *Launcher) CallingSession(meta map[string]any, open func(session string) bool) (string, error) {
	caller, _ := meta["ai.opencode/sessionID"].(string)
	if caller == "" || open(caller) {
		return caller, nil
	}
	parents, err := v2Parents(l.Env)
	if err != nil {
		return "", fmt.Errorf("cannot tell which chat this subagent works for (%w): leave the call to the main conversation", err)
	}
	for session := caller; parents[session] != ""; {
		child := session
		if session = parents[child]; open(session) {
			return session, nil
		}
		delete(parents, child) // A damaged table may hold a circle.
	}
	return "", fmt.Errorf("the session %.70q belongs to no open chat", caller)
}
