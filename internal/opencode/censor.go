package opencode

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// maxLine is how much of one line is kept.
const maxLine = 500

// censor makes the CLI's words fit for a log or an error, a line at a time. V1
// quotes a broken config whole, keys and all, and prints every request that
// fails, with its prompt or its MCP servers' secrets.
type censor struct{ inConfig, inRequest bool }

var (
	quotedLine = regexp.MustCompile(`^Line \d+: `)
	// wrongValue is the value in "↳ Expected string, got VALUE provider.x.apiKey".
	wrongValue  = regexp.MustCompile(`^(↳ .*?), (?:got|received) .*?( [\w.\-/@\[\]]+)?$`)
	secretValue = regexp.MustCompile(`(?i)((?:key|token|secret|password|authorization)["']?\s*(?::\s*["']|=["']?)|bearer\s+)(?:bearer\s+)?[^\s"',&]+`)
)

// pass returns what may be shown of the next line, which may be nothing.
func (c *censor) pass(raw string) string {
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
		return CensorLine(wrongValue.ReplaceAllString(line, "$1, got [hidden]$2"))
	}
	return ""
}

// CensorLine makes one line fit for a log or an error: short, plain and without secrets.
func CensorLine(line string) string {
	return clip(Redact(strings.TrimSpace(ansi.Strip(line[:min(len(line), 2*maxLine)]))), maxLine)
}

func clip(text string, bytes int) string {
	if len(text) > bytes {
		text = text[:bytes] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Censor makes text from the CLI fit for an error, as its stderr is.
func Censor(text string) string {
	var shown []string
	var quotes censor
	for line := range strings.Lines(text) {
		if line = quotes.pass(line); line != "" {
			shown = append(shown, line)
		}
	}
	return clip(strings.Join(shown, "\n"), tailBytes)
}

// Redact hides the values of keys, tokens and passwords in the CLI's words.
func Redact(text string) string { return secretValue.ReplaceAllString(text, "${1}[hidden]") }
