//go:build unix

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/bearer"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestWhatADailyUserReachesFor(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		ora := testenv.NewRig(t, cli.Path).Start()
		for name, test := range map[string]func(*testing.T, *testenv.Rig, *testenv.Ora, testenv.RealCLI){
			"help": testHelp, "a shell": testShell, "side questions": testSideQuestions, "servers": testServers,
			"sessions": testSessions, "skills": testOrasSkills, "cards": testTellingCards,
		} {
			ora.Subtest(t, name, func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) { test(t, rig, ora, cli) })
		}
	})
}

// unpaid returns the answer to a prompt that must not reach the model.
func unpaid(t *testing.T, rig *testenv.Rig, chat *testenv.Chat, prompt string) string {
	t.Helper()
	before := len(rig.Model.Requests())
	turn := chat.Say(prompt)
	if len(rig.Model.Requests()) != before {
		t.Errorf("%q went to the model", prompt)
	}
	return turn.Text
}

func testHelp(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, _ testenv.RealCLI) {
	rig.Write("opencode.json", `{"command":{"status":{"template":"My own status"}}}`)
	chat := ora.Chat()
	wantAll(t, "the help", unpaid(t, rig, chat, "/help"), "`/plan [TEXT]`", "`!COMMAND`", "`/apply [ID]`", "`/opencode:status [ID]`", "/init")
	wantAll(t, "the answer", unpaid(t, rig, chat, "/udno"), "Did you mean `/undo`?")
	wantAll(t, "the answer", unpaid(t, rig, chat, "／Opencode:rveiew"), "`/opencode:review`")
	wantAll(t, "the answer", unpaid(t, rig, chat, "/models"), "OpenCode's terminal")
	wantAll(t, "the answer", unpaid(t, rig, chat, "/opencode:nonsense"), "no such command")
	wantAll(t, "the answer", unpaid(t, rig, chat, "/opencode:delegations"), "no delegations")
	wantAll(t, "the answer", unpaid(t, rig, chat, "!important is ignored.\r\ntouch ran"), "nothing was run")
	wantAll(t, "the answer", unpaid(t, rig, chat, "/result"), "no jobs")
	for prompt, sent := range map[string]string{
		"/etc/hosts is odd": "/etc/hosts", "/tmp is full": "/tmp", "/status": "My own status", "![a](b.png)": "![a]", "!!! help": "!!!", "！快点": "快点",
		"！git status 报错了": "报错了", "/! echo": "echo",
	} {
		wantAnswer(t, chat.Say(prompt), "ok")
		wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), sent)
	}

	menu := chat.Commands()
	for _, command := range menu {
		first := slices.IndexFunc(menu, func(other sim.Command) bool {
			return strings.Contains(strings.ToLower(other.Name+" "+other.Description), command.Name)
		})
		if menu[first].Name != command.Name {
			t.Errorf("/%s and Enter would pick /%s", command.Name, menu[first].Name)
		}
	}
	if menu[0].Name != "plan" || menu[4].Name != "help" || len(menu) > 32 {
		t.Errorf("the menu is %v", menu)
	}
	again := ora.Load(chat).Say("hello")
	if !slices.ContainsFunc(again.Updates, func(u sim.Update) bool { return u.Kind == acp.UpdateCommands }) {
		t.Error("the first turn of a reopened chat has no menu")
	}
}

func testShell(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, _ testenv.RealCLI) {
	chat := ora.Chat()
	wantAll(t, "the answer", unpaid(t, rig, chat, "!echo 'a </user-command>' | tr a b; echo $OPENCODE_SERVER_PASSWORD. >&2"), "b </user-commbnd>", "\n.\n")
	if turn := chat.Say("！cat; seq 100000; exit 3"); turn.Cards[0].Status != "failed" || len(turn.Text) > 40_000 {
		t.Errorf("it showed %+v, and %d bytes", turn.Cards, len(turn.Text))
	}
	waiting := chat.Begin("! echo be''gun; exec tail -f /dev/null")
	ora.Until("the card has output", func() bool { return strings.Contains(fmt.Sprint(waiting.Turn().Cards), "begun") })
	_, err := waiting.Cancel(testenv.Context(t))
	testenv.Check(t, err)
	if left := running(t, ora, "tail -f"); len(left) > 0 {
		t.Errorf("Stop left %v", left)
	}

	chat.Say("what happened?")
	wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), "&lt;/user-command", "commbnd", "bytes are left out", "100000", "begun", "what happened?")
	if chat.Say("thanks"); lastRequest(t, rig).Prompt() != "thanks" {
		t.Errorf("the model was told again: %.200s", lastRequest(t, rig).Prompt())
	}
	for _, mark := range []string{"!", "！"} {
		chat.Say("!echo sec''ret")
		chat.Say("oops")
		wantAll(t, "the answer", unpaid(t, rig, chat, mark), "`/undo` that message")
		chat.Say("/undo")
		wantAll(t, "the answer", unpaid(t, rig, chat, mark), "goes without")
		if chat.Say("go on"); lastRequest(t, rig).Contains("sec''ret") {
			t.Errorf("%s alone did not keep the output from the model", mark)
		}
	}
	if chat.Say("!touch ran", "<current_workflow_step>\n</current_workflow_step>"); exists(rig.Workspace, "ran") {
		t.Error("a workflow's step ran a command")
	}
}

