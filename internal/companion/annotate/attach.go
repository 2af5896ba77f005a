package annotate

import (
	"context"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

// annotator is the feature: the command, and the attacher.
type annotator struct {
	launcher  *opencode.Launcher
	responses func(ctx context.Context, turn *chat.Turn) (Responses, error)
	// dropped tells the user of stale annotations, as they are removed.
	dropped func(turn *chat.Turn, stale []Annotation)
}

// Attachments is [Feature] without the command, for a client with no chat. Dropped
// is told of stale annotations.
func Attachments(launcher *opencode.Launcher, dropped func(stale []Annotation)) chat.Feature {
	return chat.Feature{Attacher: annotator{launcher, readResponses, func(_ *chat.Turn, stale []Annotation) { dropped(stale) }}}
}

func readResponses(ctx context.Context, turn *chat.Turn) (responses Responses, err error) {
	err = turn.Conn.UseAgent(ctx, func(agent relay.Agent) error {
		history, err := agent.(*opencode.Process).History(ctx, turn.Session.Dir, turn.Session.ID)
		responses = ResponsesIn(history)
		return err
	})
	return responses, err
}

func (a annotator) store(session string) Store { return NewStore(a.launcher.StateDir, session) }

func (a annotator) Pending(session string) bool { return a.store(session).file.Exists() }

func (a annotator) Attach(ctx context.Context, turn *chat.Turn) (string, func(), error) {
	if strings.HasPrefix(turn.Text, header) || looksLikeCommand(turn.Text) {
		return "", nil, nil
	}
	annotations, err := a.current(ctx, turn)
	if len(annotations) == 0 || err != nil {
		return "", nil, err
	}
	return attachment(annotations), func() {
		if err := a.store(turn.Session.ID).Remove(annotations...); err != nil {
			a.launcher.Log.Warn("annotations that were sent are still staged", "error", err)
		}
	}, nil
}

// looksLikeCommand tells /review from /etc/hosts without the session's menu,
// which may come after the first prompt.
func looksLikeCommand(text string) bool {
	for first := range strings.FieldsSeq(text) {
		return strings.LastIndexByte(first, '/') == 0 && len(first) > 1
	}
	return false
}

// current returns the annotations that are staged and not stale.
func (a annotator) current(ctx context.Context, turn *chat.Turn) ([]Annotation, error) {
	if list, err := a.store(turn.Session.ID).List(); len(list) == 0 {
		return nil, err
	}
	responses, err := a.responses(ctx, turn)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		// Held back, they would be stale after the next response, and lost.
		a.launcher.Log.Warn("cannot tell whether annotations are stale, so they count as fresh", "error", err)
	}
	return a.prune(turn, responses)
}

func (a annotator) prune(turn *chat.Turn, responses Responses) ([]Annotation, error) {
	fresh, stale, err := a.store(turn.Session.ID).Prune(responses)
	if len(stale) > 0 {
		a.dropped(turn, stale)
	}
	return fresh, err
}
