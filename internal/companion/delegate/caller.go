package delegate

import (
	"fmt"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// callingSession returns the open session that an MCP call was made for, given
// the call's _meta. V2 names the caller, which may be a subagent at any depth.
// V1 names nobody, and then the session is "".
func callingSession(env environ.Env, meta map[string]any, open func(session string) bool) (string, error) {
	caller, _ := meta["ai.opencode/sessionID"].(string)
	if caller == "" || open(caller) {
		return caller, nil
	}
	parents, err := db.Parents(env)
	if err != nil {
		return "", fmt.Errorf("cannot tell which chat this subagent works for (%w): leave the call to the main conversation", err)
	}
	for _, session := range db.Lineage(parents, caller) {
		if open(session) {
			return session, nil
		}
	}
	return "", fmt.Errorf("the session %.70q belongs to no open chat", caller)
}
