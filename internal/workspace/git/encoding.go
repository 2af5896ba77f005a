package git

import (
	"context"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// Encoding returns the one that git's attributes declare for a file, or nil.
func (r Repository) Encoding(ctx context.Context, path string) encoding.Encoding {
	// Each answer is a path, an attribute and its value. After an error there is none.
	answers, _ := r.Fields(ctx, "check-attr", "-z", "working-tree-encoding", "encoding", "--", path)
	for answer := range slices.Chunk(answers, 3) {
		if declared, err := htmlindex.Get(answer[len(answer)-1]); err == nil {
			return declared
		}
	}
	return nil
}
