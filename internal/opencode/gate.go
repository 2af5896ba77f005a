package opencode

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/base/bearer"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// A Gate is told of each tool call before it runs, and again once it has succeeded. The call waits for
// it. An error keeps the call from running, and is what the model reads. The user's own rules are
// applied afterwards, so a gate cannot loosen them.
type Gate func(context.Context, ToolCall) error

// ToolCall is one that has come to the gate.
type ToolCall struct {
	// Lineage has the session that makes the call, and then those above it.
	Lineage []string `json:"lineage"`
	// Dir is that session's folder.
	Dir  string `json:"dir"`
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input is nil once the call is Done.
	Input json.RawMessage `json:"input,omitempty"`
	Done  bool            `json:"done,omitempty"`
}

// A GateServer is a spawner that carries the calls to the gate itself, as one for tests does.
type GateServer interface {
	// ServeGate returns the address that OpenCode is to use.
	ServeGate(http.Handler) (address string, stop func(), err error)
}

// Loopback is the usual [GateServer].
type Loopback struct{}

// ServeGate implements [GateServer].
func (Loopback) ServeGate(handler http.Handler) (address string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, lang.Errorf("finding a free port for OpenCode: %w", err)
	}
	server := &http.Server{Handler: handler}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	return listener.Addr().String(), func() { server.Close() }, nil
}

//go:embed plugin/*.js
var sharedScripts embed.FS

// PreparePlugin adds the scripts that both generations' plugins import to the folder "plugin" in scratch,
// and leaves them their options. Changed names the variables that we have set: the options get the user's
// own values as "restored", for the model's commands.
//
// What the scripts read and delete lies beside their folder, because V2 loads all its plugins
// again after any change in there.
func (p *Process) PreparePlugin(scratch string, options map[string]any, changed ...string) error {
	if scratch == "" {
		return lang.Errorf("there is no temporary folder")
	}
	restored := map[string]string{}
	for _, name := range changed {
		restored[name] = p.Launcher.UserEnv().Get(name)
	}
	options["restored"] = restored
	if err := os.WriteFile(filepath.Join(scratch, "options.json"), rawjson.Encode(options), 0o600); err != nil {
		return err
	}
	if err := os.CopyFS(scratch, sharedScripts); err != nil || p.Options.Mend == nil {
		return err
	}
	return p.openGate(scratch)
}

// openGate serves [Options.Gate] and [Options.Mend] for as long as the process lives, and tells the plugin the way.
func (p *Process) openGate(scratch string) error {
	server, ok := p.Launcher.Spawner.(GateServer)
	if !ok {
		server = Loopback{}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/", p.serveGate)
	routes.HandleFunc("/mend", p.serveMend)
	authorization := "Bearer " + rand.Text()
	address, stop, err := server.ServeGate(bearer.Require(authorization, routes))
	if err != nil {
		return err
	}
	p.closeGate = stop
	way := map[string]any{"url": "http://" + address, "authorization": authorization, "calls": p.Options.Gate != nil}
	return os.WriteFile(filepath.Join(scratch, "gate.json"), rawjson.Encode(way), 0o600)
}

func (p *Process) serveMend(w http.ResponseWriter, r *http.Request) {
	var request ModelRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = w.Write(rawjson.Encode(p.Options.Mend(request))) // OpenCode may be gone.
}

func (p *Process) serveGate(w http.ResponseWriter, r *http.Request) {
	var call ToolCall
	err := json.NewDecoder(r.Body).Decode(&call)
	if err == nil {
		err = p.Options.Gate(r.Context(), call)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
	}
}
