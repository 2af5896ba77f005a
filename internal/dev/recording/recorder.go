package recording

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Recorder starts real processes, and notes what `opencode acp` and its server say.
type Recorder struct {
	// Root is the sandbox's folder, and Version that of its OpenCode.
	Root, Version string
	// NoStream refuses to connect to the server's events.
	NoStream bool

	mu      sync.Mutex
	began   time.Time
	entries []entry
}

// String returns the recording so far.
func (r *Recorder) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, e := range r.entries {
		text.WriteString(e.String())
	}
	// Some of OpenCode's paths are relative to the top of the disk.
	return strings.ReplaceAll(text.String(), strings.TrimPrefix(r.Root, "/"), rootMark)
}

// Silence returns how long ago the latest entry was made.
func (r *Recorder) Silence() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.began) - r.entries[len(r.entries)-1].at
}

// Cue notes that the user does something now, which a [Player] will have them do again.
func (r *Recorder) Cue(name string) { r.note(cued, name) }

func (r *Recorder) note(kind, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, entry{time.Since(r.began), kind, strings.TrimSpace(text)})
}

// Spawn implements [proctree.Spawner].
func (r *Recorder) Spawn(command proctree.Command) (proctree.Process, error) {
	process, err := proctree.Local{}.Spawn(command)
	if err != nil || !slices.Contains(command.Args, "acp") {
		return process, err
	}
	r.began = time.Now()
	r.note(started, fmt.Sprint(r.Version, " ", r.began.UnixMilli()))
	return recorded{
		Process: process,
		stdin:   writeCloser{io.MultiWriter(r.lines(sent, ""), process.Stdin()), process.Stdin()},
		stdout:  io.TeeReader(process.Stdout(), r.lines(received, "")),
	}, nil
}

// RoundTrip implements [http.RoundTripper].
func (r *Recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	path := request.URL.Path
	if isStream(path) && r.NoStream {
		return nil, net.ErrClosed
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if isStream(path) {
		response.Body = readCloser{io.TeeReader(response.Body, r.lines(streamed, "data:")), response.Body}
		return response, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	r.note(answered, fmt.Sprintf("%s %s %d %s", request.Method, path, response.StatusCode, body))
	copied := *response
	copied.Body = io.NopCloser(bytes.NewReader(body))
	return &copied, err
}

// ServeGate implements [opencode.GateServer].
func (r *Recorder) ServeGate(gate http.Handler) (string, func(), error) {
	return opencode.Loopback{}.ServeGate(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // The gate refuses what is cut short.
		r.note(gated, string(body))
		request.Body = io.NopCloser(bytes.NewReader(body))
		gate.ServeHTTP(w, request)
	}))
}

// lines returns a writer that notes the rest of each line which has the prefix.
func (r *Recorder) lines(kind, prefix string) io.Writer {
	return &lineWriter{take: func(line string) {
		if text, ok := strings.CutPrefix(line, prefix); ok {
			r.note(kind, text)
		}
	}}
}

type lineWriter struct {
	partial string
	take    func(line string)
}

func (w *lineWriter) Write(data []byte) (int, error) {
	lines := strings.Split(w.partial+string(data), "\n")
	w.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		w.take(line)
	}
	return len(data), nil
}

type recorded struct {
	proctree.Process
	stdin  io.WriteCloser
	stdout io.Reader
}

func (p recorded) Stdin() io.WriteCloser { return p.stdin }
func (p recorded) Stdout() io.Reader     { return p.stdout }

type writeCloser struct {
	io.Writer
	io.Closer
}

type readCloser struct {
	io.Reader
	io.Closer
}
