//go:build unix

package e2e_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// formats names a provider for each wire format. All lead to the mock model.
var formats = map[string]string{
	"completions": "@ai-sdk/openai-compatible", "messages": "@ai-sdk/anthropic", "responses": "@ai-sdk/openai",
}

func gatewayRig(t *testing.T, cli testenv.RealCLI) *testenv.Rig {
	rig := testenv.NewRig(t, cli.Path)
	rig.Configure(`{"enabled_providers":["mock","completions","messages","responses"]}`)
	for name, library := range formats {
		rig.Configure(fmt.Sprintf(`{"provider":{%q:{"npm":%q,"options":{"baseURL":%q,"apiKey":"test"},"models":{"m":{
			"reasoning":true,"attachment":true,"modalities":{"input":["text","image"],"output":["text"]},
			"options":{"store":false},"limit":{"context":900000,"output":128000}}}}}}`, name, library, rig.Model.URL))
	}
	return rig
}

// gateway refuses the requests that it objects to, in words that tell nothing.
func gateway(rig *testenv.Rig, objects func(body []byte) bool) {
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		if objects(r.Body) {
			return []mockmodel.Step{mockmodel.Fail(400).Saying("上游请求失败")}
		}
		return nil
	})
}

func sending(texts ...string) func([]byte) bool {
	return func(body []byte) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(body, []byte(text)) })
	}
}

func outputLimit(body []byte) (limit int) {
	for _, key := range []string{"max_tokens", "max_completion_tokens", "max_output_tokens"} {
		asked, _ := strconv.Atoi(string(rawjson.Value(body).Get(key)))
		limit = max(limit, asked)
	}
	return limit
}

// wantMended plays a turn that is refused at first, and one more that must take a single request.
func wantMended(t *testing.T, rig *testenv.Rig, chat *testenv.Chat, told string, blocks ...any) {
	t.Helper()
	before := len(rig.Model.Requests())
	turn, err := send(t, chat, blocks...)
	if err != nil || !strings.Contains(fmt.Sprint(turn.Cards), told) {
		t.Fatalf("the turn showed %q and %+v, and ended with %v; want an answer, and %q", turn.Text, turn.Cards, err, told)
	}
	after := len(rig.Model.Requests())
	wantAnswer(t, chat.Say("and now?"), "ok")
	if more := len(rig.Model.Requests()) - after; after-before > 14 || more != 1 {
		t.Errorf("it took %d requests, and the next turn %d", after-before, more)
	}
}

func TestGatewaysThatMisbehave(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		ora := gatewayRig(t, cli).Start()
		for format := range formats {
			for name, test := range map[string]func(*testing.T, *testenv.Rig, *testenv.Chat){
				"no images": testNoImages, "a filter": testFilter, "stale reasoning": testStaleReasoning,
				"a small window": testSmallWindow, "a low output limit": testOutputLimit, "a web page": testWebPage,
				"a reason of its own": testUnknownRefusal, "no reasoning": testNoReasoning, "its own words": testOwnWords,
				"a busy one": testBusyGateway,
			} {
				ora.Subtest(t, format+"/"+name, func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
					defer rig.Model.Respond(nil)
					chat := ora.Chat()
					chat.Set("model", format+"/m")
					wantAnswer(t, chat.Say("remember the walrus", mockmodel.Script(
						mockmodel.Reasoning("a thought"), mockmodel.Shell("true"), mockmodel.Text("noted"))), "noted")
					test(t, rig, chat)
					wantAll(t, "the conversation", fmt.Sprint(lastRequest(t, rig).Messages), "remember the walrus", "noted")
				})
			}
		}
	})
}

func testNoImages(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	gateway(rig, sending("image/png"))
	wantMended(t, rig, chat, "latest attachments", textBlock("what is this?"), imageBlock(t))
	rig.Write("a.png", somePNG(t))
	wantMended(t, rig, chat, "latest attachments", textBlock(mockmodel.Script(mockmodel.Read("a.png"))))
	wantAll(t, "the request", string(lastRequest(t, rig).Body), "what is this?")
}

func testFilter(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	gateway(rig, sending("forbidden"))
	turn, _ := send(t, chat, textBlock(skillsBlock), textBlock("something forbidden"))
	wantAll(t, "the failure", turn.Text, "上游请求失败")
	wantMended(t, rig, chat, "never answered", textBlock("something else"))
	rig.Write("a.txt", "forbidden")
	wantMended(t, rig, chat, "results of its tools", textBlock(mockmodel.Script(mockmodel.Read("a.txt"))))
	wantAll(t, "the conversation", fmt.Sprint(lastRequest(t, rig).Messages), skillsBlock, "something else")

	task := "forbidden again " + mockmodel.Script(mockmodel.Shell("true"), mockmodel.Text("done"))
	_, _ = send(t, chat, textBlock(task))
	wantMended(t, rig, chat, "never answered", textBlock("then not"))
	rig.Model.Respond(nil)
	wantAnswer(t, chat.Say(task), "done")
	wantAll(t, "the prompt that was sent again", lastRequest(t, rig).Prompt(), "forbidden again")
}

