package opencode

import (
	"context"
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
)

// unreadGuard is a block that V1 counts when it looks for a slash, but keeps
// from the model.
const unreadGuard = `{"type":"text","text":"` + wordGuard + `","annotations":{"audience":["user"]}}`

// v1Commands keeps V1 from dropping a prompt that begins with a slash and is no
// command, such as one that begins with a file's path.
type v1Commands struct{ roster *roster }

func (v1Commands) Wants() []string { return []string{acp.MethodPrompt} }

func (v1Commands) FromAgent(m acp.Message, link *acp.Link) { link.ToClient(m) }

func (s v1Commands) FromClient(m acp.Message, link *acp.Link) {
	prompt, ok := slashed(m)
	if !ok {
		link.ToAgent(m)
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		switch {
		case prompt.name != "compact" && !s.roster.lists(ctx, m.Session(), prompt.name, 0):
			return prompt.after(json.RawMessage(unreadGuard))
		case prompt.block < len(prompt.blocks())-1:
			// V1 joins blocks with nothing between them, which would lengthen the name.
			return prompt.saying(prompt.text + "\n")
		}
		return m
	})
}
