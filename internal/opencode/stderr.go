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

	"golang.org/x/time/rate"

	"github.com/ora-space/opencode-agent/internal/opencode/censor"
)

const (
	tailBytes = censor.MaxText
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

// read takes lines until stderr ends. Tap, if set, sees them uncensored, and says which it has dealt with.
func (s *stderrLog) read(stderr io.Reader, tap func(line string) bool) {
	lines := bufio.NewReaderSize(stderr, 16<<10)
	var quotes censor.Stream
	for {
		start, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		taken := tap != nil && tap(string(start))
		if line := quotes.Pass(string(start)); line != "" && !taken {
			s.remember(line)
			s.record("OpenCode: " + line)
		}
		for more { // The rest of a long line is dropped.
			_, more, _ = lines.ReadLine()
		}
	}
}

func (s *stderrLog) logJunk(text []byte) {
	s.record("dropped output that is no message: " + censor.Line(string(text[:min(len(text), 2*tailBytes)])))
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