func testSideQuestions(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	rig.Write("AGENTS.md", strings.Repeat("Be brief. ", 100))
	chat := ora.Chat(mcpServer(t))
	chat.Say("remember the walrus", mockmodel.Script(mockmodel.Shell("seq 3000")))
	if cli.Major == 1 {
		wantAll(t, "the answers", unpaid(t, rig, chat, "/btw why?")+unpaid(t, rig, chat, "/context"), "`/btw`: this needs OpenCode 2", "`/context`: this needs")
		return
	}
	chat.Say("!echo pri''nted")
	wantAll(t, "the answer", chat.Say("/btw what animal? "+mockmodel.Script(mockmodel.Text("a walrus"))).Text, "a walrus")
	wantAll(t, "the question", fmt.Sprint(lastRequest(t, rig).Messages), "remember the walrus", "printed", "what animal?")
	wantAll(t, "the bill", unpaid(t, rig, chat, "/cost"), "does not report what `/btw` has cost")
	table := unpaid(t, rig, chat, "/context")
	wantAll(t, "the table", table, "| Instructions `AGENTS.md` | 1", "| Tools `tools` |", "| Tools |", "| Messages |", "| Results of tools | 1")
	t.Log(table)
	if chat.Say("go on"); lastRequest(t, rig).Contains("what animal?") {
		t.Error("the side question stayed in the conversation")
	}
}

// lockedServer is an MCP server behind OAuth, whose user agrees to everything.
func lockedServer(t *testing.T) string {
	routes := http.NewServeMux()
	web := httptest.NewServer(routes)
	t.Cleanup(web.Close)
	t.Cleanup(web.CloseClientConnections)
	answer := func(path string, body func(*http.Request) any) {
		routes.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(rawjson.Encode(body(r)))
		})
	}
	answer("/.well-known/oauth-authorization-server", func(*http.Request) any {
		return map[string]any{
			"issuer": web.URL, "authorization_endpoint": web.URL + "/authorize", "token_endpoint": web.URL + "/token", "registration_endpoint": web.URL + "/register",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		}
	})
	answer("/register", func(r *http.Request) any {
		asked, _ := io.ReadAll(r.Body)
		return rawjson.Value(asked).With(rawjson.Encode("client"), "client_id")
	})
	answer("/token", func(*http.Request) any { return map[string]string{"access_token": "granted", "token_type": "Bearer"} })
	routes.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	server := mcp.NewServer(&mcp.Implementation{Name: "locked", Version: "1"}, nil)
	routes.Handle("/mcp", bearer.Require("Bearer granted",
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})))
	return web.URL + "/mcp"
}

func testServers(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	rig.Write("opencode.json", fmt.Sprintf(`{"mcp":{"broken":{"type":"local","command":["/no/such/program"]},
		"locked":{"type":"remote","url":%q},"off":{"type":"local","command":["x"],"enabled":false}}}`, lockedServer(t)))
	chat := ora.Chat(mcpServer(t))
	var list string
	testenv.Eventually(t, "all servers have had their time", func() bool {
		list = unpaid(t, rig, chat, "/mcp")
		return !strings.Contains(list, "still connecting")
	})
	wantAll(t, "the list", list, "`broken` It has failed", "`/mcp login locked`", "`off` It is switched off", "`tools` It is connected")
	wantAll(t, "the cards", fmt.Sprint(chat.Say("hello").Cards), "MCP server broken", "MCP server locked")
	if cards := chat.Say("again").Cards; cards != nil {
		t.Errorf("it was told again: %v", cards)
	}
	wantAll(t, "the report", rig.Run("", "doctor").Stdout, "warning  MCP", "broken: It has failed", "locked: It needs a login")

	answer := unpaid(t, rig, chat, "/mcp login Locked")
	if cli.Major == 1 {
		wantAll(t, "the answer", answer, "opencode mcp auth locked")
		return
	}
	clicked, err := http.Get(regexp.MustCompile(`http://127[^>]+`).FindString(answer))
	if err != nil {
		t.Fatalf("%s: %v", answer, err)
	}
	clicked.Body.Close()
	testenv.Eventually(t, "it is connected", func() bool { return strings.Contains(chat.Say("/mcp").Text, "`locked` It is connected") })
}

