package mockmodel

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

type object = map[string]any

// A reply writes one chat completion. Write errors are ignored: they only mean
// that the turn was cancelled.
type reply struct {
	w         http.ResponseWriter
	request   Request
	streaming bool
}

func (r *reply) words(field, text string) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if word != "" {
			r.chunk(object{field: word}, nil)
		}
	}
}

func (r *reply) callTools(calls []call) {
	for i, c := range calls {
		tool := c.spelledFor(r.request)
		r.chunk(object{"tool_calls": []object{{
			"index": i, "id": "call_" + rand.Text()[:12], "type": "function",
			"function": object{"name": tool.Name, "arguments": string(tool.Args)},
		}}}, nil)
	}
	r.finish("tool_calls")
}

func (r *reply) finish(reason string) {
	r.chunk(object{}, &reason)
	r.event([]byte("[DONE]"))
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
	_, _ = r.w.Write(rawjson.Encode(object{"error": object{"message": message, "type": "mock_error"}}))
}

func (r *reply) chunk(delta object, finishReason *string) {
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		delta["role"] = "assistant"
	}
	chunk := object{
		"id": "chatcmpl-mock", "object": "chat.completion.chunk", "created": 1, "model": r.request.Model,
		"choices": []object{{"index": 0, "delta": delta, "finish_reason": finishReason}},
	}
	if finishReason != nil {
		chunk["usage"] = object{"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
	}
	r.event(rawjson.Encode(chunk))
}

func (r *reply) event(data []byte) {
	_, _ = fmt.Fprintf(r.w, "data: %s\n\n", data)
	_ = http.NewResponseController(r.w).Flush()
}
