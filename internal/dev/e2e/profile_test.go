//go:build unix

package e2e_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

const profileKey = "only-in-the-profile"

// rigBehindAProxy has a provider that takes one key, and that only a proxy can reach. Both are in .bashrc alone.
func rigBehindAProxy(t *testing.T, cli testenv.RealCLI) (rig *testenv.Rig, proxied *atomic.Int32) {
	rig = testenv.NewRig(t, cli.Path)
	model, err := url.Parse(rig.Model.URL)
	testenv.Check(t, err)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = model.Host }}
	proxied = new(atomic.Int32)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host != "relay.invalid" || r.Header.Get("Authorization") != "Bearer "+profileKey {
			http.Error(w, `{"error":{"message":"no such key"}}`, http.StatusUnauthorized)
			return
		}
		proxied.Add(1)
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	rig.Configure(`{"provider":{"mock":{"options":{"baseURL":"http://relay.invalid/v1", "apiKey":"{env:RELAY_KEY}"}}}}`)
	rig.Env = rig.Env.Without("HTTP_PROXY").Without("http_proxy").With("SHELL", "/bin/bash").With("OURS", "from Ora")
	rig.Write(filepath.Join(rig.Env.Home(), ".bash_profile"), ". ~/.bashrc\n")
	rig.Write(filepath.Join(rig.Env.Home(), ".bashrc"), fmt.Sprintf(`echo 'RELAY_KEY=chatter'
export RELAY_KEY=%s HTTP_PROXY=%s OURS='from the profile' TWO_LINES='one
two=2'
`, profileKey, proxy.URL))
	return rig, proxied
}

func TestAChatHasTheEnvironmentOfTheLoginShell(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig, proxied := rigBehindAProxy(t, cli)
		ora := rig.Start()
		chat := ora.Chat()
		wantAnswer(t, chat.Play(mockmodel.Shell(`echo "$OURS; $TWO_LINES; ${two:-no more}"`), mockmodel.Text("done")), "done")
		wantAll(t, "the command", fmt.Sprint(lastRequest(t, rig).ToolResults()), "from Ora; one\ntwo=2; no more")
		if proxied.Load() == 0 {
			t.Error("nothing went through the proxy")
		}
		testenv.Check(t, ora.Shutdown())
		wantNone(t, "the state and the log", stored(t, rig)+fmt.Sprint(ora.Logs()), profileKey)
	})
}

func TestAnEmptyVariableIsNamed(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig, _ := rigBehindAProxy(t, cli)
		rig.Configure(fmt.Sprintf(`{"provider":{"mock":{"options":{"baseURL":%q}}}}`, rig.Model.URL))
		rig.Setenv("ORA_OPENCODE_SHELL_ENVIRONMENT", "off")
		turn, _ := rig.Start().Chat().Prompt(testenv.Context(t), mockmodel.Script(mockmodel.Fail(401)))
		wantAll(t, "the failure", turn.Text, "variables that are empty: `RELAY_KEY`")
		wantAll(t, "the doctor", rig.Run("", "doctor").Stdout, "variables that are empty: RELAY_KEY")
	})
}

func TestSavedListsWaitOnlyForAProfileThatDecidesThem(t *testing.T) {
	t.Parallel()
	rig, fake := rigWithFake(t, fakecli.V1)
	rig.Setenv("SHELL", "/bin/bash")
	// listKey is what a new process finds under that profile.
	listKey := func(profile string) (string, *opencode.Launcher) {
		rig.Write(filepath.Join(rig.Env.Home(), ".bash_profile"), profile)
		l := generations.NewLauncher(rig.Env, proctree.Local{}, func() string { return fake.Path }, slog.New(slog.DiscardHandler))
		l.UsesProfile = func() bool { return true }
		keys, err := l.ListKeys(testenv.Context(t), rig.Workspace)
		testenv.Check(t, err)
		return keys.Models, l
	}

	first, _ := listKey("export EDITOR=ed")
	second, l := listKey("until [ -e go ]; do sleep 0.05; done; export EDITOR=ed RELAY_KEY=a")
	rig.Write(filepath.Join(rig.Env.Home(), "go"), "")
	if profile := l.Finder.Profile(testenv.Context(t)); second != first || profile.Get("EDITOR") == "" {
		t.Errorf("the key went from %s to %s, and the shell gave %q", first, second, profile)
	}
	withA, _ := listKey("export RELAY_KEY=a")
	if withB, _ := listKey("export RELAY_KEY=b"); withA == first || withB == withA {
		t.Error("a provider's key in the profile does not count")
	}
}
