//go:build unix

package e2e_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const (
	seeingModels = `{"provider":{"mock":{"models":{"m1":{"attachment":true,"modalities":{"input":["text","image","pdf"],"output":["text"]}}}}}}`
	somePDF      = "%PDF-1.4\n%%EOF\n"
	someBinary   = "\x00\x01\x02\xff"
)

type block = map[string]any

func TestWhatTheUserSendsAndChooses(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.LeavePermissionsToOra()
		rig.Configure(seeingModels)
		rig.Host.Permit = func(_ context.Context, request sim.Permission) string {
			if strings.Contains(request.Tool.Title, "always") {
				return "allow_always"
			}
			return "allow_once"
		}
		ora := rig.Start()

		ora.Subtest(t, "each part of a prompt arrives or is named", testContent)
		ora.Subtest(t, "a prompt past the context costs one turn", testOverflow)
		ora.Subtest(t, "a command takes files and can be stopped", testCommandWithFiles)
		ora.Subtest(t, "defaults are those of opencode run", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
			testDefaults(t, rig, ora, cli)
		})
		ora.Subtest(t, "a restart keeps grants and what was left out", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
			testRestart(t, rig, ora, cli)
		})
	})
}

func somePNG(t *testing.T) string {
	var file bytes.Buffer
	testenv.Check(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 8, 8))))
	return file.String()
}

func encoded(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

func textBlock(text string) block { return block{"type": "text", "text": text} }

func imageBlock(t *testing.T) block {
	return block{"type": "image", "mimeType": "image/png", "data": encoded(somePNG(t))}
}

func blobBlock(name, mime, data string) block {
	resource := block{"uri": "file:///" + name, "blob": encoded(data)}
	if mime != "" {
		resource["mimeType"] = mime
	}
	return block{"type": "resource", "resource": resource}
}

func send(t *testing.T, chat *testenv.Chat, blocks ...any) (sim.Turn, error) {
	return chat.BeginBlocks(blocks...).Wait(testenv.Context(t))
}

func testContent(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	link := func(name, mime, content string) block {
		rig.Write(name, content)
		return block{"type": "resource_link", "name": name, "mimeType": mime, "uri": "file://" + filepath.Join(rig.Workspace, name)}
	}
	const anImage = "data:image/png;base64,"
	rig.Write("seen.png", somePNG(t))
	for _, c := range []struct {
		block      block
		sent, lost string
	}{
		{block: imageBlock(t), sent: anImage},
		{block: block{"type": "image", "mimeType": "image/png", "data": "", "uri": "file://" + filepath.Join(rig.Workspace, "seen.png")}, sent: anImage},
		{block: block{"type": "image", "mimeType": "image/svg+xml", "data": encoded("<svg>drawn</svg>")}, sent: "drawn"},
		{block: block{"type": "image", "mimeType": "image/tiff", "data": encoded(someBinary)}, lost: "image/tiff"},
		{block: block{"type": "audio", "mimeType": "audio/wav", "data": encoded(someBinary)}, lost: "audio/wav"},
		{block: link("a.go", "text/x-go", "package linked"), sent: "package linked"},
		{block: link("a.png", "image/png", somePNG(t)), sent: anImage},
		{block: link("a.zip", "application/zip", someBinary), sent: "/a.zip"},
		{block: block{"type": "resource_link", "name": "gone", "mimeType": "image/png", "uri": "file://" + filepath.Join(rig.Workspace, "gone.png")}, sent: "/gone.png"},
		{block: block{"type": "resource_link", "name": "page", "uri": "https://example.invalid/page"}, sent: "example.invalid/page"},
		{block: block{"type": "resource", "resource": block{"uri": "note:1", "text": "embedded"}}, sent: "embedded"},
		{block: blobBlock("a.json", "application/json", `["typed"]`), sent: "typed"},
		{block: blobBlock("a.txt", "", "untyped"), sent: "untyped"},
		{block: blobBlock("b.png", "", somePNG(t)), sent: anImage},
		{block: blobBlock("a.pdf", "application/pdf", somePDF), sent: encoded(somePDF)},
		{block: blobBlock("b.zip", "application/zip", someBinary), lost: "b.zip"},
	} {
		turn, err := send(t, ora.Chat(), textBlock("look"), c.block)
		arrived := strings.Contains(string(lastRequest(t, rig).Body), c.sent)
		if told := fmt.Sprint(turn.Cards); err != nil || turn.Text != "ok" || !arrived || !strings.Contains(told, c.lost) || c.lost == "" && turn.Cards != nil {
			t.Errorf("%v: arrived: %t; the turn: %q, %s, %v", c.block, arrived, turn.Text, told, err)
		}
	}
}

func testOverflow(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		if r.Contains("far too long") { // The words are llama.cpp's.
			return []mockmodel.Step{mockmodel.Fail(400).Saying("request (20263 tokens) exceeds the available context size (8192 tokens), try increasing it")}
		}
		return nil
	})
	defer rig.Model.Respond(nil)
	chat := ora.Chat()
	turn, _ := chat.Prompt(testenv.Context(t), "far too long")
	wantAll(t, "the turn", turn.Text, "too long for `mock/m1`")
	wantAnswer(t, chat.Play(mockmodel.Text("Hello")), "Hello")
}

