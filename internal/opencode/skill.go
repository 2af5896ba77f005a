package opencode

import (
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// Skill is one of Ora's.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Path is that of its SKILL.md.
	Path string `json:"path"`
}

var frontMatter = regexp.MustCompile(`(?s)^---[ \t]*\n.*?\n---[ \t]*(\n|$)`)

// Text returns its instructions, or "" if they cannot be read.
func (s Skill) Text() string {
	content, _ := config.ReadFile(s.Path)
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	text := strings.ReplaceAll(string(content), "\r\n", "\n")
	return strings.TrimSpace(frontMatter.ReplaceAllString(text, ""))
}
