package sim

import (
	"bytes"
	"maps"
	"slices"
	"time"
)

// Judge holds what a ready plugin wrote to Ora's rules, with no process, as if
// the ACP requests with the awaited ids were open. It returns those that still are.
func Judge(stdout []byte, awaited ...string) (unanswered []string, err error) {
	h := newHost(Config{}, nil)
	h.registration, h.started = &Registration{Emits: []string{"agent/acp"}}, true
	for _, id := range awaited {
		h.acp.expect(id, &call{})
	}
	for frames := bytes.NewReader(stdout); frames.Len() > 0; {
		payload, err := readFrame(frames)
		if err == nil {
			err = h.handle(arrival{payload: payload, at: time.Now()})
		}
		if err != nil {
			return nil, &Violation{err, payload}
		}
	}
	return slices.Sorted(maps.Keys(h.acp.pending)), nil
}
