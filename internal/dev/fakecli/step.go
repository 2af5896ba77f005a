package fakecli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

// Step is one thing for the fake to do. Build it with the functions below; the
// fields are exported for JSON alone.
type Step struct {
	Kind   string
	Text   string   `json:",omitempty"`
	Number int      `json:",omitempty"`
	Size   int      `json:",omitempty"`
	Writes [][]byte `json:",omitempty"`
}

const scriptMarker = "fakecli-script:"

// Script returns prompt text that makes the turn run steps and then, unless
// they say otherwise, end with end_turn. Other text may surround it.
func Script(steps ...Step) string {
	data, err := json.Marshal(steps)
	check(err)
	return scriptMarker + string(data)
}

func parseScript(prompt string) ([]Step, error) {
	_, script, found := strings.Cut(prompt, scriptMarker)
	if !found {
		return []Step{Say(prompt)}, nil
	}
	var steps []Step
	err := json.NewDecoder(strings.NewReader(script)).Decode(&steps)
	return steps, err
}

// Say sends text as one agent_message_chunk.
func Say(text string) Step { return Step{Kind: "say", Text: text} }

// SayOptions says the session's model, effort and mode: "mock/m1 low build".
func SayOptions() Step { return Step{Kind: "sayOptions"} }

// Chunks sends n chunks of one message at full speed; see ChunkText.
func Chunks(n, size int) Step { return Step{Kind: "chunks", Number: n, Size: size} }

// ChunkText is the text of chunk i, from 0: the last size digits of i, padded
// with zeros.
func ChunkText(i, size int) string {
	digits := strings.Repeat("0", size) + fmt.Sprint(i)
	return digits[len(digits)-size:]
}

// ToolCalls sends, for call_0 up to call_(n-1), a pending tool_call and a
// tool_call_update that completes it.
func ToolCalls(n int) Step { return Step{Kind: "toolCalls", Number: n} }

// Placeholders for Stdout and Stderr.
const (
	RequestID = "{{id}}"      // the id of the prompt or request, as JSON
	SessionID = "{{session}}" // its session's id, without quotes
)

// Filler is a placeholder for n bytes of "x", which the fake makes as it writes.
func Filler(n int) string { return fmt.Sprintf("{{fill %d}}", n) }

// Stdout prints any bytes, with no newline added. Each argument is a write of
// its own, and no message comes between them.
func Stdout(writes ...string) Step { return Step{Kind: "stdout", Writes: asBytes(writes)} }

// Event sends one of V1's on its event stream. Properties may have [SessionID].
func Event(kind, properties string) Step {
	return Step{Kind: "event", Text: fmt.Sprintf(`{"payload":{"type":%q,"properties":%s}}`, kind, properties)}
}

// StreamedChunks is [Chunks] from a V1 that sends each a second time on its event stream, as the real one does.
func StreamedChunks(n, size int) Step {
	return Step{Kind: "chunks", Number: n, Size: size, Text: "streamed"}
}

// Subagent is V1 handing a task to the session "ses_child", of that kind, which plays the steps.
func Subagent(kind string, steps ...Step) []Step {
	const metadata = `"metadata":{"sessionId":"ses_child"}`
	part := func(status string) Step {
		const format = `{"part":{"id":"task","sessionID":%q,"type":"tool","tool":"task","callID":"task",` +
			`"state":{"status":%q,"input":{"subagent_type":%q},` + metadata + `}}}`
		return Event("message.part.updated", fmt.Sprintf(format, SessionID, status, kind))
	}
	card := func(members string) Step {
		const format = `{"jsonrpc":"2.0","method":"session/update",` +
			`"params":{"sessionId":%q,"update":{"toolCallId":"task",%s}}}`
		return Stdout(fmt.Sprintf(format+"\n", SessionID, members))
	}
	return slices.Concat(
		[]Step{card(`"sessionUpdate":"tool_call","title":"task","kind":"think","status":"pending"`), part("running")},
		steps,
		[]Step{
			part("completed"),
			card(`"sessionUpdate":"tool_call_update","status":"completed","rawOutput":{` + metadata + `}`),
		},
	)
}

// Stderr is like Stdout.
func Stderr(writes ...string) Step { return Step{Kind: "stderr", Writes: asBytes(writes)} }

