package probe_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// live is a CLI such as a chat uses.
type live struct {
	*opencode.Process
	d *desk
}

func (d *desk) live() live {
	p, err := d.cli().Start(testenv.Context(d.t), opencode.Options{Dir: d.Workspace})
	testenv.Check(d.t, err)
	d.t.Cleanup(func() { p.Close(time.Second) })
	return live{p, d}
}

func (l live) call(method string, params, result any) {
	l.d.t.Helper()
	testenv.Check(l.d.t, l.Call(testenv.Context(l.d.t), method, params, result))
}

func (l live) sessions() (ids []string) {
	var list struct{ Sessions []schema.SessionRef }
	l.call(acp.MethodSessionList, map[string]string{"cwd": l.d.Workspace}, &list)
	for _, session := range list.Sessions {
		ids = append(ids, session.SessionID)
	}
	return ids
}

// run runs one of the CLI's own commands, as the user would in a terminal.
func (d *desk) run(args ...string) {
	d.t.Helper()
	_, stderr, exit, err := proctree.Output(testenv.Context(d.t), proctree.Local{}, proctree.Command{Path: d.path, Args: args, Dir: d.Workspace, Env: d.Env})
	if err != nil || exit != (proctree.Exit{}) {
		d.t.Fatalf("opencode %s: %v, %v: %s", args[0], exit, err, stderr)
	}
}

func (d *desk) wantOffered(after, prefix string) {
	d.t.Helper()
	if ids := d.ids(); !slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, prefix) }) {
		d.t.Errorf("after %s, %s is not among %q", after, prefix, ids)
	}
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestRealPickerMatchesALiveSessionAndOutlastsAChat(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		d.UseCatalogue()
		d.Write("opencode.json", `{"model":"mock/m2"}`) // V1 rewrites it
		result, err := d.picker().Discover(testenv.Context(t), discovery.Request{Dir: d.Workspace, Commands: true})
		testenv.Check(t, err)
		if !slices.ContainsFunc(result.Commands, func(c discovery.Command) bool { return c.Name == "init" }) {
			t.Errorf("the commands are %v", result.Commands)
		}

		chat := d.live()
		var session schema.Session
		chat.call(acp.MethodSessionNew, schema.InDir(d.Workspace, ""), &session)
		var want []discovery.Model
		for _, choice := range session.Options[0].Choices {
			want = append(want, discovery.Model{ID: choice.Value, DisplayName: choice.Name, Default: choice.Value == "mock/m2"})
		}
		if len(want) != 2 || !slices.Equal(result.Models, want) {
			t.Errorf("the picker has %v, and the session %v", result.Models, want)
		}

		launched := d.spawns.Load()
		for range 3 {
			chat.call(acp.MethodPrompt, schema.Prompt{SessionID: session.SessionID, Blocks: []schema.Block{schema.Text("hello")}}, nil)
			d.ids()
		}
		chat.Close(5 * time.Second)
		d.ids()
		if n := d.spawns.Load() - launched; n != 0 {
			t.Errorf("chatting cost %d probes", n)
		}
	})
}

func TestRealV2ProbeSkipsWorkButNoCommand(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		d.Setenv("OPENCODE_LOG_LEVEL", "DEBUG")
		d.Setenv("OPENCODE_CONFIG_CONTENT", `{"experimental":{"schedules":true},"commands":{"greet":{"template":"Hello"}}}`)
		result, err := d.picker().Discover(testenv.Context(t), discovery.Request{Dir: d.Workspace, Commands: true})
		testenv.Check(t, err)
		d.settle()
		probeLog := d.CLILog()
		if !strings.Contains(probeLog, "command.updated") {
			t.Fatalf("the log ends before the probe's folder was loaded:\n%s", probeLog)
		}

		var announced atomic.Pointer[acp.Message]
		chat, err := d.cli().Start(testenv.Context(t), opencode.Options{Dir: d.Workspace, Notify: func(m acp.Message) {
			if m.Update() == acp.UpdateCommands {
				announced.Store(&m)
			}
		}})
		testenv.Check(t, err)
		defer chat.Close(time.Second)
		live{chat, d}.call(acp.MethodSessionNew, schema.InDir(d.Workspace, ""), nil)
		testenv.Eventually(t, "the chat has its commands", func() bool { return announced.Load() != nil })
		var got, want []string
		for _, command := range result.Commands {
			got = append(got, command.Name)
		}
		for command := range rawjson.Value(announced.Load().Get("params", "update", "availableCommands")).Elements() {
			want = append(want, command.Get("name").Text())
		}
		if !slices.Equal(got, want) || !slices.Contains(got, "greet") {
			t.Errorf("the picker has %q, and the chat %q", got, want)
		}

		for _, work := range []string{"symbolic-ref", "watcher started"} {
			testenv.Eventually(t, "the chat has logged "+work, func() bool { return strings.Contains(d.CLILog(), work) })
			if strings.Contains(probeLog, work) {
				t.Errorf("the probe has logged %q too", work)
			}
		}
	})
}

