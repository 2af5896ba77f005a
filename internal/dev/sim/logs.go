package sim

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	logPrefix  = "@ora/plugin-log/v1 "
	maxLogLine = 64 << 10
)

// A Log is a line of the plugin's stderr, as Ora stores it.
type Log struct {
	Level, Message, Target, Method string
	Context, Error                 map[string]any
	Line                           string
	// Fault says why the line is no valid envelope. Ora keeps such a line as
	// plain text.
	Fault error
}

// ErrPlainText is the Fault of a line that does not try to be an envelope.
var ErrPlainText = errors.New("plain text")

// Logs returns the plugin's stderr so far.
func (h *Host) Logs() []Log { return snapshot(h, &h.logs) }

// Logged reports whether a line of stderr so far contains the text.
func (h *Host) Logged(text string) bool {
	return slices.ContainsFunc(h.Logs(), func(l Log) bool {
		return strings.Contains(l.Line, text) || strings.Contains(l.Message, text)
	})
}

func (h *Host) readLogs() {
	defer close(h.drained)
	stderr := bufio.NewReaderSize(h.process.Stderr, maxLogLine+len("\n"))
	for {
		line, isFragment, err := stderr.ReadLine()
		if err != nil {
			return
		}
		record, fault := parseLog(string(line))
		if isFragment {
			fault = errors.New("the line is longer than 64 KiB")
		}
		if fault != nil {
			record = Log{
				Level:   "INFO",
				Message: string(line),
				Target:  "plugin.stderr",
				Line:    string(line),
				Fault:   fault,
			}
		}
		if h.config.OnLog != nil {
			h.config.OnLog(record)
		}
		h.change(func() { h.logs = append(h.logs, record) })
	}
}

func parseLog(line string) (Log, error) {
	envelope, ok := strings.CutPrefix(line, logPrefix)
	if !ok {
		return Log{}, ErrPlainText
	}
	if err := checkJSON([]byte(envelope)); err != nil {
		return Log{}, err
	}
	o := asObject([]byte(envelope))
	l := Log{Level: o.text("level"), Message: o.text("message"), Target: "plugin", Line: line}
	if !slices.Contains([]string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR"}, l.Level) {
		return l, fmt.Errorf("level %q is unknown", l.Level)
	}
	for key, field := range map[string]*string{"target": &l.Target, "method": &l.Method} {
		if o.set(key) {
			*field = o.text(key)
			if *field == "" || len(*field) > 256 {
				return l, fmt.Errorf("%s must be a string of 1 to 256 bytes", key)
			}
		}
	}
	for key, field := range map[string]*map[string]any{"context": &l.Context, "error": &l.Error} {
		if o.set(key) && json.Unmarshal(o[key], field) != nil {
			return l, fmt.Errorf("%s must be an object", key)
		}
	}
	return l, o.needStrings("message")
}

func (h *Host) stderrTail() string {
	logs := h.Logs()
	var words strings.Builder
	for _, l := range logs[max(0, len(logs)-5):] {
		words.WriteString("\n" + l.Message)
	}
	return words.String()
}
