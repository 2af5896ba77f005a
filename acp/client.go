package acp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"
)

// Client makes calls of its own on a connection that may carry other people's
// too. Its requests have string ids that nobody else uses.
type Client struct {
	conn   *jsonrpc2.Conn
	stream *clientStream
	prefix string
	calls  atomic.Int64
}

// NewClient returns a Client that writes its requests to send. Offer it the
// peer's messages through [Client.Take], and close it when done.
func NewClient(send func(Message)) *Client {
	stream := &clientStream{send: send, answers: make(chan Message)}
	stream.ctx, stream.close = context.WithCancelCause(context.Background())
	// The stream carries only answers, so there is no handler, and the answer
	// to an abandoned call is nothing to log.
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	return &Client{
		conn:   jsonrpc2.NewConn(context.Background(), stream, nil, quiet),
		stream: stream,
		prefix: "relay:" + rand.Text()[:8] + ":",
	}
}

// Call sends a request and decodes its result into result, which may be nil.
// The peer's error comes back as an [*Error].
func (c *Client) Call(ctx context.Context, method string, params, result any) error {
	id := jsonrpc2.ID{Str: c.prefix + strconv.FormatInt(c.calls.Add(1), 10), IsString: true}
	err := c.conn.Call(ctx, method, params, result, jsonrpc2.PickID(id))
	if failure, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		answer := &Error{Code: failure.Code, Message: failure.Message}
		if failure.Data != nil {
			answer.Data = *failure.Data
		}
		return answer
	}
	if errors.Is(err, jsonrpc2.ErrClosed) {
		return context.Cause(c.stream.ctx)
	}
	return err
}

// Take consumes m if it answers one of the client's calls, however late.
func (c *Client) Take(m Message) bool {
	if m.kind != Response || !strings.HasPrefix(m.rawID.Text(), c.prefix) {
		return false
	}
	select {
	case c.stream.answers <- m:
	case <-c.stream.ctx.Done():
	}
	return true
}

// Close fails pending and later calls with cause. An answer that was taken
// before still reaches its caller.
func (c *Client) Close(cause error) {
	c.stream.close(cause)
	<-c.conn.DisconnectNotify()
}

// clientStream is the jsonrpc2.ObjectStream of a Client.
type clientStream struct {
	send    func(Message)
	answers chan Message
	ctx     context.Context
	close   context.CancelCauseFunc
}

func (s *clientStream) WriteObject(request any) error {
	raw, err := json.Marshal(request)
	if err != nil {
		return err
	}
	s.send(mustParse(raw))
	return nil
}

func (s *clientStream) ReadObject(answer any) error {
	select {
	case m := <-s.answers:
		// An error from here would close the connection and fail every call.
		if err := json.Unmarshal(m.raw, answer); err != nil {
			return json.Unmarshal(m.Fail(err).raw, answer)
		}
		return nil
	case <-s.ctx.Done():
		return io.EOF
	}
}

func (s *clientStream) Close() error {
	s.close(nil)
	return nil
}
