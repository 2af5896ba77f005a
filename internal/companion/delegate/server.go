package delegate

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/internal/base/bearer"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/product"
)

// ServerName is the MCP server's, among a session's others.
const ServerName = product.Name

// reconnectWait is how long a client may be without its stream of events
// before it counts as gone. OpenCode never says goodbye.
const reconnectWait = 2 * time.Minute

// server serves the tools over MCP, on loopback, to those who have its token.
// It lives in the adapter: whatever OpenCode started would be reaped with it,
// and so would the workers.
type server struct {
	feature       *feature
	listener      net.Listener
	authorization string
	mcp           *mcp.Server

	mu      sync.Mutex
	offered bool
	streams map[string]int // open or lately closed, by MCP session
}

func (f *feature) startServer(conn *chat.Conn) {
	f.conn = conn
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		conn.Log.Warn("sessions go without the delegation tools", "error", err)
		return
	}
	s := &server{
		feature: f, listener: listener, authorization: "Bearer " + rand.Text(), streams: map[string]int{},
		mcp: mcp.NewServer(&mcp.Implementation{Name: ServerName, Version: product.Version}, &mcp.ServerOptions{
			Instructions: instructions,
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
		}),
	}
	f.server.Store(s)
	conn.Do(func() { conn.Go(s.serve) })
}

// entry returns the server as ACP describes one.
func (s *server) entry() schema.MCPServer {
	return schema.MCPServer{
		Type: "http", Name: ServerName, URL: "http://" + s.listener.Addr().String() + "/mcp",
		Headers: []schema.Header{{Name: "Authorization", Value: s.authorization}},
	}
}

// offer adds the tools or takes them away. Connected clients are told.
func (s *server) offer(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case on == s.offered:
	case on:
		s.feature.addTools(s.mcp)
	default:
		s.mcp.RemoveTools(delegateTool, readTool, listTool)
	}
	s.offered = on
}

// serve returns when ctx has ended, and every call with it.
func (s *server) serve(ctx context.Context) {
	s.mcp.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(call context.Context, method string, request mcp.Request) (mcp.Result, error) {
			call, cancel := context.WithCancel(call)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			if params, ok := request.GetParams().(*mcp.CallToolParamsRaw); ok && params != nil {
				liftCaller(params)
			}
			return next(call, method, request)
		}
	})
	protocol := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, nil)
	web := &http.Server{
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(s.feature.conn.Log.Handler(), slog.LevelWarn),
		Handler: bearer.Require(s.authorization, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				defer s.keep(r.Header.Get("Mcp-Session-Id"))()
			}
			protocol.ServeHTTP(w, r)
		})),
	}
	defer context.AfterFunc(ctx, func() { web.Close() })()
	if err := web.Serve(s.listener); ctx.Err() == nil {
		s.feature.conn.Log.Warn("the delegation tools are no longer served", "error", err)
	}
	for session := range s.mcp.Sessions() {
		session.Close()
	}
}

// keep holds on to an MCP session until a while after its last release.
func (s *server) keep(id string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[id]++
	return func() { time.AfterFunc(reconnectWait, func() { s.drop(id) }) }
}

func (s *server) drop(id string) {
	s.mu.Lock()
	s.streams[id]--
	gone := s.streams[id] == 0
	if gone {
		delete(s.streams, id)
	}
	s.mu.Unlock()
	for session := range s.mcp.Sessions() {
		if gone && session.ID() == id {
			session.Close()
		}
	}
}
