package opencode

import (
	"bufio"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// tailBytes leaves room for our own words in the 1,024 that Ora shows.
	tailBytes = 700
	// outburstGap is the silence after which the CLI speaks of something else.
	outburstGap = 3 * time.Second

	logBurst     = 100
	logPerSecond = 5
)

// stderrLog takes what the CLI prints besides messages. It logs that at a rate
// that cannot flood the log, and keeps the end of stderr to explain a death.
type stderrLog struct {
	log     *slog.Logger
	allowed *rate.Limiter

	mu      sync.Mutex
	skipped int
	lines   []string
	// headline is the first line of the latest outburst that names an error, or
	// else its very first. It outlasts the tail.
	headline string
	spoke    time.Time
}

func newStderrLog(log *slog.Logger) *stderrLog {
	return &stderrLog{log: log.With("target", "opencode"), allowed: rate.NewLimiter(logPerSecond, logBurst)}
}

func (c *stderrLog) read(stderr io.Reader, overhear func(line string)) {
	lines := bufio.NewReaderSize(stderr, 16<<10)
	var quotes censor
	for continued := false; ; {
		piece, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !continued && overhear != nil {
			overhear(string(piece))
		}
		if !continued {
			if line := quotes.pass(piece); line != "" {
				c.remember(line)
				c.record("OpenCode: " + line)
			}
		}
		continued = more
	}
}

func (c *stderrLog) logJunk(text []byte) {
	c.record("dropped output that is no message: " + Presentable(text))
}

func (c *stderrLog) record(text string) {
	if !c.allowed.Allow() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.skipped++
		return
	}
	c.log.Info(text)
}

// finish owns up to what was left out of the log.
func (c *stderrLog) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.skipped > 0 {
		c.log.Warn("OpenCode printed more than is logged", "skippedLines", c.skipped)
	}
}

var namesError = regexp.MustCompile(`(?i)^(\w*error|panic|fatal)\b`)

func (c *stderrLog) remember(line string) {
	if strings.HasPrefix(line, "at ") {
		return // Stack frames would crowd out the reason.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.spoke) > outburstGap || !namesError.MatchString(c.headline) && namesError.MatchString(line) {
		c.headline = line
	}
	c.spoke = time.Now()
	c.lines = lastLines(append(c.lines, line), tailBytes)
}

// lastLines returns as many as fit in a number of bytes.
func lastLines(lines []string, bytes int) []string {
	for i, line := range slices.Backward(lines) {
		if bytes -= len(line) + 1; bytes < 0 {
			return lines[i+1:]
		}
	}
	return lines
}

func (c *stderrLog) tail() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := c.lines
	if c.headline != "" && !slices.Contains(lines, c.headline) {
		lines = append([]string{c.headline, "…"}, lastLines(lines, tailBytes-len(c.headline))...)
	}
	return strings.Join(lines, "\n")
}