func testStaleReasoning(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	gateway(rig, sending(mockmodel.Sealed, "a thought"))
	wantMended(t, rig, chat, "earlier reasoning", textBlock("go on"))
}

func testNoReasoning(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	gateway(rig, func(body []byte) bool { return sending(mockmodel.Sealed, "reasoning_content", `"thinking":"`)(body) })
	think := []mockmodel.Step{mockmodel.Reasoning("more"), mockmodel.Shell("true")}
	turn := chat.Play(slices.Concat(think, []mockmodel.Step{mockmodel.Reasoning("still more"), mockmodel.Shell("true")},
		[]mockmodel.Step{mockmodel.Reasoning("and more"), mockmodel.Shell("true"), mockmodel.Text("done")})...)
	if wantAnswer(t, turn, "done"); strings.Count(fmt.Sprint(turn.Cards), "took it with a change") > 2 {
		t.Errorf("it searched at each step: %+v", turn.Cards)
	}
}

func testOwnWords(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	answerWith(rig, mockmodel.Text("a forbidden word"))
	chat.Say("say something")
	gateway(rig, sending("forbidden"))
	wantMended(t, rig, chat, "its latest reply", textBlock("go on"))

	size := len(lastRequest(t, rig).Body) + 12_000
	var wrote atomic.Bool
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		if len(r.Body) > size {
			return []mockmodel.Step{mockmodel.Fail(400).Saying("输入的令牌数超过模型上限")}
		} else if !wrote.Swap(true) {
			return []mockmodel.Step{mockmodel.Write(chat.ID+".txt", strings.Repeat("some code\n", 2000))}
		}
		return nil
	})
	wantMended(t, rig, chat, "were shortened", textBlock("write it"))
}

func testBusyGateway(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	var asked atomic.Int32
	rig.Model.Respond(func(mockmodel.Request) []mockmodel.Step {
		return map[int32][]mockmodel.Step{1: {mockmodel.Fail(400)}, 2: {mockmodel.Fail(400)}, 4: {mockmodel.Fail(429)}}[asked.Add(1)]
	})
	before := lastRequest(t, rig)
	chat.Say("go on")
	chat.Say("and now?")
	if after := lastRequest(t, rig); outputLimit(after.Body) != outputLimit(before.Body) || !sending(mockmodel.Sealed, "reasoning_content", `"thinking":"`)(after.Body) {
		t.Errorf("a change was kept without proof: %s", after.Body)
	}
}

func testSmallWindow(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	chat.Play(mockmodel.Shell("seq -s ' ' 5000"), mockmodel.Shell("seq -s , 5000"))
	size := len(lastRequest(t, rig).Body)
	gateway(rig, func(body []byte) bool { return len(body) > size })
	wantMended(t, rig, chat, "were shortened", textBlock("go on"))
}

func testOutputLimit(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	if outputLimit(lastRequest(t, rig).Body) == 0 {
		t.Skip("OpenCode asks for no limit in this format")
	}
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		if outputLimit(r.Body) > 16384 {
			return []mockmodel.Step{mockmodel.Fail(400).Saying("[20015] max_tokens 的范围是 [1, 16384]")}
		}
		return nil
	})
	wantMended(t, rig, chat, "limited to 16384 tokens", textBlock("go on"))
}

func testWebPage(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	answerWith(rig, mockmodel.WebPage("<!doctype html><title>Console</title>"))
	before := len(rig.Model.Requests())
	turn, _ := chat.Prompt(testenv.Context(t), "hello")
	wantAll(t, "the failure", turn.Text, "web page", "`baseURL`", strings.TrimSuffix(rig.Model.URL, "/v1"))
	if n := len(rig.Model.Requests()) - before; n != 1 {
		t.Errorf("it took %d requests", n)
	}
}

func testUnknownRefusal(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) {
	gateway(rig, func([]byte) bool { return true })
	for _, prompt := range []string{"first try", "second try"} {
		turn, _ := send(t, chat, textBlock(prompt), imageBlock(t))
		wantAll(t, "the failure", turn.Text, "上游请求失败")
	}
	rig.Model.Respond(nil)
	wantAnswer(t, chat.Say("and now?"), "ok")
	wantAll(t, "the request", string(lastRequest(t, rig).Body), "first try", "second try", "image/png")
}

func TestWhatAProviderRefusesStaysOutOfSummariesAndRestarts(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		chat := ora.Chat()
		gateway(rig, sending("forbidden"))
		_, _ = chat.Prompt(testenv.Context(t), "something forbidden")
		wantMended(t, rig, chat, "never answered", textBlock("something else"))
		chat.Play(mockmodel.Shell("seq -s ' ' 9000"))

		chat = rig.Start().Load(chat)
		size := len(lastRequest(t, rig).Body)
		gateway(rig, func(body []byte) bool { return sending("forbidden")(body) || len(body) > size })
		chat.Say("/compact")
		wantAnswer(t, chat.Say("and now?"), "ok")
		wantAll(t, "the conversation", fmt.Sprint(lastRequest(t, rig).Messages), "The mock summary")
	})
}

