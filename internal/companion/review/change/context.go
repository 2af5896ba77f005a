package change

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// ruleFiles say how the files in their folder and below are to be written, or reviewed.
var ruleFiles = []string{"REVIEW.md", "AGENTS.md", "CLAUDE.md"}

// RulePaths returns where the rules for some files may be, the nearest first.
func RulePaths(patches []Patch) (paths []string) {
	folders := map[string]bool{}
	for _, patch := range patches {
		for folder := path.Dir(patch.Path); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	deepestFirst := func(a, b string) int {
		return cmp.Or(strings.Count(path.Join(b, "x"), "/")-strings.Count(path.Join(a, "x"), "/"), cmp.Compare(a, b))
	}
	for _, folder := range slices.SortedFunc(maps.Keys(folders), deepestFirst) {
		for _, name := range ruleFiles {
			paths = append(paths, path.Join(folder, name))
		}
	}
	return paths
}

// addRules reads the rule files as they were in a commit before the change, which has no say in its own review.
func (c *Change) addRules(ctx context.Context, r git.Repository, before string, policy *secrets.Policy) error {
	if before == r.EmptyTree {
		return nil
	}
	r = r.WithEnv("GIT_LITERAL_PATHSPECS", "1") // A folder's name may begin with a colon.
	var found []string
	for paths := range slices.Chunk(RulePaths(c.Patches()), 100) { // A command line has its limit.
		entries, err := r.Fields(ctx, append([]string{"ls-tree", "-z", before, "--"}, paths...)...)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "100") { // It is no link.
				found = append(found, name)
			}
		}
	}
	if found == nil {
		return nil
	}
	withheld, err := policy.Among(ctx, found)
	if err != nil {
		return err
	}
	c.Rules = map[string]string{}
	for _, name := range found {
		content, _ := r.Run(ctx, "cat-file", "blob", before+":"+name)
		text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), content)
		if !withheld[name] && !secret.HoldsKey(text) {
			c.Rules[name] = strings.ToValidUTF8(text, "\ufffd")
		}
	}
	return nil
}

// addMessages reads those of the commits under review.
func (c *Change) addMessages(ctx context.Context, r git.Repository) {
	if c.Commits.To == "" {
		return
	}
	// A review can do without them, as it must for a first commit, which has nothing before it.
	messages, _ := r.Run(ctx, "log", "--no-show-signature", "--max-count=100", "--format=- %B",
		c.Commits.To, "^"+c.Commits.From, "--")
	if !secret.HoldsKey(messages) {
		c.Messages = strings.TrimSpace(messages)
	}
}
