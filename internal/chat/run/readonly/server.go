package readonly

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/internal/base/bearer"
	"github.com/ora-space/opencode-agent/internal/product"
)

// ServerName begins the names of the tools, as in ora_files_read.
const ServerName = "ora_files"

// serverEntry is a server in OpenCode's config.
type serverEntry struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Enabled bool              `json:"enabled"`
	OAuth   bool              `json:"oauth"`
	// CodeMode would have 2.x hide the tools behind one that runs code.
	CodeMode bool `json:"codemode"`
	// Timeout is in milliseconds.
	Timeout int `json:"timeout"`
}

// serve offers the tools on loopback, to whoever has the entry.
func (t toolbox) serve() (entry serverEntry, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return entry, nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: ServerName, Version: product.Version}, nil)
	offer(server, t, "read", read, "Read a text file of the workspace, with line numbers.")
	offer(server, t, "grep", grep, "Search the workspace's files for a regular expression.")
	offer(server, t, "glob", glob, "List the workspace's files whose paths match a pattern.")

	protocol := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	authorization := "Bearer " + rand.Text()
	web := &http.Server{ReadHeaderTimeout: time.Minute, Handler: bearer.Require(authorization, protocol)}
	go web.Serve(listener) //nolint:errcheck // It ends when it is closed.
	return serverEntry{
		Type:    "remote",
		URL:     "http://" + listener.Addr().String() + "/mcp",
		Headers: map[string]string{"Authorization": authorization},
		Enabled: true, Timeout: int(2 * searchLimit.Milliseconds()),
	}, func() { web.Close() }, nil
}

func offer[In any](
	server *mcp.Server, t toolbox, name string, do func(context.Context, files, In) (string, error), description string,
) {
	tool := &mcp.Tool{Name: name, Description: description}
	mcp.AddTool(server, tool,
		func(ctx context.Context, _ *mcp.CallToolRequest, input In) (*mcp.CallToolResult, any, error) {
			ctx, cancel := context.WithTimeout(ctx, searchLimit)
			defer cancel()
			policy, err := t.policy()
			if err != nil {
				return nil, nil, err
			}
			text, err := do(ctx, files{policy, t}, input)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
}
