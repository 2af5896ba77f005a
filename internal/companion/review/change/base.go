package change

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// usualBases are tried as branches, and then as origin's.
var usualBases = []string{"main", "master", "trunk", "develop"}

// FindBase returns the branch that the one which is checked out has most likely left, or "". That is
// the nearest among the one that it was made from, origin's default and the usual ones.
func FindBase(ctx context.Context, r git.Repository) (base string) {
	// Whatever git cannot tell is one candidate less.
	current := BranchOf(ctx, r)
	var candidates []string
	log, _ := r.Line(ctx, "reflog", "show", "--format=%gs", "--grep-reflog=^branch: Created from ", current, "--")
	if log != "" {
		candidates = append(candidates, strings.TrimPrefix(log, "branch: Created from "))
	}
	origins, _ := r.Line(ctx, "symbolic-ref", "--short", "-q", "refs/remotes/origin/HEAD")
	candidates = slices.Concat(candidates, usualBases, []string{origins})
	for _, name := range usualBases {
		candidates = append(candidates, "origin/"+name)
	}

	listed, _ := r.Run(ctx, "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes")
	branches := strings.Fields(listed)
	nearest := -1
	for _, name := range candidates {
		// A branch that was pushed has not left its own copy, unless it is the base of all others.
		isCopy := strings.HasSuffix(name, "/"+current) && !slices.Contains(usualBases, current)
		if name == current || isCopy || !slices.Contains(branches, name) {
			continue
		}
		counted, _ := r.Line(ctx, "rev-list", "--count", "HEAD", "^"+name, "--")
		if ahead, err := strconv.Atoi(counted); err == nil && (nearest < 0 || ahead < nearest) {
			base = name
			nearest = ahead
		}
	}
	return base
}

// BranchOf returns "" if no branch is checked out.
func BranchOf(ctx context.Context, r git.Repository) string {
	branch, _ := r.Line(ctx, "symbolic-ref", "--short", "-q", "HEAD")
	return branch
}
