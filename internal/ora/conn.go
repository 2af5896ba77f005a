package ora

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"
	"golang.org/x/time/rate"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const (
	// MethodACP is the notification that carries ACP, in both directions.
	MethodACP      = "agent/acp"
	methodRegister = "ora/register"
	methodShutdown = "ora/shutdown"

	relayOpen  = `{"jsonrpc":"2.0","method":"` + MethodACP + `","params":`
	relayClose = `}`
	// maxMessage is the largest ACP message that fits a frame.
	maxMessage = maxFrame - 1 - len(relayOpen) - len(relayClose)
)

// Handler is a plugin. Its methods are called at the ordering point, in the
// order of Ora's messages.
type Handler interface {
	// Relay takes an ACP message.
	Relay(acp.Message)
	// Call takes a request, does what must happen in order, and returns the
	// rest, which runs beside other calls. An [*acp.Error] sets the code.
	Call(method string, params json.RawMessage) (rest func() (any, error))
}

// Conn is the connection to Ora. The calls that we make or answer go through
// jsonrpc2; ACP goes around it, because the library would re-encode it.
type Conn struct {
	loop       *loop.Loop
	in         *bufio.Reader
	out        *outbox.Outbox
	pacer      *pacer
	openings   map[acp.ID]*loop.Timer // the next sign of life for each
	log        *slog.Logger
	complaints *rate.Limiter
	newerKinds []string // of update, which this Ora knows

	handler   Handler
	rpc       func() *jsonrpc2.Conn
	calls     atomic.Int64
	answering sync.WaitGroup

	ended  chan error    // why the input is over
	closed chan struct{} // lets the library see that
}

// NewConn returns a connection that is silent until [Conn.Register]. Send, Backlog
// and DropUpdates are for handlers of l.
func NewConn(l *loop.Loop, in io.Reader, out io.Writer, log *slog.Logger) *Conn {
	c := &Conn{
		loop:       l,
		in:         bufio.NewReaderSize(in, 64<<10),
		out:        outbox.New(l, out),
		log:        log,
		openings:   map[acp.ID]*loop.Timer{},
		complaints: rate.NewLimiter(1, 50), ended: make(chan error, 1), closed: make(chan struct{}),
	}
	c.pacer = newPacer(l, c.out)
	return c
}

// Register introduces the plugin and starts passing Ora's messages to handler.
func (c *Conn) Register(registration any, handler Handler) error {
	if err := c.write(acp.NewNotification(methodRegister, registration).Bytes()); err != nil {
		return err
	}
	c.handler = handler
	// The library starts reading before NewConn returns, and the first call may
	// already want to call back.
	c.rpc = sync.OnceValue(func() *jsonrpc2.Conn {
		return jsonrpc2.NewConn(context.Background(), rpcEnd{c}, rpcEnd{c},
			jsonrpc2.SetLogger(slog.NewLogLogger(c.log.Handler(), slog.LevelDebug)))
	})
	c.rpc()
	return nil
}

// Ended yields nil when Ora says to shut down or closes the input, or an error
// if the input is broken. The handler gets nothing more, but calls that are
// under way are still answered.
func (c *Conn) Ended() <-chan error { return c.ended }

// Close waits for the answers to calls that are under way, and for Ora to read
// them. Call it after [Conn.Ended] has yielded, or just before the process exits.
func (c *Conn) Close() {
	c.answering.Wait()
	_ = c.loop.Await(context.Background(), func() bool { return c.out.Len() == 0 }) // Only a context's end fails it.
	close(c.closed)
}

// Call asks Ora for one of its services.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	id := jsonrpc2.ID{Str: "plugin:" + strconv.FormatInt(c.calls.Add(1), 10), IsString: true}
	return c.rpc().Call(ctx, method, params, result, jsonrpc2.PickID(id))
}

// Backlog returns how many bytes wait for Ora.
func (c *Conn) Backlog() int { return c.pacer.backlog + c.out.Len() }

// DropUpdates gives up on the updates that are waiting, and lets the rest go at once.
func (c *Conn) DropUpdates() { c.pacer.abandon() }

func (c *Conn) write(payload []byte) (err error) {
	c.loop.Do(func() { err = putFrame(c.out, payload) })
	return err
}

// rpcEnd is the Conn as the library sees it: a jsonrpc2.ObjectStream and a jsonrpc2.Handler.
type rpcEnd struct{ *Conn }

// ReadObject relays ACP until a message for the library comes. The library
// closes the connection on any error, so it is shown only what it can read, and
// sees the end of input only once the last answer is written.
func (e rpcEnd) ReadObject(v any) error {
	for {
		payload, err := readFrame(e.in)
		payload = bytes.TrimSpace(payload)
		switch method := rawjson.Value(payload).Get("method").Text(); {
		case errors.Is(err, io.EOF), method == methodShutdown:
			err = nil
			fallthrough
		case err != nil:
			e.ended <- err
			<-e.closed
			return io.EOF
		case method == MethodACP:
			err = e.relay(payload)
		default:
			if err = decode(payload, v); err == nil {
				return nil
			}
		}
		if err != nil {
			e.log.Warn("dropped a frame from Ora", "error", err)
		}
	}
}

func (e rpcEnd) relay(payload rawjson.Value) error {
	m, err := acp.Parse(payload.Get("params"))
	if err == nil {
		e.loop.Do(func() {
			if m.Method() == acp.MethodInitialize {
				e.newerKinds = declaredKinds(m)
			}
			e.pacer.observe(m)
			e.keepWaiting(m)
			e.handler.Relay(m)
		})
	}
	return err
}

// decode fills v, the library's message, unless it would choke on payload.
func decode(payload []byte, v any) error {
	m, err := acp.Parse(payload)
	if err != nil {
		return err
	}
	var trial any = &jsonrpc2.Request{}
	if m.Kind() == acp.Response {
		trial = &jsonrpc2.Response{}
	}
	if err := json.Unmarshal(m.Bytes(), trial); err != nil {
		return err
	}
	return json.Unmarshal(m.Bytes(), v)
}

func (e rpcEnd) WriteObject(v any) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if rawjson.Scan(payload, nil) == rawjson.Flawed {
		payload = rawjson.Repair(payload)
	}
	return e.write(payload)
}

func (rpcEnd) Close() error { return nil }

func (e rpcEnd) Handle(ctx context.Context, rpc *jsonrpc2.Conn, request *jsonrpc2.Request) {
	if request.Notif {
		return
	}
	var params json.RawMessage
	if request.Params != nil {
		params = *request.Params
	}
	var rest func() (any, error)
	e.loop.Do(func() { rest = e.handler.Call(request.Method, params) })
	e.answering.Go(func() {
		result, err := rest()
		if err == nil {
			if err = rpc.Reply(ctx, request.ID, result); !errors.Is(err, errTooLarge) {
				return
			}
		}
		failure := &jsonrpc2.Error{Code: acp.CodeInternal, Message: err.Error()}
		if coded, ok := errors.AsType[*acp.Error](err); ok {
			failure.Code = coded.Code
		}
		_ = rpc.ReplyWithError(ctx, request.ID, failure) // It fails only if Ora is gone.
	})
}
