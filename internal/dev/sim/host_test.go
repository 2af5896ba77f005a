package sim_test

import (
	"context"
	"errors"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got error %v, want %v", err, target)
	}
}

func TestASilentPluginMissesEachLimit(t *testing.T) {
	t.Parallel()
	_, _, err := launchWith(t, sim.Config{TimeScale: 0.01}, "")
	wantIs(t, err, sim.ErrTimeout)

	host, session, p := chat(t, sim.Config{TimeScale: 1})
	stopped := background(func() error { return host.Stop(t.Context()) })
	p.expect("agent/stop")
	running := session.Begin("hi")
	cancelled := background(func() error { _, err := running.Cancel(t.Context()); return err })
	wantError(t, <-stopped, "timed out after 2s")
	wantError(t, <-cancelled, "timed out 5s after session/cancel")
	wantError(t, host.Shutdown(), "still ran 5s after ora/shutdown")
	testenv.Check(t, host.AwaitNoProcesses(testenv.Context(t)))
}

func TestAnUnaskedExitIsReportedWithItsLastWords(t *testing.T) {
	t.Parallel()
	host, p, pending := busy(t)
	p.do(order{Stderr: []byte("out of luck\n")})
	p.do(order{Exit: new(3)})
	wantIs(t, <-pending, sim.ErrExited)
	wantError(t, host.Err(), "exit status 3)\nout of luck")
}

func TestACleanEndNeedsStatusZero(t *testing.T) {
	t.Parallel()
	host, p := launch(t, sim.Config{})
	ended := background(host.Shutdown)
	p.expect("ora/shutdown")
	p.do(order{Exit: new(0)})
	testenv.Check(t, <-ended)

	host, p = launch(t, sim.Config{})
	ended = background(host.CloseStdin)
	_, err := p.conn.Read(make([]byte, 1))
	wantIs(t, err, io.EOF)
	p.do(order{Exit: new(1)})
	wantError(t, <-ended, "exit status 1")
}

func TestSurvivorsAreFoundWhereverTheyHide(t *testing.T) {
	inGroup, detachedOne := testenv.Double(t, "sleeper"), testenv.Double(t, "sleeper")
	outOfReach := 1
	if runtime.GOOS == "windows" {
		outOfReach = 0 // Nothing leaves a job.
	}
	for name, c := range map[string]struct {
		kill      func(*sim.Host)
		survivors int
	}{
		"leader": {(*sim.Host).KillLeader, 2},
		"group":  {(*sim.Host).KillGroup, outOfReach},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, p := launch(t, sim.Config{})
			count := func(want int) func() bool {
				return func() bool {
					processes, err := host.Processes()
					testenv.Check(t, err)
					return len(processes) == want
				}
			}
			p.do(order{Spawn: inGroup})
			p.do(order{Spawn: detachedOne, Detach: true})
			p.sync()
			c.kill(host)
			testenv.Eventually(t, "only the survivors run", count(c.survivors))
			testenv.Check(t, host.Err())
			if c.survivors > 0 {
				impatient, cancel := context.WithCancel(t.Context())
				cancel()
				wantError(t, host.AwaitNoProcesses(impatient), "sleeper")
			}
			host.Close()
			testenv.Check(t, host.AwaitNoProcesses(testenv.Context(t)))
		})
	}
}

func TestRawACPKeepsEveryByte(t *testing.T) {
	t.Parallel()
	host, p := launch(t, sim.Config{})
	const request = `{"method":"x", "id":9007199254740993,"params":{"b":1.0,"a":"<\u00e9>"},"jsonrpc":"2.0"}`
	const response = `{"result":{"z":1e0, "a":"&\/"},"id":9007199254740993,"jsonrpc":"2.0"}`
	host.SendACP(request)
	if got := p.next().raw; got != request {
		t.Errorf("the plugin got %s", got)
	}
	p.print(acpFrame(response))
	testenv.Check(t, host.Await(testenv.Context(t), func() bool { return len(host.Received()) > 0 }))
	if got := host.Received()[0]; string(got) != response || host.Err() != nil {
		t.Errorf("the host got %s, %v", got, host.Err())
	}
}

