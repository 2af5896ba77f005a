package v2

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

// refusals are the kinds of failure that a request's content can cause.
var refusals = []string{"provider.invalid-request", "provider.unsupported-operation", "provider.content-filter", opencode.Filtered}

type replacement struct {
	Session string           `json:"sessionID"`
	Pieces  []opencode.Piece `json:"pieces"`
}

// Refused implements [opencode.Mender].
func (d *driver) Refused(ctx context.Context, _, session, kind string) (pieces []opencode.Piece, err error) {
	if slices.Contains(refusals, kind) {
		err = d.call(ctx, "/sent", sessionRef{session}, &pieces)
	}
	return pieces, err
}

// Replace implements [opencode.Mender].
func (d *driver) Replace(ctx context.Context, _, session string, pieces []opencode.Piece) error {
	return d.call(ctx, "/replace", replacement{session, pieces}, nil)
}
