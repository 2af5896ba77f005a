package sim_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// carrying returns a harmless frame that holds the JSON value.
func carrying(value string) string {
	return frame(`{"jsonrpc":"2.0","method":"agent/acp","extra":` + value + `}`)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func permissionFrame(params string) string {
	return acpFrame(`{"jsonrpc":"2.0","id":0,"method":"session/request_permission","params":` + params + `}`)
}

// busy returns a host that awaits the answers to its call 2 and its ACP request 1.
func busy(t *testing.T) (host *sim.Host, p *puppet, pending <-chan error) {
	t.Helper()
	host, p = launch(t, sim.Config{})
	background(func() error { return host.VerifyReady(t.Context(), "target") })
	p.expect("effect/verify_ready")
	background(func() error { return host.Initialize(t.Context()) })
	p.expect("initialize")
	pending = background(func() error { return host.Coordinate(t.Context(), "target") })
	p.expect("effect/coordinate")
	return host, p, pending
}

func wantViolation(t *testing.T, err error, reason string) {
	t.Helper()
	if v, ok := errors.AsType[*sim.Violation](err); !ok || !strings.Contains(v.Reason.Error(), reason) {
		t.Errorf("got error %v, want a violation with %q", err, reason)
	}
}

func TestEachFatalRuleKillsThePlugin(t *testing.T) {
	answer := frame(`{"jsonrpc":"2.0","id":2,"result":{}}`)
	acpAnswer := acpFrame(`{"jsonrpc":"2.0","id":1,"result":{}}`)
	for name, c := range map[string]struct {
		stdout, reason string
		thenClose      bool
	}{
		"length zero":           {stdout: "\x00\x00\x00\x00", reason: "out of range"},
		"length past 16 MiB":    {stdout: "\x01\x00\x00\x01", reason: "out of range"},
		"other frame type":      {stdout: "\x00\x00\x00\x03\x02{}", reason: "frame type"},
		"stray text":            {stdout: "starting up\n", reason: `"star"`},
		"stray byte":            {stdout: "\n" + answer, reason: "out of range"},
		"truncated header":      {stdout: answer[:2], thenClose: true, reason: "inside a frame"},
		"truncated payload":     {stdout: answer[:9], thenClose: true, reason: "inside a frame"},
		"end of stdout":         {thenClose: true, reason: "stdout was closed"},
		"empty payload":         {stdout: frame(""), reason: "invalid JSON"},
		"two objects":           {stdout: frame(`{}{}`), reason: "invalid JSON"},
		"batch":                 {stdout: frame(`[]`), reason: "not a JSON object"},
		"null":                  {stdout: frame(`null`), reason: "not a JSON object"},
		"other jsonrpc":         {stdout: frame(`{"jsonrpc":2.0,"id":2,"result":{}}`), reason: "jsonrpc"},
		"jsonrpc in upper case": {stdout: frame(`{"JSONRPC":"2.0","id":2,"result":{}}`), reason: "jsonrpc"},

		"invalid UTF-8":         {stdout: carrying("\"\xff\""), reason: "UTF-8"},
		"lone high surrogate":   {stdout: carrying(`"\ud83d"`), reason: "surrogate"},
		"lone low surrogate":    {stdout: carrying(`"a\uDE00b"`), reason: "surrogate"},
		"two high surrogates":   {stdout: carrying(`"\ud83d\ud83d"`), reason: "surrogate"},
		"surrogate in a key":    {stdout: carrying(`{"\ud83d\n":1}`), reason: "surrogate"},
		"nested 128 deep":       {stdout: carrying(nested(127)), reason: "nested"},
		"huge number":           {stdout: carrying(`-1e999`), reason: "out of range"},
		"huge number in digits": {stdout: carrying(strings.Repeat("9", 400)), reason: "out of range"},

		"result and null error": {stdout: frame(`{"jsonrpc":"2.0","id":2,"result":{},"error":null}`), reason: "both"},
		"no result or error":    {stdout: frame(`{"jsonrpc":"2.0","id":2}`), reason: "neither"},
		"code with a fraction":  {stdout: frame(`{"jsonrpc":"2.0","id":2,"error":{"code":1.0,"message":"m"}}`), reason: "integer code"},
		"error without message": {stdout: frame(`{"jsonrpc":"2.0","id":2,"error":{"code":1}}`), reason: "string message"},
		"string response id":    {stdout: frame(`{"jsonrpc":"2.0","id":"2","result":{}}`), reason: "unsigned"},
		"negative response id":  {stdout: frame(`{"jsonrpc":"2.0","id":-2,"result":{}}`), reason: "unsigned"},
		"id never issued":       {stdout: frame(`{"jsonrpc":"2.0","id":99,"result":{}}`), reason: "no open request"},
		"second answer":         {stdout: answer + answer, reason: "no open request"},
		"unlisted notification": {stdout: frame(`{"jsonrpc":"2.0","method":"agent/died"}`), reason: "emits"},
		"second registration":   {stdout: frame(registration), reason: "second"},
		"method with null id":   {stdout: frame(`{"jsonrpc":"2.0","id":null,"method":"agent/acp"}`), reason: "request id null"},

		"ACP without jsonrpc":      {stdout: acpFrame(`{"id":1,"result":{}}`), reason: "ACP: jsonrpc"},
		"ACP without method or id": {stdout: acpFrame(`{"jsonrpc":"2.0","result":{}}`), reason: "neither method nor id"},
		"ACP without result":       {stdout: acpFrame(`{"jsonrpc":"2.0","id":1}`), reason: "neither result nor error"},
		"ACP malformed error":      {stdout: acpFrame(`{"jsonrpc":"2.0","id":1,"error":"no"}`), reason: "integer code"},
		"ACP second answer":        {stdout: acpAnswer + acpAnswer, reason: "no open request"},
		"ACP injected id":          {stdout: acpFrame(`{"jsonrpc":"2.0","id":"1","result":{}}`), reason: "no open request"},
		"ACP null id":              {stdout: acpFrame(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"m"}}`), reason: "no open request"},

		"permission without options": {stdout: permissionFrame(`{"sessionId":"s","toolCall":{"toolCallId":"c"}}`), reason: "options"},
		"permission without a call":  {stdout: permissionFrame(`{"sessionId":"s","toolCall":{},"options":[]}`), reason: "toolCallId"},
		"permission of unknown kind": {
			stdout: permissionFrame(`{"sessionId":"s","toolCall":{"toolCallId":"c"},"options":[{"optionId":"o","name":"n","kind":"maybe"}]}`),
			reason: "maybe",
		},
		"update without a session": {stdout: acpFrame(`{"jsonrpc":"2.0","method":"session/update","params":{"update":` + chunk("x") + `}}`), reason: "sessionId"},
		"unknown update kind":      {stdout: updateFrame(`{"sessionUpdate":"notice"}`), reason: "notice"},
		"tool call without title":  {stdout: updateFrame(`{"sessionUpdate":"tool_call","toolCallId":"c"}`), reason: "title"},
		"tool call without id":     {stdout: updateFrame(`{"sessionUpdate":"tool_call","title":"t"}`), reason: "toolCallId"},
		"tool update without id":   {stdout: updateFrame(`{"sessionUpdate":"tool_call_update"}`), reason: "toolCallId"},
		"unknown content type":     {stdout: updateFrame(`{"sessionUpdate":"agent_message_chunk","content":{"type":"video"}}`), reason: "video"},
		"chunk without text":       {stdout: updateFrame(`{"sessionUpdate":"agent_thought_chunk","content":{"type":"text"}}`), reason: "text"},
		"plan without entries":     {stdout: updateFrame(`{"sessionUpdate":"plan"}`), reason: "entries"},
		"negative usage":           {stdout: updateFrame(`{"sessionUpdate":"usage_update","used":-1,"size":1}`), reason: "non-negative"},
		"usage without size":       {stdout: updateFrame(`{"sessionUpdate":"usage_update","used":1}`), reason: "non-negative"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.thenClose && runtime.GOOS == "windows" {
				t.Skip("under Wine, a running program's stdout stays open when it closes it")
			}
			host, p, pending := busy(t)
			p.print(c.stdout)
			if c.thenClose {
				p.do(order{CloseStdout: true})
			}
			wantViolation(t, <-pending, c.reason)
			wantViolation(t, host.Err(), c.reason)
			testenv.Check(t, host.AwaitNoProcesses(testenv.Context(t)))
		})
	}
}

func TestWhatOraToleratesIsTolerated(t *testing.T) {
	t.Parallel()
	host, p, _ := busy(t)
	padding := 16<<20 + 4 - len(carrying(`""`))
	p.print(
		carrying(nested(126)),
		carrying(`["\ud83d\ude00","\\ud83d","[[\"",1e-999,123456789012345678901234567890,true]`),
		carrying(`"`+strings.Repeat("x", padding)+`"`),
		frame(`{"jsonrpc":"2.0","id":2,"result":null,"unknown":1}`),
		acpFrame(`[]`),
		acpFrame(`{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"m","data":[]}}`),
		acpFrame(`{"jsonrpc":"2.0","method":"vendor/anything"}`),
		updateFrame(`{"sessionUpdate":"tool_call","toolCallId":"c","title":"t","kind":"new","content":[7]}`),
		updateFrame(`{"sessionUpdate":"plan","entries":[{"bad":1}]}`),
		updateFrame(`{"sessionUpdate":"agent_message_chunk","content":{"type":"resource","resource":{"uri":"u","blob":""}}}`),
		acpFrame(`{"jsonrpc":"2.0","id":"w","method":"fs/write_text_file"}`))
	if m := p.next(); string(m.ID) != `"w"` || !strings.Contains(string(m.Error), "-32601") {
		t.Errorf("an unknown ACP request was answered %s", m.raw)
	}
	testenv.Check(t, host.Err())
}

func TestALateAnswerIsForgivenOnce(t *testing.T) {
	t.Parallel()
	host, p := launch(t, sim.Config{})
	ctx, giveUp := context.WithCancel(t.Context())
	abandoned := background(func() error { return host.Stop(ctx) })
	request := p.expect("agent/stop")
	giveUp()
	<-abandoned
	p.answer(request, `{}`)
	p.sync()
	p.answer(request, `{}`)
	wantViolation(t, host.Await(testenv.Context(t), func() bool { return false }), "no open request")
}

func TestABadRegistrationFailsTheLaunch(t *testing.T) {
	const agent = `"methods":["agent/start","agent/stop","agent/list_models"],"emits":["agent/acp"]`
	register := func(params string) string {
		return frame(`{"jsonrpc":"2.0","method":"ora/register","params":{` + params + `}}`)
	}
	resource := func(path, format, coordination string) string {
		return register(agent + `,"effectResources":[{"workspaceRelativePath":"` + path +
			`","materializationFormat":"` + format + `","coordination":"` + coordination + `"}]`)
	}
	const skills = "ora/skill-directory.v1"
	for name, c := range map[string]struct{ stdout, reason string }{
		"notification first":    {acpFrame(`{}`), "before ora/register"},
		"request first":         {frame(`{"jsonrpc":"2.0","id":1,"method":"ora/storage/read"}`), "before ora/register"},
		"as a request":          {frame(`{"id":1,` + registration[1:]), "no id"},
		"no methods":            {register(``), "methods must be a list"},
		"empty name":            {register(`"methods":[""]`), "non-empty"},
		"name twice":            {register(`"methods":["a","a"]`), "unique"},
		"null emits":            {register(`"methods":["a"],"emits":null`), "emits must be a list"},
		"null resources":        {register(agent + `,"effectResources":null`), "effectResources"},
		"absolute resource":     {resource("/skills", skills, "uninterrupted"), "relative"},
		"unknown format":        {resource("skills", "zip", "uninterrupted"), "zip"},
		"unknown coordination":  {resource("skills", skills, "eventual"), "eventual"},
		"no effect methods":     {resource("skills", skills, "quiesce_before_mutation"), "lacks effect/coordinate"},
		"no way to stop":        {register(`"methods":["agent/start","agent/list_models"],"emits":["agent/acp"]`), "lacks agent/stop"},
		"no way to list models": {register(`"methods":["agent/start","agent/stop"],"emits":["agent/acp"]`), "lacks agent/list_models"},
		"no ACP":                {register(`"methods":["agent/start","agent/stop","agent/list_models"]`), "lacks agent/acp"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, _, err := launchWith(t, sim.Config{}, c.stdout)
			wantViolation(t, err, c.reason)
		})
	}
}

func TestAMalformedResultFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	host, session, p := chat(t, sim.Config{})
	ctx := t.Context()
	discover := func() error { _, err := host.Discover(ctx, "/workspace", true); return err }
	for _, c := range []struct {
		call           func() error
		result, reason string
	}{
		{func() error { return host.StartAgent(ctx) }, `{"protocol":"acp","acpVersion":2}`, "acpVersion"},
		{func() error { return host.Initialize(ctx) }, `null`, "protocolVersion"},
		{discover, `{"models":null}`, "models"},
		{discover, `{"models":[{"id":"m"}]}`, "displayName"},
		{discover, `{"models":[{"id":"m","displayName":"M","default":1}]}`, "default"},
		{discover, `{"models":[],"commands":[{"name":"two words"}]}`, "one word"},
		{func() error { _, err := host.NewSession(ctx, "/workspace"); return err }, `{}`, "sessionId"},
		{func() error { _, err := host.LoadSession(ctx, "s", "/workspace"); return err }, `null`, "object"},
		{func() error { return session.SetOption(ctx, "model", "m") }, `{}`, "configOptions"},
		{func() error { _, err := session.Prompt(ctx, "hi"); return err }, `{"stopReason":"tired"}`, "tired"},
	} {
		failed := background(c.call)
		p.answer(p.next(), c.result)
		wantError(t, <-failed, c.reason)
	}
	testenv.Check(t, host.Err())
}
