package mockmodel_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
)

type object = map[string]any

func start(t *testing.T) *mockmodel.Server {
	t.Helper()
	server, err := mockmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// ask posts a conversation of "role: text" messages, and returns the status,
// the Retry-After header and the body as one text.
func ask(server *mockmodel.Server, tools []string, conversation ...string) string {
	var messages, offered []object
	for _, entry := range conversation {
		role, text, _ := strings.Cut(entry, ": ")
		messages = append(messages, object{"role": role, "content": []object{{"type": "text", "text": text}}})
	}
	for _, name := range tools {
		offered = append(offered, object{"function": object{"name": name}})
	}
	request, _ := json.Marshal(object{"model": "m1", "messages": messages, "tools": offered})
	response, err := http.Post(server.URL+"/chat/completions", "application/json", bytes.NewReader(request))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return string(body) + err.Error()
	}
	return response.Status + " after " + response.Header.Get("Retry-After") + "\n" + string(body)
}

func want(t *testing.T, got string, parts ...string) {
	t.Helper()
	rest := got
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("want %q in that order, got:\n%s", parts, got)
		}
	}
}

func TestTheConversationShowsHowFarAScriptHasCome(t *testing.T) {
	server, v1 := start(t), []string{"bash"}
	older := mockmodel.Script(mockmodel.Text("stale"))
	prompt := "user: " + older + " <diff>+// " + mockmodel.Script(
		mockmodel.Reasoning("hm"), mockmodel.Shell("ls"), mockmodel.Text("two words"), mockmodel.Read("a")) + "</diff>"
	want(t, ask(server, v1, prompt), `"reasoning_content":"hm"`, `"name":"bash"`, `"finish_reason":"tool_calls"`, "[DONE]")
	want(t, ask(server, v1, prompt, "assistant: ", "tool: a", "user: <system-reminder>x</system-reminder>"),
		`"content":"two "`, `"content":"words"`, `filePath`)
	want(t, ask(server, v1, prompt, "assistant: ", "tool: a", "assistant: ", "tool: b"), `"content":"done"`, `"stop"`)
	want(t, ask(server, v1, prompt, "user: plain"), `"content":"ok"`)
	want(t, ask(server, v1, "user: mock-script:AAAA:"), "400", "damaged")
	if got := server.Requests()[2].ToolResults(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the tool results are %q", got)
	}
}

func TestStepsAreSpelledForTheToolsOnOffer(t *testing.T) {
	server := start(t)
	prompt := "user: " + mockmodel.Script(mockmodel.Parallel(
		mockmodel.Write("a", "b"), mockmodel.Subagent("general", "Job"), mockmodel.MCP("my.io", "echo", nil)))
	want(t, ask(server, []string{"bash", "write"}, prompt), `filePath`, `"task"`, `"my_io_echo"`)
	want(t, ask(server, []string{"shell", "write"}, prompt), `\"path\"`, `"subagent"`, `"execute"`, `my_io`)
	want(t, ask(server, []string{"shell", "my_io_echo"}, prompt), `"subagent"`, `"my_io_echo"`)
}

func TestFailures(t *testing.T) {
	server := start(t)
	twice := "user: " + mockmodel.Script(mockmodel.Fail(429).RetryAfter(2*time.Second).Times(2), mockmodel.Text("through"))
	want(t, ask(server, nil, twice), "429", "after 2\n", "mock error")
	want(t, ask(server, nil, twice), "429")
	want(t, ask(server, nil, twice), "200", "through")
	want(t, ask(server, nil, "user: "+mockmodel.Script(mockmodel.Text("half"), mockmodel.Fail(500))), "half", "EOF")
	empty := ask(server, nil, "user: "+mockmodel.Script(mockmodel.Empty()))
	want(t, empty, `"delta":{"role":"assistant"},"finish_reason":"stop"`, "[DONE]")
}

func TestAHeldRequestGoesOnWhenReleased(t *testing.T) {
	server := start(t)
	answer := make(chan string)
	go func() {
		answer <- ask(server, nil, "user: "+mockmodel.Script(mockmodel.Hold("gate"), mockmodel.Text("free")))
	}()
	if err := server.AwaitHeld(t.Context(), "gate", 1); err != nil {
		t.Fatal(err)
	}
	server.Release("gate")
	want(t, <-answer, "free")
}

func TestAResponderComesBeforeTheScriptAndTitlesBeforeBoth(t *testing.T) {
	server := start(t)
	server.Respond(func(r mockmodel.Request) []mockmodel.Step {
		if r.Contains("review") {
			return []mockmodel.Step{mockmodel.Text("fine")}
		}
		return nil
	})
	want(t, ask(server, nil, "system: You are a title generator", "user: review"), "Mock ", "title")
	want(t, ask(server, nil, "user: "+mockmodel.Script(mockmodel.Text("scripted"))), "scripted")
	want(t, ask(server, nil, "user: review"), "fine")
	r, err := server.Await(t.Context(), func(r mockmodel.Request) bool { return r.Prompt() == "review" })
	if err != nil || r.Model != "m1" || len(r.Messages) != 1 {
		t.Errorf("awaited %+v, %v", r, err)
	}
}
