package opencode

import (
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// Skill is one of Ora's.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Path is that of its SKILL.md.
	Path string `json:"path"`
}

var frontMatter = regexp.MustCompile(`(?s)^---\n.*?\n---\n`)

// Text returns its instructions, or "" if they cannot be read.
func (s Skill) Text() string {
	content, _ := config.ReadFile(s.Path)
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
	return strings.TrimSpace(frontMatter.ReplaceAllString(text, ""))
}
