package v2

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// refusals are the kinds of failure that a request's content can cause.
var refusals = []string{
	"provider.invalid-request", "provider.unsupported-operation", "provider.content-filter", schema.StopRefusal,
}

type replacement struct {
	Session string           `json:"sessionID"`
	Pieces  []opencode.Piece `json:"pieces"`
}

// Refused implements [opencode.Backend].
func (b *backend) Refused(ctx context.Context, s opencode.Session, kind string) (pieces []opencode.Piece, err error) {
	if slices.Contains(refusals, kind) {
		err = b.call(ctx, "/sent", sessionRef{s.ID}, &pieces)
	}
	return pieces, err
}

// Replace implements [opencode.Backend].
func (b *backend) Replace(ctx context.Context, s opencode.Session, pieces []opencode.Piece) error {
	return b.call(ctx, "/replace", replacement{s.ID, pieces}, nil)
}
