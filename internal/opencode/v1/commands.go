package v1

import (
	"context"
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// unreadGuard is a block that V1 counts when it looks for a slash, but keeps
// from the model.
const unreadGuard = `{"type":"text","text":"` + opencode.WordGuard + `","annotations":{"audience":["user"]}}`

// v1Commands keeps V1 from dropping a prompt that begins with a slash and is no
// command, such as one that begins with a file's path.
type v1Commands struct{ roster *opencode.Roster }

func (v1Commands) Wants() []string { return []string{acp.MethodPrompt} }

func (v1Commands) FromAgent(m acp.Message, link *acp.Link) { link.ToClient(m) }

func (s v1Commands) FromClient(m acp.Message, link *acp.Link) {
	prompt, ok := opencode.Slashed(m)
	if !ok {
		link.ToAgent(m)
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		switch {
		case prompt.Name != "compact" && !s.roster.Lists(ctx, m.Session(), prompt.Name, 0):
			return prompt.After(json.RawMessage(unreadGuard))
		case prompt.Block < len(prompt.Blocks())-1:
			// V1 joins blocks with nothing between them, which would lengthen the name.
			return prompt.Saying(prompt.Text + "\n")
		}
		return m
	})
}
