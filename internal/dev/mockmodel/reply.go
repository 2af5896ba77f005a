package mockmodel

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

type object = map[string]any

// A reply writes one answer. Write errors are ignored: they only mean that the turn was cancelled.
type reply struct {
	w         http.ResponseWriter
	format    format
	request   Request
	streaming bool
}

// A format turns the parts of an answer into the events of one protocol.
type format interface {
	begin(model string) []object
	text(word string, isThought bool) []object
	call(id, name string) []object
	arguments(piece string) []object
	// finish gets a reason in the spelling of chat completions. A nil event is their [DONE].
	finish(reason string) []object
}

// formats has each by its path.
var formats = map[string]func() format{
	"chat/completions": func() format { return &completions{} },
	"messages":         func() format { return &messages{} },
	"responses":        func() format { return &responses{} },
}

func (r *reply) words(text string, isThought bool) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if word != "" {
			r.begin()
			r.send(r.format.text(word, isThought))
		}
	}
}

// callTools spreads the arguments of each call over the step's duration, if it has one.
func (r *reply) callTools(ctx context.Context, step Step) {
	r.begin()
	for _, c := range step.Calls {
		tool := c.spelledFor(r.request)
		r.send(r.format.call(cmp.Or(step.CallID, "call_"+rand.Text()[:12]), tool.Name))
		pieces := []string{string(tool.Args)}
		if step.Duration > 0 {
			pieces = strings.Split(string(tool.Args), "")
		}
		for _, piece := range pieces {
			pause(ctx, step.Duration/time.Duration(len(pieces)))
			r.send(r.format.arguments(piece))
		}
	}
	r.finish("tool_calls")
}

func (r *reply) finish(reason string) {
	r.begin()
	r.send(r.format.finish(reason))
}

func (r *reply) fail(status int, retryAfter time.Duration, message string) {
	if r.streaming {
		panic(http.ErrAbortHandler)
	}
	if retryAfter > 0 {
		r.w.Header().Set("Retry-After", fmt.Sprint(int(math.Ceil(retryAfter.Seconds()))))
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_, _ = r.w.Write(rawjson.Encode(object{"type": "error", "error": object{"message": message, "type": "mock_error"}}))
}

func (r *reply) begin() {
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.send(r.format.begin(r.request.Model))
	}
}

func (r *reply) send(events []object) {
	for _, event := range events {
		if name, named := event["type"]; named {
			_, _ = fmt.Fprintf(r.w, "event: %s\n", name)
		}
		data := rawjson.Encode(event)
		if event == nil {
			data = []byte("[DONE]")
		}
		_, _ = fmt.Fprintf(r.w, "data: %s\n\n", data)
		_ = http.NewResponseController(r.w).Flush()
	}
}
