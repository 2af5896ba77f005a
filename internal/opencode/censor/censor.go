// Package censor makes what OpenCode prints fit for a log or an error.
package censor

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/base/secret"
)

// MaxText leaves room for our own words in the 1,024 bytes of an error that Ora keeps.
const MaxText = 700

// maxLine is how much of one line is kept.
const maxLine = 500

// Stream makes the CLI's words fit for a log or an error, a line at a time. V1
// quotes a broken config whole, keys and all, and prints every request that
// fails, with its prompt or its MCP servers' secrets.
type Stream struct{ inConfig, inRequest bool }

var (
	quotedLine = regexp.MustCompile(`^Line \d+: `)
	// wrongValue is the value in "↳ Expected string, got VALUE provider.x.apiKey".
	wrongValue = regexp.MustCompile(`^(↳ .*?), (?:got|received) .*?( [\w.\-/@\[\]*?~]+)?$`)
)

// Pass returns what may be shown of the next line, which may be nothing.
func (c *Stream) Pass(raw string) string {
	indented := ansi.Strip(raw)
	line := strings.TrimSpace(indented)
	switch {
	case c.inRequest:
		c.inRequest = !strings.HasPrefix(indented, "}") || strings.HasSuffix(line, "{")
	case strings.HasPrefix(line, "Error handling ") && strings.HasSuffix(line, "{"):
		c.inRequest = true
	case strings.HasPrefix(line, "--- ") && strings.HasSuffix(line, " ---"):
		c.inConfig = strings.Contains(line, "JSONC Input")
	case !c.inConfig && line != "^" && !quotedLine.MatchString(line):
		return Line(wrongValue.ReplaceAllString(line, "$1, got [hidden]$2"))
	}
	return ""
}

// Line makes one line fit for a log or an error: short, plain and without secrets.
func Line(line string) string {
	return clip(secret.Redact(strings.TrimSpace(ansi.Strip(line[:min(len(line), 2*maxLine)]))), maxLine)
}

func clip(text string, bytes int) string {
	if len(text) > bytes {
		text = text[:bytes] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Text makes text from the CLI fit for an error, as its stderr is.
func Text(text string) string {
	var shown []string
	var quotes Stream
	for line := range strings.Lines(text) {
		if line = quotes.Pass(line); line != "" {
			shown = append(shown, line)
		}
	}
	return clip(strings.Join(shown, "\n"), MaxText)
}
