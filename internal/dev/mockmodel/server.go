// Package mockmodel is a scripted, OpenAI-compatible provider on loopback.
//
// The script rides in the prompt (see [Script]), and the conversation shows
// how far it has come, so one server plays any number of sessions, subagents
// and restarts. A prompt without a script is answered "ok".
package mockmodel

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// A Server is a running provider.
type Server struct {
	URL string // the base URL for OpenCode's config

	http *http.Server

	loop     *loop.Loop // guards the rest
	requests []Request
	respond  func(Request) []Step
	held     map[string]int // requests that wait, by gate
	released map[string]bool
	failures map[failure]int
}

// A failure names one Fail step at one point of one conversation.
type failure struct {
	session        string
	messages, step int
}

// Start starts a provider on a free port.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the mock model: %w", err)
	}
	s := &Server{
		URL:      "http://" + listener.Addr().String() + "/v1",
		loop:     loop.New(),
		held:     map[string]int{},
		released: map[string]bool{},
		failures: map[failure]int{},
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", s.complete)
	s.http = &http.Server{Handler: routes}
	go s.http.Serve(listener) //nolint:errcheck // It ends with Close.
	return s, nil
}

// Close stops the provider and cuts off open requests.
func (s *Server) Close() { _ = s.http.Close() }

// Respond lets a function choose each reply, which ends at its first tool
// call. Where the function returns nil, the prompt's script applies.
func (s *Server) Respond(choose func(Request) []Step) { s.loop.Do(func() { s.respond = choose }) }

// Release opens a gate for good, for the requests that [Hold] there now or later.
func (s *Server) Release(gate string) { s.loop.Do(func() { s.released[gate] = true }) }

// AwaitHeld waits until exactly n requests wait at the gate. Zero shows that
// a cancel has reached the provider.
func (s *Server) AwaitHeld(ctx context.Context, gate string, n int) error {
	if err := s.loop.Await(ctx, func() bool { return s.held[gate] == n }); err != nil {
		return fmt.Errorf("waiting for %d model requests at gate %q: %w", n, gate, err)
	}
	return nil
}

// Requests returns the requests so far, except those for a session's title.
func (s *Server) Requests() (requests []Request) {
	s.loop.Do(func() { requests = slices.Clone(s.requests) })
	return requests
}

// Await returns the first request that matches, waiting for it if need be.
// The function must not call the server.
func (s *Server) Await(ctx context.Context, match func(Request) bool) (Request, error) {
	var found Request
	err := s.loop.Await(ctx, func() bool {
		i := slices.IndexFunc(s.requests, match)
		if i >= 0 {
			found = s.requests[i]
		}
		return i >= 0
	})
	if err != nil {
		return Request{}, fmt.Errorf("waiting for a model request: %w", err)
	}
	return found, nil
}

func (s *Server) complete(w http.ResponseWriter, req *http.Request) {
	r, err := readRequest(req)
	out := &reply{w: w, request: r}
	var steps []Step
	if err == nil {
		steps, err = s.choose(r)
	}
	if err != nil {
		out.fail(http.StatusBadRequest, 0, err.Error())
		return
	}
	s.play(req.Context(), out, steps)
}

func (s *Server) choose(r Request) ([]Step, error) {
	if r.asksForTitle() {
		return []Step{Text("Mock title")}, nil
	}
	var respond func(Request) []Step
	s.loop.Do(func() {
		s.requests = append(s.requests, r)
		respond = s.respond
	})
	if respond != nil {
		if steps := respond(r); steps != nil {
			return steps, nil
		}
	}
	if r.AsksForSummary() {
		return []Step{Text(Summary)}, nil
	}
	return scriptedReply(r)
}

func (s *Server) play(ctx context.Context, out *reply, steps []Step) {
	for i, step := range steps {
		switch {
		case len(step.Calls) > 0:
			out.callTools(ctx, step)
			return
		case step.Reason != "":
			out.finish(step.Reason)
			return
		case step.Bodiless:
			out.w.Header().Set("Content-Type", "text/event-stream")
			return
		case step.Duration > 0:
			pause(ctx, step.Duration)
		case step.Status != 0:
			if s.failsAgain(out.request, i, step.Attempts) {
				out.fail(step.Status, step.Wait, cmp.Or(step.Text, fmt.Sprintf("mock error %d", step.Status)))
				return
			}
		case step.Hold != "":
			if s.hold(ctx, step.Hold) != nil {
				return
			}
		default:
			out.words("reasoning_content", step.Reasoning)
			out.words("content", step.Text)
		}
	}
	out.finish("stop")
}

func (s *Server) failsAgain(r Request, step, times int) (fails bool) {
	key := failure{r.Session, len(r.Messages), step}
	s.loop.Do(func() {
		s.failures[key]++
		fails = times == 0 || s.failures[key] <= times
	})
	return fails
}

func (s *Server) hold(ctx context.Context, gate string) error {
	s.loop.Do(func() { s.held[gate]++ })
	defer s.loop.Do(func() { s.held[gate]-- })
	return s.loop.Await(ctx, func() bool { return s.released[gate] })
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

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

// callTools spreads the arguments of each call over the step's duration, if it has one.
func (r *reply) callTools(ctx context.Context, step Step) {
	duration := step.Duration
	for i, c := range step.Calls {
		tool := c.spelledFor(r.request)
		var later []rune
		if duration > 0 {
			tool.Args, later = nil, []rune(string(tool.Args))
		}
		r.chunk(object{"tool_calls": []object{{
			"index": i, "id": cmp.Or(step.CallID, "call_"+rand.Text()[:12]), "type": "function",
			"function": object{"name": tool.Name, "arguments": string(tool.Args)},
		}}}, nil)
		for _, char := range later {
			pause(ctx, duration/time.Duration(len(later)))
			r.chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": string(char)}}}}, nil)
		}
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
