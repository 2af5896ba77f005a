package internal_test

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

var (
	link         = regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\d -]`)
)

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	checkout := os.DirFS("..")
	pages, err := fs.Glob(checkout, "docs/*/*.md")
	testenv.Check(t, err)
	for _, page := range append(pages, "README.md", "README.zh-CN.md", "assets/page.md") {
		text, err := fs.ReadFile(checkout, page)
		testenv.Check(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target, err := fs.ReadFile(checkout, path.Join(path.Dir(page), cmp.Or(match[1], path.Base(page))))
			hasAnchor := slices.ContainsFunc(heading.FindAllStringSubmatch(string(target), -1), func(title []string) bool {
				return strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2]
			})
			if err != nil || match[2] != "" && !hasAnchor {
				t.Errorf("%s: %s leads nowhere", page, match[0][1:])
			}
		}
	}
}
