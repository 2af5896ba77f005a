package mend

import (
	"context"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const afterwardsLimit = 15 * time.Second

// Afterwards is for a turn that has failed in a way which no request of ours could look into: OpenCode's
// own library or a WebSocket has refused it, or the provider's filter has stopped the answer. Kind
// is as for [opencode.Transcript.Refused]. It leaves out the latest attachments, or after a filter the latest texts.
func Afterwards(ctx context.Context, t opencode.Transcript, s opencode.Session, kind string) (*event.Notice, error) {
	ctx, cancel := context.WithTimeout(ctx, afterwardsLimit)
	defer cancel()
	sent, err := t.Refused(ctx, s, kind)
	done := lang.Sprintf("The model does not get the latest attachments.")
	what := "an attachment"
	pieces := slices.DeleteFunc(slices.Clone(sent), func(p opencode.Piece) bool { return !p.Fresh || p.Media == "" })
	if len(pieces) == 0 && kind == schema.StopRefusal {
		done = lang.Sprintf("The model no longer gets the message or the results that it was answering.")
		what = "a text"
		pieces = slices.DeleteFunc(sent, func(p opencode.Piece) bool { return !p.Fresh || diagnose.IsStandIn(p.Text) })
	}
	if len(pieces) == 0 {
		return nil, err
	}
	for i, p := range pieces {
		pieces[i].Text = diagnose.StandIn(what, p.Text)
	}
	if err := t.Replace(ctx, s, pieces); err != nil {
		return nil, err
	}
	return &event.Notice{Level: event.Warning, Title: lang.Sprintf("Left out from now on"), Text: done}, nil
}