func asBytes(texts []string) [][]byte {
	writes := make([][]byte, len(texts))
	for i, text := range texts {
		writes[i] = []byte(text)
	}
	return writes
}

// AskPermission sends session/request_permission, with ids that count from 0
// in each process, and waits. Then it says "permission: " and the answer: once,
// always, reject, cancelled or error. A cancel ends the turn as cancelled and
// leaves the request open.
func AskPermission() Step { return Step{Kind: "askPermission"} }

// Gate waits for Fake.Release. A cancel ends the turn as cancelled.
func Gate(name string) Step { return Step{Kind: "gate", Text: name} }

// AwaitCancel waits for session/cancel. The turn then runs its other steps and
// ends with stopReason.
func AwaitCancel(stopReason string) Step { return Step{Kind: "awaitCancel", Text: stopReason} }

// IgnoreCancel makes the later steps of the turn deaf to session/cancel.
func IgnoreCancel() Step { return Step{Kind: "ignoreCancel"} }

// Hang waits for ever, cancelled or not.
func Hang() Step { return Step{Kind: "hang"} }

// End ends the turn with stopReason.
func End(stopReason string) Step { return Answer(`{"stopReason":` + encode(stopReason) + `}`) }

// Answer answers the prompt or request with result, which is JSON.
func Answer(result string) Step { return Step{Kind: "answer", Text: result} }

// Fail answers the prompt or request with an error.
func Fail(code int, message string) Step { return Step{Kind: "fail", Number: code, Text: message} }

// NoAnswer drops the prompt or request. At AtVersion, no version is printed.
func NoAnswer() Step { return Step{Kind: "noAnswer"} }

// Exit ends the process with status.
func Exit(status int) Step { return Step{Kind: "exit", Number: status} }

// Kill ends the process by signal. On Windows it exits with the status that
// stands for the signal: 0xC000001D for SIGILL, else 128 plus its number.
func Kill(signal syscall.Signal) Step { return Step{Kind: "kill", Number: int(signal)} }

// StopReading makes the process take nothing more from stdin, not even EOF.
func StopReading() Step { return Step{Kind: "stopReading"} }

// IgnoreStop makes the process outlast EOF and SIGTERM.
func IgnoreStop() Step { return Step{Kind: "ignoreStop"} }

// SpawnChild starts a process that ignores EOF and SIGTERM and holds the
// fake's stdout and stderr; see Launch.Children.
func SpawnChild() Step { return Step{Kind: "spawnChild"} }

// SpawnSetsidChild is SpawnChild in a session of its own, as OpenCode runs
// shell commands.
func SpawnSetsidChild() Step { return Step{Kind: "spawnSetsidChild"} }

// run performs steps, and reports whether the call is still to be answered.
func (c *call) run(steps []Step) bool {
	for _, step := range steps {
		if !c.perform(step) {
			return false
		}
	}
	return true
}

func (c *call) perform(s Step) (open bool) {
	switch s.Kind {
	case "say", "chunks", "event", "toolCalls":
		c.remember(s)
		c.stream(s)
	case "sayOptions":
		return c.perform(Say(c.describeOptions()))
	case "stdout":
		c.writing.Lock()
		c.writeRaw(os.Stdout, s.Writes)
		c.writing.Unlock()
	case "stderr":
		c.writeRaw(os.Stderr, s.Writes)
	case "askPermission":
		return c.askPermission()
	case "gate":
		return c.awaitGate(s.Text)
	case "awaitCancel":
		<-c.cancelled
		c.cancelled = nil
		c.stopReason = s.Text
	case "ignoreCancel":
		c.cancelled = nil
	case "hang":
		hang()
	case "answer":
		c.answer(s.Text)
		return false
	case "fail":
		c.fail(s.Number, s.Text)
		return false
	case "noAnswer":
		c.endTurn()
		return false
	case "exit":
		os.Exit(s.Number)
	case "kill":
		die(syscall.Signal(s.Number))
	case "stopReading":
		c.stoppedReading.Store(true)
	case "ignoreStop":
		c.ignoresStop.Store(true)
	case "spawnChild":
		c.spawnChild(nil)
	case "spawnSetsidChild":
		c.spawnChild(ownSession())
	default:
		check(fmt.Errorf("unknown step %q", s.Kind))
	}
	return true
}
