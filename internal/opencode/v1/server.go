package v1

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// server is the HTTP API inside a V1 process.
type server struct {
	address  string
	password string
}

// statusError is an answer with an error status. Its body may hold secrets.
type statusError struct {
	summary string
	body    []byte
}

func (e *statusError) Error() string { return e.summary }

// maxErrorBody has room for a report that quotes a whole config.
const maxErrorBody = 8 << 20

// loopback uses no proxy, and keeps no connection to a process that may die.
var loopback = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// open makes a request about the workspace dir. Path may have a query, and dir
// and body may be empty.
func (s server) open(ctx context.Context, method, path, dir string, body any) (io.ReadCloser, error) {
	target, err := url.Parse("http://" + s.address + path)
	if err != nil {
		return nil, err
	}
	if query := target.Query(); dir != "" {
		query.Set("directory", dir)
		target.RawQuery = query.Encode()
	}
	var content []byte
	if body != nil {
		content = rawjson.Encode(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("opencode", s.password)
	request.Header.Set("Content-Type", "application/json")
	response, err := loopback.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
		return nil, &statusError{fmt.Sprintf("OpenCode answered %s %s with %s", method, path, response.Status), reason}
	}
	return response.Body, nil
}

// call is like open, and decodes the answer into result, which may be nil.
func (s server) call(ctx context.Context, method, path, dir string, body, result any) error {
	answer, err := s.open(ctx, method, path, dir, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if result == nil {
		return nil
	}
	return json.NewDecoder(answer).Decode(result)
}
