package mockmodel

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"time"
)

// A Step is one thing the model does. Steps are streamed as one reply up to
// and including a tool call; the steps after it answer that call's result.
type Step struct{ action }

// action is the form in which a step travels. One group of fields is set.
type action struct {
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Hold      string `json:"hold,omitempty"`
	Calls     []call `json:"calls,omitempty"`

	Status     int           `json:"status,omitempty"`
	RetryAfter time.Duration `json:"retryAfter,omitempty"`
	Times      int           `json:"times,omitempty"`
}

// Text streams an answer, one word to a chunk.
func Text(text string) Step { return Step{action{Text: text}} }

// Reasoning streams a thought, one word to a chunk.
func Reasoning(text string) Step { return Step{action{Reasoning: text}} }

// Empty says nothing. As a reply's only step it makes a well-formed stream
// without content.
func Empty() Step { return Step{} }

// Hold waits until [Server.Release] opens the gate or the request is cancelled.
func Hold(gate string) Step { return Step{action{Hold: gate}} }

// Fail answers with an HTTP error, however often the request is retried.
// After other output in the same reply it breaks the connection instead.
func Fail(status int) Step { return Step{action{Status: status}} }

// RetryAfter adds that header to a [Fail] step.
func (s Step) RetryAfter(wait time.Duration) Step {
	s.action.RetryAfter = wait
	return s
}

// Times limits a [Fail] step to n attempts. The next one goes past it.
func (s Step) Times(n int) Step {
	s.action.Times = n
	return s
}

// Script returns prompt text that makes the model play the steps. It is one
// word of plain ASCII, so it survives quoting, markup and diffs. A script that
// runs out answers "done".
func Script(steps ...Step) string {
	return "mock-script:" + base64.RawURLEncoding.EncodeToString(mustMarshal(steps)) + ":"
}

var scriptPattern = regexp.MustCompile(`mock-script:([\w-]+):`)

// lastScript finds the last script in text, since Ora may put a transcript
// with older ones in front of a prompt.
func lastScript(text string) (steps []Step, found bool, err error) {
	matches := scriptPattern.FindAllStringSubmatch(text, -1)
	if matches == nil {
		return nil, false, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(matches[len(matches)-1][1])
	if err == nil {
		err = json.Unmarshal(encoded, &steps)
	}
	if err != nil {
		return nil, true, fmt.Errorf("the script in the prompt is damaged: %w", err)
	}
	return steps, true, nil
}

// scriptedReply returns the steps that the request's script has come to.
func scriptedReply(r Request) ([]Step, error) {
	steps, found, err := lastScript(r.Prompt())
	if !found || err != nil {
		return []Step{Text("ok")}, err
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

// mustMarshal is for values that a script's author wrote as literals.
func mustMarshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("mockmodel: %v", err))
	}
	return data
}
