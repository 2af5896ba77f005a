package fakecli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// Launch is what one run of the fake has recorded so far.
type Launch struct {
	PID  int
	Args []string // without the program's name
	Dir  string
	Env  []string

	Received []Message // in order of arrival
	Gates    []string  // the gates it has reached
	Children []int     // pids
	Stops    []string  // StopEOF and StopSIGTERM, in order of arrival
}

// The ways in which a launch is asked to stop.
const (
	StopEOF     = "EOF"
	StopSIGTERM = "SIGTERM"
)

// Message is a line that the fake received. The other fields are empty if the
// line is not JSON.
type Message struct {
	Line   []byte          `json:"-"` // without its newline
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// Methods lists the requests and notifications received, in order.
func (l Launch) Methods() []string {
	var methods []string
	for _, m := range l.Received {
		if m.Method != "" {
			methods = append(methods, m.Method)
		}
	}
	return methods
}

// event is a line of the journal, which all launches append to. It has what is
// new about a [Launch]. Only a launch's first has a Dir.
type event struct {
	PID                     int
	Dir                     string   `json:",omitempty"`
	Args, Env, Gates, Stops []string `json:",omitempty"`
	Children                []int    `json:",omitempty"`
	Lines                   [][]byte `json:",omitempty"`
}

// Launches returns every launch so far, oldest first. A line is recorded before
// it is acted on.
func (f Fake) Launches() ([]Launch, error) {
	events, err := readRecords[event](f.file("journal"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var launches []Launch
	latest := map[int]int{} // by pid, which the system may reuse
	for _, e := range events {
		if e.Dir != "" {
			latest[e.PID] = len(launches)
			launches = append(launches, Launch{PID: e.PID, Args: e.Args, Dir: e.Dir, Env: e.Env})
		} else if i, ok := latest[e.PID]; ok {
			launches[i].add(e)
		}
	}
	return launches, nil
}

// ACPLaunches is Launches without those for --version.
func (f Fake) ACPLaunches() ([]Launch, error) {
	launches, err := f.Launches()
	return slices.DeleteFunc(launches, func(l Launch) bool { return len(l.Args) == 0 || l.Args[0] != "acp" }), err
}

func (l *Launch) add(e event) {
	l.Gates = append(l.Gates, e.Gates...)
	l.Children = append(l.Children, e.Children...)
	l.Stops = append(l.Stops, e.Stops...)
	for _, line := range e.Lines {
		m := Message{Line: line}
		_ = json.Unmarshal(line, &m) // junk is recorded too
		l.Received = append(l.Received, m)
	}
}

func (a *agent) record(e event) {
	if !a.config.NoJournal {
		e.PID = os.Getpid()
		appendRecord(a.fake.file("journal"), e)
	}
}

// appendRecord makes one write, so that processes do not interleave. It begins
// with a newline, so that a record torn by SIGKILL spoils no other.
func appendRecord(path string, record any) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(err)
	defer file.Close()
	_, err = file.WriteString("\n" + encode(record))
	check(err)
}

// readRecords skips records that are torn or still being written.
func readRecords[T any](path string) ([]T, error) {
	data, err := os.ReadFile(path)
	var records []T
	for line := range bytes.Lines(data) {
		var record T
		if json.Unmarshal(line, &record) == nil {
			records = append(records, record)
		}
	}
	return records, err
}
