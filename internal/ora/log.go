package ora

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const (
	logPrefix = "@ora/plugin-log/v1 "
	// longestLogText keeps a record under the 64 KiB at which Ora splits it.
	longestLogText = 4 << 10
)

// NewLogger returns a logger that writes Ora's envelopes to w. The attributes
// "target", "method" and "error" fill the fields of those names, and the rest go
// into the context. Ora filters by level itself. Each record is one write, and w must
// be safe for concurrent use.
func NewLogger(w io.Writer) *slog.Logger {
	return slog.New(logHandler{out: w})
}

type logHandler struct {
	out   io.Writer
	attrs []slog.Attr
	group string
}

type logRecord struct {
	Level   string            `json:"level"`
	Message string            `json:"message"`
	Target  string            `json:"target,omitempty"`
	Method  string            `json:"method,omitempty"`
	Context map[string]any    `json:"context,omitempty"`
	Error   map[string]string `json:"error,omitempty"`
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clone(h.attrs)
	for _, attr := range attrs {
		h.attrs = append(h.attrs, slog.Attr{Key: h.group + attr.Key, Value: attr.Value})
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	level, _, _ := strings.Cut(strings.ReplaceAll(r.Level.String(), "-", "+"), "+")
	record := logRecord{Level: level, Message: shorten(r.Message, longestLogText), Context: map[string]any{}}
	for _, attr := range h.attrs {
		record.add(attr.Key, attr.Value)
	}
	for attr := range r.Attrs {
		record.add(h.group+attr.Key, attr.Value)
	}
	_, err := fmt.Fprintf(h.out, "%s%s\n", logPrefix, []byte(rawjson.Encode(record)))
	return err
}

func (r *logRecord) add(key string, value slog.Value) {
	value = value.Resolve()
	switch kind := value.Kind(); {
	case key == "target":
		r.Target = shorten(value.String(), 200)
	case key == "method":
		r.Method = shorten(value.String(), 200)
	case key == "error":
		r.Error = map[string]string{"name": "Error", "message": shorten(value.String(), longestLogText)}
	case kind == slog.KindInt64 || kind == slog.KindBool:
		r.Context[key] = value.Any()
	default:
		r.Context[key] = shorten(value.String(), longestLogText)
	}
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
