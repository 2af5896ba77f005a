package opencode

import (
	"context"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// RefuseDeadFolders keeps every request about a workspace that does not answer from
// OpenCode, where reading it would stall the other sessions too.
func RefuseDeadFolders() relay.Feature {
	return relay.Feature{Request: func(r *relay.Request) {
		dir := r.Session.Dir
		if r.Opens() || r.Calls(acp.MethodSessionList) {
			dir = r.Dir()
		}
		if dir == "" || r.Calls(acp.MethodSessionClose, acp.MethodSessionDelete) {
			return
		}
		r.Work(0, func(ctx context.Context) func() {
			err := config.CheckFolder(ctx, dir)
			if err == nil {
				return nil
			}
			return func() { r.Refuse(err) }
		})
	}}
}
