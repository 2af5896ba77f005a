package v1

import (
	"context"
	"errors"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// v1Config says why V1 cannot open a session in a workspace. Over ACP it only
// reports a "service failure"; its HTTP API names the file and the fault.
type v1Config struct {
	process *opencode.Process
	roster  *opencode.Roster
}

func (v1Config) Wants() []string { return opencode.OpeningMethods() }

func (v1Config) FromClient(m acp.Message, link *acp.Link) { link.ToAgent(m) }

func (s v1Config) FromAgent(m acp.Message, link *acp.Link) {
	refusal, refused := errors.AsType[*acp.Error](m.Err())
	if !refused || !failedWorkspace(refusal) {
		link.ToClient(m)
		return
	}
	s.process.Spoil()
	dir := s.roster.SetupOf(m).Get("cwd").Text()
	link.Go(func(ctx context.Context) { link.ToClient(m.Fail(s.process.Driver.Explain(ctx, dir, refusal))) })
}
