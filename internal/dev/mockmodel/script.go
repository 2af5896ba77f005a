package mockmodel

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// A Step is one thing the model does. Steps are streamed as one reply up to
// and including a tool call; the steps after it answer that call's result.
// Build it with this package's functions; the fields are exported for JSON alone.
type Step struct {
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Hold      string `json:"hold,omitempty"`
	Calls     []call `json:"calls,omitempty"`

	Status   int           `json:"status,omitempty"`
	Wait     time.Duration `json:"retryAfter,omitempty"`
	Attempts int           `json:"times,omitempty"`
}

// Text streams an answer, one word to a chunk.
func Text(text string) Step { return Step{Text: text} }

// Reasoning streams a thought, one word to a chunk.
func Reasoning(text string) Step { return Step{Reasoning: text} }

// Empty says nothing. As a reply's only step it makes a well-formed stream
// without content.
func Empty() Step { return Step{} }

// Hold waits until [Server.Release] opens the gate or the request is cancelled.
func Hold(gate string) Step { return Step{Hold: gate} }

// Fail answers with an HTTP error, however often the request is retried.
// After other output in the same reply it breaks the connection instead.
func Fail(status int) Step { return Step{Status: status} }

// RetryAfter adds that header to a [Fail] step.
func (s Step) RetryAfter(wait time.Duration) Step {
	s.Wait = wait
	return s
}

// Times limits a [Fail] step to n attempts. The next one goes past it.
func (s Step) Times(n int) Step {
	s.Attempts = n
	return s
}

// Script returns prompt text that makes the model play the steps. It is one
// word of plain ASCII, so it survives quoting, markup and diffs. A script that
// runs out answers "done".
func Script(steps ...Step) string {
	return "mock-script:" + base64.RawURLEncoding.EncodeToString(rawjson.Encode(steps)) + ":"
}

var scriptPattern = regexp.MustCompile(`mock-script:([\w-]+):`)

// scriptedReply returns the steps that the request's script has come to. The last
// script counts, since Ora may put a transcript with older ones in front of a prompt.
func scriptedReply(r Request) (steps []Step, err error) {
	matches := scriptPattern.FindAllStringSubmatch(r.Prompt(), -1)
	if matches == nil {
		return []Step{Text("ok")}, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(matches[len(matches)-1][1])
	if err = cmp.Or(err, json.Unmarshal(encoded, &steps)); err != nil {
		return nil, fmt.Errorf("the script in the prompt is damaged: %w", err)
	}
	for replies := r.Replies(); replies > 0 && len(steps) > 0; steps = steps[1:] {
		if len(steps[0].Calls) > 0 {
			replies--
		}
	}
	if len(steps) == 0 {
		return []Step{Text("done")}, nil
	}
	return steps, nil
}
