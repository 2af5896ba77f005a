package live

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Server is an HTTP API inside one of OpenCode's processes.
type Server struct {
	// Address returns its host and port.
	Address  func() (string, error)
	Password string
	// Transport reaches it. Nil means this machine's loopback.
	Transport http.RoundTripper
}

// StatusError is an answer with an error status. Its body may hold secrets.
type StatusError struct {
	summary string
	Body    []byte
}

func (e *StatusError) Error() string { return e.summary }

// maxErrorBody has room for a report that quotes a whole config.
const maxErrorBody = 8 << 20

// loopback uses no proxy, and keeps no connection to a process that may die.
var loopback http.RoundTripper = &http.Transport{DisableKeepAlives: true}

// Open makes a request about the workspace dir. Path may have a query, and dir
// and body may be empty.
func (s Server) Open(ctx context.Context, method, path, dir string, body any) (io.ReadCloser, error) {
	address, err := s.Address()
	if err != nil {
		return nil, err
	}
	var content []byte
	if body != nil {
		content = rawjson.Encode(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if query := request.URL.Query(); dir != "" {
		query.Set("directory", dir)
		request.URL.RawQuery = query.Encode()
	}
	request.SetBasicAuth("opencode", s.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := cmp.Or(s.Transport, loopback).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
		return nil, &StatusError{fmt.Sprintf("OpenCode answered %s %s with %s", method, path, response.Status), reason}
	}
	return response.Body, nil
}

// Call is like Open, and decodes the answer into result, which may be nil.
func (s Server) Call(ctx context.Context, method, path, dir string, body, result any) error {
	answer, err := s.Open(ctx, method, path, dir, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if result == nil {
		return nil
	}
	return json.NewDecoder(answer).Decode(result)
}

// Stream gives handle the data of each server-sent event, until either fails.
func (s Server) Stream(ctx context.Context, path string, handle func(data rawjson.Value) error) error {
	stream, err := s.Open(ctx, http.MethodGet, path, "", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for lines := bufio.NewReaderSize(stream, 64<<10); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		if data, isEvent := bytes.CutPrefix(line, []byte("data:")); isEvent && err == nil {
			err = handle(bytes.TrimSpace(data))
		}
	}
	return err
}
