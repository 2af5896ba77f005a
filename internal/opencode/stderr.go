package opencode

import (
	"bufio"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/time/rate"
)

const (
	// tailBytes leaves room for our own words in the 1,024 that Ora shows.
	tailBytes = 700
	// topicGap is the silence after which a line is taken to be about something new.
	topicGap = 3 * time.Second

	logBurst     = 100
	logPerSecond = 5
)

// stderrLog takes what the CLI prints besides messages. It logs that at a rate
// that cannot flood the log, and keeps the end of stderr to explain a death.
type stderrLog struct {
	log     *slog.Logger
	allowed *rate.Limiter

	skipped atomic.Int64

	mu    sync.Mutex // An error may quote the tail while stderr is being read.
	lines []string
	// headline is the likeliest reason for a death, kept even when it has left the
	// tail: the latest topic's first line that names an error, or else its first line.
	headline  string
	lastWrite time.Time
}

func newStderrLog(log *slog.Logger) *stderrLog {
	return &stderrLog{log: log.With("target", "opencode"), allowed: rate.NewLimiter(logPerSecond, logBurst)}
}

// read takes lines until stderr ends. Tap, if set, gets them uncensored.
func (s *stderrLog) read(stderr io.Reader, tap func(line string)) {
	lines := bufio.NewReaderSize(stderr, 16<<10)
	var quotes censor
	for {
		start, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if tap != nil {
			tap(string(start))
		}
		if line := quotes.pass(string(start)); line != "" {
			s.remember(line)
			s.record("OpenCode: " + line)
		}
		for more { // The rest of a long line is dropped.
			_, more, _ = lines.ReadLine()
		}
	}
}

func (s *stderrLog) logJunk(text []byte) {
	s.record("dropped output that is no message: " + CensorLine(string(text[:min(len(text), 2*maxLine)])))
}

func (s *stderrLog) record(text string) {
	if !s.allowed.Allow() {
		s.skipped.Add(1)
		return
	}
	s.log.Info(text)
}

// finish logs how much was left out.
func (s *stderrLog) finish() {
	if skipped := s.skipped.Load(); skipped > 0 {
		s.log.Warn("OpenCode printed more than is logged", "skippedLines", skipped)
	}
}

var namesError = regexp.MustCompile(`(?i)^(\w*error|panic|fatal)\b`)

// debris matches stack frames and the source that Bun quotes, which would crowd out the reason.
var debris = regexp.MustCompile(`^(at |\d+ \| )`)

func (s *stderrLog) remember(line string) {
	if debris.MatchString(line) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastWrite) > topicGap {
		s.lines = nil
	}
	if s.lines == nil || !namesError.MatchString(s.headline) && namesError.MatchString(line) {
		s.headline = line
	}
	s.lastWrite = time.Now()
	s.lines = lastLines(append(s.lines, line), tailBytes)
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

// lastWords is the tail, unless that was about something that the CLI has outlived.
func (s *stderrLog) lastWords() string {
	s.mu.Lock()
	stale := time.Since(s.lastWrite) > topicGap
	s.mu.Unlock()
	if stale {
		return ""
	}
	return s.tail()
}

func (s *stderrLog) tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.lines
	if s.headline != "" && !slices.Contains(lines, s.headline) {
		lines = append([]string{s.headline, "…"}, lastLines(lines, tailBytes-len(s.headline))...)
	}
	return strings.Join(lines, "\n")
}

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
