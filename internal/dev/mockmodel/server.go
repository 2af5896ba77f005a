// Package mockmodel is a scripted provider on loopback. It speaks OpenAI's chat completions and responses,
// and Anthropic's messages.
//
// The script rides in the prompt (see [Script]), and the conversation shows
// how far it has come, so one server plays any number of sessions, subagents
// and restarts. A prompt without a script is answered "ok".
package mockmodel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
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
	for path, format := range formats {
		routes.HandleFunc("POST /v1/"+path, func(w http.ResponseWriter, req *http.Request) {
			s.complete(&reply{w: w, format: format()}, req)
		})
	}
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

func (s *Server) complete(out *reply, req *http.Request) {
	r, err := readRequest(req)
	out.request = r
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
		case step.Page != "":
			out.w.Header().Set("Content-Type", "text/html")
			_, _ = io.WriteString(out.w, step.Page)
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
			out.words(step.Reasoning, true)
			out.words(step.Text, false)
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
