package delegate_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/dev/chattest"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

// An endpoint is an entry of mcpServers, and a transport that sends its headers.
type endpoint struct {
	Name, URL string
	Headers   []struct{ Name, Value string }
}

func (e endpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for _, header := range e.Headers {
		request.Header.Set(header.Name, header.Value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (e endpoint) connect(t *testing.T, options *mcp.ClientOptions) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: e.URL, HTTPClient: &http.Client{Transport: e}, MaxRetries: -1}
	return mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(testenv.Context(t), transport, nil)
}

func lastEndpoint(t *testing.T, params []byte, of int) endpoint {
	t.Helper()
	var opened struct{ MCPServers []endpoint }
	testenv.Check(t, json.Unmarshal(params, &opened))
	if len(opened.MCPServers) != of || opened.MCPServers[of-1].Name != delegate.ServerName {
		t.Fatalf("the servers are %+v", opened.MCPServers)
	}
	return opened.MCPServers[of-1]
}

func TestTheServerIsOnlyThereWhenAskedFor(t *testing.T) {
	var on atomic.Bool
	log := slog.New(slog.DiscardHandler)
	feature := delegate.Companion(generations.NewLauncher(nil, proctree.Local{}, func() string { return "" }, log),
		func() settings.Values { return settings.Values{BackgroundAgents: on.Load()} })
	conn := chattest.New(t, chat.Config{Companions: []chat.Companion{feature}})
	pass := conn.Pass

	const theirs = `{"name":"theirs","n":1.0,"s":"\u00e9"}`
	var ours endpoint
	for _, method := range []string{acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume, acp.MethodSessionFork} {
		request, err := acp.Parse(fmt.Appendf(nil, `{"jsonrpc":"2.0", "id":1,"method":%q,"params":{"cwd":"/é x","mcpServers":[ %s ]}}`, method, theirs))
		testenv.Check(t, err)
		on.Store(false)
		if passed := pass(request); !bytes.Equal(passed.Bytes(), request.Bytes()) {
			t.Errorf("with the setting off, %s became %s", method, passed.Bytes())
		}
		on.Store(true)
		passed := pass(request.With("/é y", "params", "cwd")) // One folder with two sets would take two processes.
		wantIn(t, string(passed.Bytes()), theirs)
		ours = lastEndpoint(t, passed.Body(), 2)
	}

	if session, err := (endpoint{URL: ours.URL}).connect(t, nil); err == nil {
		session.Close()
		t.Error("a client without the token was served")
	}
	session, err := ours.connect(t, nil)
	testenv.Check(t, err)
	defer session.Close()
	for _, want := range []int{3, 0} {
		if listed, err := session.ListTools(testenv.Context(t), nil); err != nil || len(listed.Tools) != want {
			t.Errorf("the tools are %+v (%v), want %d", listed, err, want)
		}
		on.Store(false)
		pass(acp.NewRequest(2, acp.MethodSessionNew, rawjson.Value(`{"cwd":"/"}`)))
	}

	conn.Do(func() { conn.Stop(time.Minute) })
	conn.Wait()
	if connection, err := net.Dial("tcp", ours.URL[len("http://"):len(ours.URL)-len("/mcp")]); err == nil {
		connection.Close()
		t.Error("the server outlives its connection")
	}
}

func TestAWaitingReadStaysAliveAndCanBeGivenUp(t *testing.T) {
	o, fake := newFakeOffice(t)
	o.Setenv("ORA_OPENCODE_BACKGROUND_AGENTS", "on")
	ora := o.Start()
	chat := ora.Chat()
	// The server must be there for the process that follows a crash, too.
	if _, err := chat.Prompt(testenv.Context(t), fakecli.Script(fakecli.Exit(1))); err == nil {
		t.Fatal("the CLI did not crash")
	}
	chat.Say("hello")
	launches, err := fake.ACPLaunches()
	testenv.Check(t, err)
	ours := lastEndpoint(t, launches[1].Received[1].Params, 1)

	waiting, giveUp := context.WithCancel(testenv.Context(t))
	session, err := ours.connect(t, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { giveUp() },
	})
	testenv.Check(t, err)
	defer session.Close()
	call := func(ctx context.Context, caller, tool string, arguments map[string]string) string {
		meta := mcp.Meta{"ai.opencode/sessionID": caller}
		if ctx == waiting {
			meta["progressToken"] = 1
		}
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Meta: meta, Name: tool, Arguments: arguments})
		if err != nil {
			return err.Error()
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	ctx, none := testenv.Context(t), map[string]string{}
	id := idIn(t, call(ctx, chat.ID, "delegate", map[string]string{"prompt": fakecli.Script(fakecli.Gate("go"), fakecli.Say("Found."))}))
	wantIn(t, call(waiting, chat.ID, "delegation_read", map[string]string{"id": id}), "canceled")

	testenv.Check(t, fake.Release("go"))
	o.await(id, delegate.Complete)
	wantIn(t, call(ctx, chat.ID, "delegation_list", none), id+" [complete, unread]")
	wantIn(t, call(ctx, chat.ID, "delegation_read", map[string]string{"id": id}), "Found.")
	wantIn(t, call(ctx, chat.ID, "delegation_list", none), id+" [complete]")
	wantIn(t, call(ctx, chat.ID, "delegate", map[string]string{"prompt": " "}), "the prompt is empty")
	wantNotIn(t, call(ctx, "ses_stranger", "delegation_list", none), id)
}