func TestRealV2ListsNoModelsFromARejectedConfig(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		d.Setenv("OPENCODE_CONFIG_CONTENT", `{"model":`)
		service := probe.New(d.cli())
		defer service.Close(t.Context())
		if _, err := service.Discover(testenv.Context(t), discovery.Request{Dir: d.Workspace}); !strings.Contains(fmt.Sprint(err), "not valid JSON") {
			t.Errorf("the picker got %v", err)
		}
	})
}

// Each generation has its own interface for plugins.
var plugins = map[int]string{
	1: `export const Add = async () => ({ config: async (c) => { c.provider.mock.models.plugged = { name: "Plugged" } } })`,
	2: `export default { id: "add", async setup(ctx) { await ctx.provider.transform((p) => p.models.update("mock", "plugged", (m) => { m.name = "Plugged" })) } }`,
}

// oneProvider is a catalogue with a provider to log in to. The whole one would
// double the cost of each probe.
const oneProvider = `{"anthropic": {
	"id": "anthropic", "name": "Anthropic", "env": ["ANTHROPIC_API_KEY"], "npm": "@ai-sdk/anthropic",
	"models": {"claude": {
		"id": "claude", "name": "Claude", "release_date": "2026-01-01", "limit": {"context": 100000, "output": 4096},
		"attachment": false, "reasoning": false, "temperature": true, "tool_call": true
	}}
}}`

func TestRealChangesShowAtOnceAndTenProbesLeaveNoSession(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		d.Write(d.Env.Get("OPENCODE_MODELS_PATH"), oneProvider)
		var mcpCalls atomic.Int32
		hung := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			mcpCalls.Add(1)
			_, _ = io.Copy(io.Discard, r.Body) // else the end of the request goes unnoticed
			<-r.Context().Done()
		})
		d.Configure(`{"enabled_providers":["mock","anthropic"],"mcp":{"hung":{"type":"remote","url":"` + hung + `"}}}`)
		d.wantIDs("mock/m1", "mock/m2")

		d.Write(filepath.Join(filepath.Dir(d.ConfigFile()), "plugins", "add.js"), plugins[cli.Major])
		d.wantOffered("a plugin", "mock/plugged")

		if cli.Major == 1 {
			d.Write(filepath.Join(d.Env.DataHome(), "opencode", "auth.json"), `{"anthropic":{"type":"api","key":"test"}}`)
		} else {
			d.Write("login.json", `[{"id":"cred_test","integrationID":"anthropic","label":"test","active":true,"value":{"type":"key","key":"test"}}]`)
			d.run("auth", "import", "--standalone", "login.json")
		}
		d.wantOffered("a login", "anthropic/")

		for i := range 7 {
			d.Configure(fmt.Sprintf(`{"provider":{"mock":{"models":{"new%d":{}}}}}`, i))
			d.wantOffered("an edit", fmt.Sprint("mock/new", i))
		}
		d.settle()
		if n := mcpCalls.Load(); n > 0 {
			t.Errorf("the probes called the MCP server %d times", n)
		}
		if left := d.live().sessions(); len(left) > 0 {
			t.Errorf("sessions are left: %q", left)
		}
	})
}

// opened returns a probe that has opened its session, and the session's id.
func (d *desk) opened() (discovery.Agent, string) {
	d.t.Helper()
	p, err := probe.Source{Launcher: d.cli()}.Open(testenv.Context(d.t), d.Workspace, func(acp.Message) {})
	testenv.Check(d.t, err)
	d.t.Cleanup(func() { p.Close(context.Background(), "") })
	answer, err := p.NewSession(testenv.Context(d.t))
	testenv.Check(d.t, err)
	return p, rawjson.Value(answer).Get("sessionId").Text()
}