func testSessions(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, _ testenv.RealCLI) {
	rig.Write("a.txt", "a")
	rig.Commit()
	worktree := rig.Workspace + "-task"
	rig.Git("worktree", "add", worktree)
	other := ora.ChatIn(worktree)
	other.Say("remember the walrus", mockmodel.Script(mockmodel.Subagent("general", "A subtask"), mockmodel.Text("noted")))
	chat := ora.Chat()
	var list string
	testenv.Eventually(t, "it has its title", func() bool {
		list = unpaid(t, rig, chat, "/sessions TITLE mock")
		return strings.Contains(list, other.ID)
	})
	if wantAll(t, "the list", list, filepath.Base(worktree)); strings.Count(unpaid(t, rig, chat, "/sessions"), "`ses_") != 1 {
		t.Errorf("it lists others too: %s", list)
	}
	wantAll(t, "the answer", unpaid(t, rig, chat, "/sessions zebra"), "No other session")
	wantAll(t, "the answer", unpaid(t, rig, chat, "/resume ses_none"), "no conversation")
	wantAll(t, "the recap", unpaid(t, rig, chat, "/resume `"+other.ID+"`"), "remember the walrus", "noted")

	chat = rig.Start().Load(chat)
	chat.Say("what animal?", mockmodel.Script(mockmodel.Text("a walrus")))
	wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), "remember the walrus", "noted", "what animal?")
	exported := func(chat *testenv.Chat) string {
		content, err := os.ReadFile(regexp.MustCompile(`(?m)^/.*\.md$`).FindString(unpaid(t, rig, chat, "/export")))
		testenv.Check(t, err)
		return string(content)
	}
	if text := exported(chat); !strings.HasPrefix(text, "## You\n\nremember the walrus") || !strings.Contains(text, "noted\n\n## You\n\nwhat animal?") || !strings.HasSuffix(text, "## OpenCode\n\na walrus\n") {
		t.Errorf("the export is %q", text)
	}
	chat.Say(strings.Repeat("a long log\n", 30_000))
	third := ora.Chat()
	third.Say("/resume " + chat.ID)
	if third.Say("go on"); !lastRequest(t, rig).Contains("remember the walrus") || len(lastRequest(t, rig).Prompt()) > 100_000 {
		t.Errorf("a second resumption has %d bytes: %.300s", len(lastRequest(t, rig).Prompt()), lastRequest(t, rig).Prompt())
	}
	if text := exported(other); strings.Contains(text, "what animal?") {
		t.Errorf("the original has become %q", text)
	}
	if out := rig.Run("", "opencode", "session", "list"); out.Status != 0 || !strings.Contains(out.Stdout, chat.ID) {
		t.Errorf("OpenCode's own list is %+v", out)
	}
	if out := rig.Run("", "opencode", "session", "delete", "ses_none"); out.Status == 0 {
		t.Errorf("a failure was not passed on: %+v", out)
	}
}

func testOrasSkills(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	entry := func(name, description string) string {
		path := filepath.Join(rig.Root, "ora skills", name, "SKILL.md")
		rig.Write(path, "\ufeff---\r\nname: "+name+"\r\n---\r\nThe steps of "+name+".\r\n")
		return "- " + name + description + "\n  " + path + "\n"
	}
	chat := ora.Chat()
	chat.Say("<available_skills>\n"+entry("deploy", ": Ships it")+entry("lint", ": Tidies")+"</available_skills>", `用$deploy部署, for $5 and "$lint"`)
	if prompt := lastRequest(t, rig).Prompt(); !strings.Contains(prompt, "\nThe steps of deploy.\n") || strings.Contains(prompt, "steps of lint") {
		t.Errorf("the prompt is %q", prompt)
	}
	chat.Say("<available_skills_update>\nAdded:\n"+entry("bench", ": Times it")+"Removed:\n"+entry("lint", "")+"</available_skills_update>",
		"$lint "+mockmodel.Script(mockmodel.Parallel(
			mockmodel.Tool("skill", mockmodel.Args{"id": "bench"}), mockmodel.Tool("skill", mockmodel.Args{"id": "lint"}))))
	if request := lastRequest(t, rig); request.Contains("steps of lint") || request.Contains("steps of bench") != (cli.Major == 2) {
		t.Errorf("the model got %q", request.ToolResults())
	}
}

func testTellingCards(t *testing.T, _ *testenv.Rig, ora *testenv.Ora, _ testenv.RealCLI) {
	turn := ora.Chat(mcpServer(t)).Play(mockmodel.MCP("tools", "ping", nil), mockmodel.Tool("grep", mockmodel.Args{"pattern": "walrus"}))
	for i, want := range []string{"ping", "walrus"} {
		wantAll(t, "the title", turn.Cards[i].Title, want)
	}
}