func testCommandWithFiles(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask"},"command":{"explain":{"template":"Explain: $ARGUMENTS"}}}`)
	chat := ora.Chat()
	stopped := chat.Begin("/explain this\n" + mockmodel.Script(mockmodel.Hold("explaining")))
	testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "explaining", 1))
	if turn, err := stopped.Cancel(testenv.Context(t)); err != nil || turn.StopReason != "cancelled" {
		t.Errorf("stopping it gave %q, %v", turn.StopReason, err)
	}
	testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "explaining", 0))

	long := strings.Repeat("word ", 300) + "end"
	turn, err := send(t, chat, textBlock("/explain "+mockmodel.Script(mockmodel.Shell("echo hi"), mockmodel.Text(long))), imageBlock(t))
	testenv.Check(t, err)
	wantAnswer(t, turn, long)
	if sent := bytes.Contains(lastRequest(t, rig).Body, []byte("data:image/png")); !sent || len(turn.Permissions) != 1 {
		t.Errorf("it took %d permissions; the image was sent: %t", len(turn.Permissions), sent)
	}

	gateway(rig, sending(encoded(somePDF)))
	defer rig.Model.Respond(nil)
	wantMended(t, rig, chat, "attachments", textBlock("/explain"), blobBlock("a.pdf", "application/pdf", somePDF))
	wantAll(t, "the request", string(lastRequest(t, rig).Body), "data:image/png")
}

// answered returns the model and the effort of the latest request.
func answered(t *testing.T, rig *testenv.Rig) string {
	request := lastRequest(t, rig)
	var body struct {
		Effort string `json:"reasoning_effort"`
	}
	testenv.Check(t, json.Unmarshal(request.Body, &body))
	return strings.TrimSpace("mock/" + request.Model + " " + body.Effort)
}

func wantChoice(t *testing.T, rig *testenv.Rig, chat *testenv.Chat, want string) {
	t.Helper()
	chat.Say("hello")
	shown := strings.TrimSpace(chat.Option("model").Current + " " + strings.TrimPrefix(chat.Option("effort").Current, "default"))
	if got := answered(t, rig); got != want || shown != want {
		t.Errorf("%q answered and the chat shows %q, want %q", got, shown, want)
	}
}

func testDefaults(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	const ownModel = `{"agent":{"build":{"model":"mock/m2","variant":"high"}}}`
	cases := map[string]string{
		ownModel:              "mock/m2 high",
		`{"model":"mock/m2"}`: "mock/m2",
		`{"default_agent":"audit","agent":{"audit":{"mode":"all","model":"mock/m2","variant":"low"}}}`: "mock/m2 low",
	}
	if cli.Major == 2 {
		cases[`{"agents":{"build":{"model":"mock/m2#high"}}}`] = "mock/m2 high"
		cases[`{"model":"mock/m2#high"}`] = "mock/m2"
	}
	for config, want := range cases {
		dir, err := rig.NewWorkspace(fmt.Sprint("defaults", workspaces.Add(1)))
		testenv.Check(t, err)
		rig.Write(filepath.Join(dir, "opencode.json"), config)
		wantChoice(t, rig, ora.ChatIn(dir), want)
	}

	rig.Write("opencode.json", ownModel)
	chat := ora.Chat()
	chat.Set("mode", "plan")
	wantChoice(t, rig, chat, sandbox.DefaultModel)
	chat.Set("model", sandbox.OtherModel)
	wantChoice(t, rig, chat, sandbox.OtherModel)
	chat.Set("model", sandbox.DefaultModel)
	chat.Set("mode", "build")
	wantChoice(t, rig, chat, sandbox.DefaultModel)

	wantAll(t, "the list", rig.Run("", "models").Stdout, "* mock/m2")
	wantAll(t, "the run", rig.Run("", "run", "--json", "hello").Stdout, "mock/m2")
	if got := answered(t, rig); got != "mock/m2 high" {
		t.Errorf("%q answered the run", got)
	}
}

var workspaces atomic.Int32

func testRestart(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	rig.Write("opencode.json", askForShell)
	gateway(rig, sending("data:image/"))
	defer rig.Model.Respond(nil)
	chat := ora.Chat()
	wantMended(t, rig, chat, "attachments", textBlock("what is this?"), imageBlock(t))
	given := chat.Play(mockmodel.Shell("touch always"), mockmodel.Shell("mkdir once"), mockmodel.Subagent("general", "Grant", mockmodel.Shell("ls always")))
	if len(given.Permissions) != 3 {
		t.Fatalf("the first turn took %d permissions", len(given.Permissions))
	}

	killAndWait(t, ora, cli)
	kept := chat.Play(mockmodel.Shell("ls ."), mockmodel.Subagent("general", "Use", mockmodel.Shell("touch kept")), mockmodel.Text("done"))
	if wantAnswer(t, kept, "done"); len(kept.Permissions) != 0 || !exists(rig.Workspace, "kept") {
		t.Errorf("what was granted took %+v", kept.Permissions)
	}
	wantAll(t, "the conversation", fmt.Sprint(lastRequest(t, rig).Messages), "what is this?")
	if wider := chat.Play(mockmodel.Shell("mkdir twice"), mockmodel.Shell("touch a && rm a"), mockmodel.Shell("lsof -v")); len(wider.Permissions) != 3 {
		t.Errorf("what was not granted took %d permissions, want 3", len(wider.Permissions))
	}
}
