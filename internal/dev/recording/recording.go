// Package recording records all that passes between the adapter and one real OpenCode, and plays
// it back in memory. Both are a [proctree.Spawner] that also carries the requests to OpenCode's server.
package recording

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The kinds of entry in a recording.
const (
	// sent and received are messages of ACP, as the adapter sees them.
	sent     = "sent"
	received = "received"
	// streamed is an event of OpenCode's own server.
	streamed = "event"
	// answered is "METHOD PATH STATUS BODY", at the moment of the server's answer.
	answered = "http"
	// gated is a tool call that has come to the gate.
	gated = "gate"
	// cued is something that the user did.
	cued = "cue"
	// started has OpenCode's version, and the time in Unix milliseconds.
	started = "started"
)

// rootMark stands for the sandbox's folder, which differs from run to run.
const rootMark = "$ROOT"

// An entry is one line of a recording: "MILLISECONDS KIND TEXT".
type entry struct {
	at   time.Duration
	kind string
	text string
}

func (e entry) String() string { return fmt.Sprintln(e.at.Milliseconds(), e.kind, e.text) }

func parse(recording string) (entries []entry) {
	for line := range strings.Lines(recording) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		milliseconds, _ := strconv.Atoi(fields[0])
		entries = append(entries, entry{time.Duration(milliseconds) * time.Millisecond, fields[1], fields[2]})
	}
	return entries
}

func isStream(path string) bool { return strings.HasSuffix(path, "/event") }