func TestACPBeforeStartIsDiscarded(t *testing.T) {
	t.Parallel()
	host, p, err := launchWith(t, sim.Config{}, frame(registration)+updateFrame(chunk("early")))
	testenv.Check(t, err)
	p.sync()
	if got := host.Received(); len(got) != 0 {
		t.Errorf("the host kept %s", got)
	}
}

func TestDiscoveryCarriesTheDeadlineAndReadsTheAnswer(t *testing.T) {
	t.Parallel()
	host, p := launch(t, sim.Config{})
	var found sim.Discovery
	done := background(func() (err error) { found, err = host.Discover(t.Context(), "/w", true); return err })
	request := p.expect("agent/discover")
	for _, key := range []string{`"cwd":"/w"`, `"deadline":1`, `"skills":{`} {
		if !strings.Contains(string(request.Params), key) {
			t.Errorf("%s lacks %s", request.Params, key)
		}
	}
	p.answer(request, `{"models":[{"id":"a/b","displayName":"B","default":true}],"commands":[{"name":"init","description":"d","inputHint":"h"}]}`)
	testenv.Check(t, <-done)
	want := sim.Discovery{Models: []sim.Model{{ID: "a/b", Name: "B", Default: true}}, Commands: []sim.Command{{Name: "init", Description: "d", Hint: "h"}}}
	if !reflect.DeepEqual(found, want) {
		t.Errorf("found %+v", found)
	}
}

func TestStorageAnswersAsConfigured(t *testing.T) {
	t.Parallel()
	_, p := launch(t, sim.Config{Storage: func(path string) ([]byte, error) {
		switch path {
		case "silent":
			return nil, sim.ErrNoAnswer
		case "broken":
			return nil, errors.New("disk on fire")
		}
		return sim.Settings(map[string]any{})(path)
	}})
	ask := func(path string) {
		p.print(frame(`{"jsonrpc":"2.0","id":"` + path + `","method":"ora/storage/read","params":{"path":"` + path + `"}}`))
	}
	ask("silent")
	for path, want := range map[string]string{
		"store.json": `"bytes_base64":"eyJyZXZpc2lvbiI6MSwic2NoZW1hVmVyc2lvbiI6MSwidmFsdWVzIjp7fX0="`,
		"other.json": `"code":-32004`,
		"../up":      `"kind":"invalid_path"`,
		"broken":     `"kind":"io"`,
	} {
		ask(path)
		if got := p.next().raw; !strings.Contains(got, want) {
			t.Errorf("%s was answered %s", path, got)
		}
	}
	p.sync()
}

func TestLogEnvelopesAreChecked(t *testing.T) {
	t.Parallel()
	const prefix = "@ora/plugin-log/v1 "
	cases := []struct{ line, fault string }{
		{prefix + `{"level":"WARN","message":"m","target":"cli","method":null,"context":{"code":1}}`, ""},
		{"just words", "plain text"},
		{prefix + `{"level":"warn","message":"m"}`, "level"},
		{prefix + `{"level":"INFO"}`, "message"},
		{prefix + `{"level":"INFO","message":"m","target":""}`, "target"},
		{prefix + `{"level":"INFO","message":"m","error":"text"}`, "error must be an object"},
		{prefix + `{"level":"INFO","message":"\ud83d"}`, "surrogate"},
		{prefix + `{"level":"INFO","message":"` + strings.Repeat("x", 64<<10) + `"}`, "64 KiB"},
	}
	host, p := launch(t, sim.Config{})
	for _, c := range cases {
		p.do(order{Stderr: []byte(c.line + "\n")})
	}
	testenv.Check(t, host.Await(testenv.Context(t), func() bool { return len(host.Logs()) >= len(cases) }))
	logs := host.Logs()
	if l := logs[0]; l.Fault != nil || l.Level != "WARN" || l.Target != "cli" || l.Context["code"] != 1.0 {
		t.Errorf("the good envelope reads %+v", l)
	}
	for i, c := range cases[1:] {
		wantError(t, logs[i+1].Fault, c.fault)
	}
}
