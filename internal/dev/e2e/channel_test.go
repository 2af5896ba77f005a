package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const outOfSight = "out of sight"

// pluginFile returns a file of the plugin's, in the rig's one process that has it.
func pluginFile(t *testing.T, rig *testenv.Rig, name string) string {
	t.Helper()
	folders, _ := filepath.Glob(filepath.Join(rig.Env.Get("TMPDIR"), "*", "plugin", "triggers.js"))
	if len(folders) != 1 {
		t.Fatalf("the plugin is in %q", folders)
	}
	return filepath.Join(filepath.Dir(filepath.Dir(folders[0])), name)
}

func testV2Password(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	turn := ora.Chat().Play(mockmodel.Shell("env"))
	if environment := turn.Cards[0].Text; !strings.Contains(environment, "HOME=") || strings.Contains(environment, "OPENCODE_CONFIG_CONTENT") {
		t.Errorf("a command's environment is %s", environment)
	}
	if exists(pluginFile(t, rig, "options.json")) {
		t.Error("the password is still on the disk")
	}
	if exists(pluginFile(t, rig, "gate.json")) {
		t.Error("the way to the gate is still on the disk")
	}
	folder, err := os.Stat(pluginFile(t, rig, "plugin"))
	testenv.Check(t, err)
	lastScript, err := os.Stat(pluginFile(t, rig, "plugin/provider.js"))
	testenv.Check(t, err)
	if folder.ModTime().After(lastScript.ModTime()) {
		t.Error("the plugin's folder has changed, which has OpenCode load all its plugins again")
	}
	address, err := os.ReadFile(pluginFile(t, rig, "address"))
	testenv.Check(t, err)
	answer, err := http.Get("http://" + string(address) + "/state")
	testenv.Check(t, err)
	if answer.Body.Close(); answer.StatusCode != http.StatusUnauthorized {
		t.Errorf("without the password, the plugin answers %s", answer.Status)
	}
}

func TestAChatOutlivesItsChannelAndCatchesUp(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.LeavePermissionsToOra()
		rig.Configure(askForShell)
		// The user's own plugin is loaded beside ours.
		rig.Write("mine/index.js", `import {writeFileSync} from "node:fs"
			export default {id: "mine", setup(ctx) { writeFileSync(ctx.location.directory + "/loaded", "") }}`)
		rig.Setenv("OPENCODE_CONFIG_CONTENT", fmt.Sprintf(`{"plugins":[%q]}`, filepath.Join(rig.Workspace, "mine")))
		ora := rig.Start()
		// The plugin has yet to read its password. With another, it refuses the adapter.
		testenv.Check(t, os.WriteFile(pluginFile(t, rig, "options.json"), []byte(`{"password": "other", "restored": {}}`), 0o600))
		chat := ora.Chat()

		first := chat.Play(mockmodel.Subagent("general", "First", mockmodel.Shell("echo first"), mockmodel.Text("Done")), mockmodel.Text("Asked"))
		wantAnswer(t, first, "Asked")
		if len(first.Permissions) != 1 || len(first.Cards) < 2 || !exists(rig.Workspace, "loaded") {
			t.Fatalf("without the channel, the turn has %d permissions and %+v", len(first.Permissions), first.Cards)
		}
		wantAll(t, "the notice", first.Cards[0].Title, outOfSight)
		wantAll(t, "the subagent's answer", first.Cards[1].Text, "Done")
		if turn := chat.Say("hello"); turn.Text != "ok" || len(turn.Cards) > 0 {
			t.Errorf("the next turn has %q and %+v", turn.Text, turn.Cards)
		}

		// A resumed subagent asks while nobody can hear it. Then the channel is mended.
		later := chat.Begin(mockmodel.Script(moreWork(cli, first.Cards[1], mockmodel.Shell("echo later"), mockmodel.Text("Done again")), mockmodel.Text("Asked again")))
		address, err := os.ReadFile(pluginFile(t, rig, "address"))
		testenv.Check(t, err)
		plugin := &url.URL{Scheme: "http", Host: string(address)}
		mended := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(plugin)
			r.Out.SetBasicAuth("opencode", "other")
		}})
		defer mended.Close()
		defer mended.CloseClientConnections()
		testenv.Eventually(t, "the subagent asks", func() bool {
			state, err := http.Get(mended.URL + "/state")
			testenv.Check(t, err)
			defer state.Body.Close()
			events, _ := io.ReadAll(state.Body)
			return bytes.Contains(events, []byte("permission.asked"))
		})
		testenv.Check(t, os.WriteFile(pluginFile(t, rig, "address"), []byte(mended.Listener.Addr().String()), 0o600))
		turn, err := later.Wait(testenv.Context(t))
		testenv.Check(t, err)
		if wantAnswer(t, turn, "Asked again"); len(turn.Permissions) != 1 {
			t.Errorf("after the gap, the turn took %d permissions", len(turn.Permissions))
		}
		testenv.Check(t, ora.Stop(testenv.Context(t)))
	})
}
