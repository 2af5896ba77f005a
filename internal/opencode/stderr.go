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

func (s *stderrLog) remember(line string) {
	if strings.HasPrefix(line, "at ") {
		return // Stack frames would crowd out the reason.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastWrite) > topicGap || !namesError.MatchString(s.headline) && namesError.MatchString(line) {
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

func (s *stderrLog) tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.lines
	if s.headline != "" && !slices.Contains(lines, s.headline) {
		lines = append([]string{s.headline, "…"}, lastLines(lines, tailBytes-len(s.headline))...)
	}
	return strings.Join(lines, "\n")
}
