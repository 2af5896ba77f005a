package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

func TestResolve(t *testing.T) {
	const saved = `{"schemaVersion":1,"values":{"cliPath":" \"~/bin/oc\" ","idleMinutes":0.5,"backgroundAgents":true,"delegationMinutes":60,"stallMinutes":2,"reviewModel":" a/b ","shellEnvironment":false,"language":"zh-CN","permissions":"“Allow”"}}`
	fromStore := Values{filepath.FromSlash("/h/bin/oc"), 30 * time.Second, true, time.Hour, 2 * time.Minute, "a/b", true, lang.Chinese, false}
	defaults := Values{Idle: 10 * time.Minute, DelegationLimit: 15 * time.Minute, Stall: 10 * time.Minute, Language: lang.English, ShellEnvironment: true}
	for name, c := range map[string]struct {
		env   environ.Env
		store string
		want  Values
		fault string
	}{
		"nothing":          {want: defaults},
		"saved":            {store: saved, want: fromStore},
		"saved with a BOM": {store: "\ufeff" + saved + "\r\n", want: fromStore},
		"damaged":          {store: `{"values":`, want: defaults, fault: "damaged"},
		"environment wins": {
			env:   environ.Env{"ORA_OPENCODE_BIN=/oc", "ORA_OPENCODE_IDLE_MINUTES= 0 ", "ORA_OPENCODE_BACKGROUND_AGENTS=OFF", "ORA_OPENCODE_DELEGATION_MINUTES=0", "ORA_OPENCODE_STALL_MINUTES=０", "ORA_OPENCODE_LANGUAGE=en", "ORA_OPENCODE_PERMISSIONS=ask"},
			store: saved, want: Values{CLIPath: "/oc", ReviewModel: "a/b", Language: lang.English},
		},
		"blank variables": {env: environ.Env{"ORA_OPENCODE_BIN= "}, store: saved, want: fromStore},
		"bad number":      {env: environ.Env{"ORA_OPENCODE_IDLE_MINUTES=NaN"}, store: saved, want: fromStore, fault: "ORA_OPENCODE_IDLE_MINUTES is ignored"},
		"negative number": {store: `{"values":{"idleMinutes":-1}}`, want: defaults, fault: "idleMinutes is ignored"},
		"bad switch":      {env: environ.Env{"ORA_OPENCODE_BACKGROUND_AGENTS=maybe"}, want: defaults, fault: "neither on nor off"},
	} {
		got, err := Resolve(append(c.env, "LANG=C", "HOME=/h", "USERPROFILE=/h"), []byte(c.store))
		if got != c.want || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %+v, %v; want %+v, %q", name, got, err, c.want, c.fault)
		}
	}
}

func TestTheFormShowsTheRealDefaults(t *testing.T) {
	form, err := os.ReadFile("../../../../assets/config.json")
	if err != nil {
		t.Fatal(err)
	}
	var store rawjson.Value
	for _, id := range []string{"idleMinutes", "backgroundAgents", "delegationMinutes", "stallMinutes", "shellEnvironment"} {
		store = store.With(rawjson.Value(form).Get("settings", id, "default"), "values", id)
	}
	shown, err := Resolve(nil, store)
	if actual, _ := Resolve(nil, nil); err != nil || shown != actual {
		t.Errorf("the form's defaults are %+v (%v), and the program's %+v", shown, err, actual)
	}
}