func TestAnAnswerIsShownOnceAndItsReasoningIsAThought(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		chat := rig.Start().Chat()
		wantAnswer(t, chat.Play(mockmodel.Text("all of it"), mockmodel.Finish(mockmodel.NoReason)), "all of it")
		if n := len(rig.Model.Requests()); n != 1 {
			t.Errorf("an answer without a finish reason took %d requests", n)
		}

		const answer = "Use <think>tags</think> so"
		steps := []mockmodel.Step{
			mockmodel.Text("<think>look first</think>"), mockmodel.Shell("true"),
			mockmodel.Text("<thi"), mockmodel.Text("nk>let me see</th"), mockmodel.Text("ink>\n\n" + answer),
		}
		turn := chat.Play(steps...)
		if wantAnswer(t, turn, answer); turn.Thoughts != "look firstlet me see" {
			t.Errorf("the thoughts are %q", turn.Thoughts)
		}
		if got := rig.Run("", "run", mockmodel.Script(steps...)).Stdout; got != answer+"\n" {
			t.Errorf("run printed %q", got)
		}
	})
}

func TestAChatOutlivesFaultsThatComeAndGo(t *testing.T) {
	t.Parallel()
	faults := []mockmodel.Step{
		mockmodel.Fail(400), mockmodel.Fail(400).Saying("内容审核未通过"), mockmodel.Fail(422), mockmodel.Fail(401),
		mockmodel.Fail(402), mockmodel.Fail(403), mockmodel.Fail(404), mockmodel.WebPage("<html>"),
	}
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := gatewayRig(t, cli)
		ora := rig.Start()
		for seed, format := range slices.Sorted(maps.Keys(formats)) {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(cli.Major)))
			chat := ora.Chat()
			chat.Set("model", format+"/m")
			var said []string
			for round := range 6 {
				// The fault may end at any request, also in the middle of the search for its cause.
				var left atomic.Int32
				left.Store(1 + random.Int32N(8))
				fault := faults[random.IntN(len(faults))]
				rig.Model.Respond(func(mockmodel.Request) []mockmodel.Step {
					if left.Add(-1) >= 0 {
						return []mockmodel.Step{fault}
					}
					return nil
				})
				said = append(said, fmt.Sprint("during ", round), fmt.Sprint("after ", round))
				_, _ = send(t, chat, textBlock(said[2*round]), imageBlock(t))
				left.Store(0)
				wantAnswer(t, chat.Say(said[2*round+1]), "ok")
				body := string(lastRequest(t, rig).Body)
				if wantAll(t, format, body, said...); strings.Contains(body, "[Left out") {
					t.Fatalf("seed %d, round %d: something was left out after %+v", seed, round, fault)
				}
			}
		}
	})
}

// bedrockFrame is an event in Amazon's binary stream.
func bedrockFrame(kind, payload string) []byte {
	var headers []byte
	for name, value := range map[string]string{":event-type": kind, ":content-type": "application/json", ":message-type": "event"} {
		headers = slices.Concat(headers, []byte{byte(len(name))}, []byte(name), []byte{7, 0, byte(len(value))}, []byte(value))
	}
	number := binary.BigEndian.AppendUint32
	prelude := number(number(nil, uint32(16+len(headers)+len(payload))), uint32(len(headers)))
	frame := slices.Concat(number(prelude, crc32.ChecksumIEEE(prelude)), headers, []byte(payload))
	return number(frame, crc32.ChecksumIEEE(frame))
}

func TestABinaryAnswerArrivesWhole(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		bedrock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
			_, _ = w.Write(slices.Concat(
				bedrockFrame("messageStart", `{"role":"assistant"}`),
				bedrockFrame("contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":"whole"}}`),
				bedrockFrame("contentBlockStop", `{"contentBlockIndex":0}`),
				bedrockFrame("messageStop", `{"stopReason":"end_turn"}`),
				bedrockFrame("metadata", `{"usage":{"inputTokens":1,"outputTokens":1,"totalTokens":2},"metrics":{"latencyMs":1}}`)))
		}))
		defer bedrock.Close()
		rig := testenv.NewRig(t, cli.Path)
		rig.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		rig.Configure(fmt.Sprintf(`{"enabled_providers":["mock","binary"],"provider":{"binary":{"npm":"@ai-sdk/amazon-bedrock",
			"options":{"baseURL":%q,"apiKey":"test","region":"us-east-1"},"models":{"m":{}}}}}`, bedrock.URL))
		chat := rig.Start().Chat()
		chat.Set("model", "binary/m")
		wantAnswer(t, chat.Say("hello"), "whole")
	})
}
