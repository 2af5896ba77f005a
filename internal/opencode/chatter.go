package opencode

import (
	"bufio"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/time/rate"
)

const (
	// longestRemark is how much of one line is kept.
	longestRemark = 500
	// tailBytes leaves room for our own words in the 1,024 that Ora shows.
	tailBytes = 700

	logBurst     = 100
	logPerSecond = 5
)

// chatter is what the CLI prints besides messages. It is logged, at a rate that
// cannot flood the log, and the end of stderr is kept to explain a death.
type chatter struct {
	log     *slog.Logger
	allowed *rate.Limiter

	mu      sync.Mutex
	skipped int
	tail    []string
}

func newChatter(log *slog.Logger) *chatter {
	return &chatter{log: log.With("target", "opencode"), allowed: rate.NewLimiter(logPerSecond, logBurst)}
}

func (c *chatter) readStderr(stderr io.Reader, overhear func(line string)) {
	lines := bufio.NewReaderSize(stderr, 16<<10)
	quotingConfig := false
	for continued := false; ; {
		piece, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !continued && overhear != nil {
			overhear(string(piece))
		}
		if !continued {
			// V1 quotes a broken config file whole, keys and all, between rules.
			if line := presentable(piece); strings.HasPrefix(line, "--- ") && strings.HasSuffix(line, " ---") {
				quotingConfig = strings.Contains(line, "JSONC Input")
			} else if line != "" && !quotingConfig {
				c.remember(line)
				c.record("OpenCode: " + line)
			}
		}
		continued = more
	}
}

func (c *chatter) junk(text []byte) {
	c.record("dropped output that is no message: " + presentable(text))
}

func (c *chatter) record(text string) {
	if !c.allowed.Allow() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.skipped++
		return
	}
	c.log.Info(text)
}

// finish owns up to what was left out of the log.
func (c *chatter) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.skipped > 0 {
		c.log.Warn("OpenCode printed more than is logged", "skippedLines", c.skipped)
	}
}

func (c *chatter) remember(line string) {
	if line == "^" || strings.HasPrefix(line, "at ") {
		return // Pointers and stack frames would crowd out the reason.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tail = append(c.tail, line)
	for size, i := 0, len(c.tail)-1; i >= 0; i-- {
		if size += len(c.tail[i]) + 1; size > tailBytes {
			c.tail = c.tail[i+1:]
			return
		}
	}
}

func (c *chatter) lastWords() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.tail, "\n")
}

// remark quotes the last words for the middle of a sentence, if there are any.
func (c *chatter) remark() string {
	if words := c.lastWords(); words != "" {
		return " (it said: " + words + ")"
	}
	return ""
}

func presentable(line []byte) string {
	text := Redact(strings.TrimSpace(ansi.Strip(string(line[:min(len(line), 2*longestRemark)]))))
	if len(text) > longestRemark {
		text = text[:longestRemark] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

var secretValue = regexp.MustCompile(`(?i)((?:key|token|secret|password|authorization)["']?\s*(?::\s*["']|=["']?)|bearer\s+)(?:bearer\s+)?[^\s"',&]+`)

// Redact hides the values of keys, tokens and passwords in the CLI's words.
func Redact(text string) string { return secretValue.ReplaceAllString(text, "${1}[hidden]") }