// marked opens a session that asks for one more folder.
func (l live) marked(folder string) string {
	l.d.t.Helper()
	folder, err := filepath.Abs(folder)
	testenv.Check(l.d.t, err)
	var session schema.SessionRef
	l.call(acp.MethodSessionNew, map[string]any{"cwd": l.d.Workspace, "mcpServers": []any{}, "additionalDirectories": []string{folder}}, &session)
	return session.SessionID
}

func TestRealV2SweepsOnlyWhatNoProbeStillUses(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		chat := d.live()
		users := chat.marked("/photos-1700000000")
		chat.marked("/ora-opencode-probe-1700000000000000000") // as a killed probe leaves it
		adopted := chat.marked("/ora-opencode-probe-1700000000000000001")
		chat.call(acp.MethodPrompt, schema.Prompt{SessionID: adopted, Blocks: []schema.Block{schema.Text("my work")}}, nil)
		sweeper, _ := d.opened()
		_, inUse := d.opened()
		if n := len(chat.sessions()); n != 5 {
			t.Errorf("%d sessions before the cleanup", n)
		}
		sweeper.Close(testenv.Context(t), "") // as if the answer had never come
		if left := chat.sessions(); !slices.Equal(left, []string{inUse, adopted, users}) {
			t.Errorf("%q are left, want the other probe's %s and the user's %s and %s", left, inUse, adopted, users)
		}
		if latest, err := session.Latest(testenv.Context(t), chat.Process, d.Workspace); latest != adopted {
			t.Errorf("the latest session is %q (%v), want %s", latest, err, adopted)
		}
	})
}

func TestRealAProbesSessionIsNeverTheLatest(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		chat := d.live()
		var users schema.SessionRef
		chat.call(acp.MethodSessionNew, schema.InDir(d.Workspace, ""), &users)
		d.opened()
		latest, err := session.Latest(testenv.Context(t), chat.Process, d.Workspace)
		if err != nil || latest != users.SessionID {
			t.Errorf("the latest session is %q (%v), want the user's %s", latest, err, users.SessionID)
		}
	})
}

func TestRealV2WaitsForASlowLocalProvider(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		d.UseCatalogue()
		studio := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(500 * time.Millisecond) // the slowness under test
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"models":[{"type":"llm","key":"real","display_name":"Real","loaded_instances":[],"max_context_length":8192}]}`)
		})
		d.Configure(`{"enabled_providers":["mock","lmstudio"],"provider":{"lmstudio":{"options":{"baseURL":"` + studio + `/v1"}}}}`)
		// On a busy machine V2 itself may give up on the server, and then nothing can be known.
		var ids []string
		for range 3 {
			if ids = d.ids(); slices.Contains(ids, "lmstudio/real") {
				break
			}
			d.settle()
		}
		if slices.Sort(ids); !slices.Equal(ids, []string{"lmstudio/real", "mock/m1", "mock/m2"}) {
			t.Errorf("the models are %q", ids)
		}
	})
}

func TestRealV1SeesAConsoleLogin(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, cli testenv.RealCLI) {
		d := newDesk(t, cli.Path)
		console := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"config":{"provider":{"mock":{"models":{"company":{}}}}}}`)
		})
		d.run("db", `INSERT INTO account VALUES ('me', 'me@localhost', '`+console+`', 'access', 'refresh', 99999999999999, 1, 1)`)
		d.wantIDs("mock/m1", "mock/m2")
		d.run("db", `INSERT INTO account_state VALUES (1, 'me', 'company')`)
		d.wantOffered("a console login", "mock/company")
		d.settle()
		chat := d.live()
		if left := chat.sessions(); len(left) > 0 {
			t.Errorf("sessions are left: %q", left)
		}

		d.opened() // which is stored, because of the login
		if latest, err := session.Latest(testenv.Context(t), chat.Process, d.Workspace); latest != "" || err != nil || len(chat.sessions()) != 1 {
			t.Errorf("among %q, the latest session is %q (%v), want none", chat.sessions(), latest, err)
		}
	})
}
