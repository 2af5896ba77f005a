package bundle

import (
	"reflect"
	"strings"
	"testing"
)

// withLine returns the sample manifest with one key replaced or added.
func withLine(line string) []byte {
	key, _, _ := strings.Cut(line, " ")
	return []byte(strings.ReplaceAll(sampleManifest, key+" =", "# =") + line + "\n")
}

func TestManifestMistakesNameTheKeyAndTheMend(t *testing.T) {
	for line, complaint := range map[string]string{
		`resolver = 2`:          "resolver cannot be 2: use 1",
		`resolver = "1"`:        "resolver has the wrong type: write a whole number",
		`identifier = "a.b.c"`:  `identifier cannot be "a.b.c": use one or two`,
		`identifier = "a--b"`:   "identifier cannot be",
		`identifier = "../out"`: "identifier cannot be",
		`identifier = "` + strings.Repeat("a", 64) + `"`: "identifier cannot be",
		`kind = "skill"`:      `kind cannot be "skill": use "agent"`,
		`version = "v1.2.3"`:  `without a "v"`,
		`version = "1.2"`:     "use a full version",
		`version = 1.2`:       "version has the wrong type: write it in double quotes",
		`description = " a"`:  "no space around it",
		`description = "a\n"`: "use one line",
		`title = ""`:          "1 to 128 bytes",
		`title = "` + strings.Repeat("é", 65) + `"`: "1 to 128 bytes",
		`title = “Agent”`:                           "line 5, at title: ",
		`license = "©"`:                             "ASCII",
		`homepage = "http://a.example"`:             "https://",
		`homepage = "https://u@a.example"`:          "without credentials",
		`homepage = "https://a.example/#b"`:         "fragment",
		`head = "main"`:                             "make it a table, headed [head]",
		`head.branch = "main"`:                      "head.repository is missing: add a line such as",
		`dependencies.ora = ">=0.6 <0.8"`:           "dependencies.ora cannot be",
		`artifact.target = "linux"`:                 `artifact.target cannot be "linux": use "aarch64-apple-darwin" or`,
		`sha256 = "00"`:                             "sha256 is refused",
		`[[targets]]`:                               "targets is refused",
		`[webview]`:                                 "webview is refused",
	} {
		_, err := parsePackedManifest(withLine(line))
		wantError(t, err, "orax.toml: ", complaint)
	}
}

func TestManifestsThatOraAccepts(t *testing.T) {
	for _, line := range []string{
		`version = "1.0.0-rc.1+build.5"`,
		`identifier = "a-1"`,
		`namespace = "official"`,
		`Title = 7`,
		`dependencies.ora = ">= 0.6, <0.8.0-0"`,
		`dependencies.ora = "0.*"`,
		`dependencies.ora = "*"`,
		`head = {repository = "https://a.example/b", branch = "main"}`,
	} {
		if _, err := parsePackedManifest(withLine(line)); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestTheSourceManifestHasNoUnknownKeys(t *testing.T) {
	_, err := parseSourceManifest("my/orax.toml", []byte(strings.Replace(sampleManifest, "kind", "Kind", 1)+"[dependencies]\norca = '1'"))
	wantError(t, err,
		`my/orax.toml: kind is missing: add a line such as kind = "agent"`,
		"my/orax.toml: Kind is not a known key: remove it, or rename it to one of resolver, identifier, title, kind,",
		"my/orax.toml: dependencies.orca is not a known key: remove it, or rename it to one of ora")
}

func TestAManifestSavedByNotepadReadsTheSame(t *testing.T) {
	want, err := parseSourceManifest("orax.toml", []byte(sampleManifest))
	must(t, err)
	got, err := parseSourceManifest("orax.toml", []byte("\ufeff"+strings.ReplaceAll(sampleManifest, "\n", "\r\n")))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

const sampleSettings = `{"schemaVersion":1,"settings":{"idle":{"type":"number","title":"Idle","description":"Minutes.","order":1,"default":10}}}`

func TestSettingsRules(t *testing.T) {
	check := func(old, replacement string) (bool, error) {
		return checkSettings([]byte(strings.Replace(sampleSettings, old, replacement, 1)))
	}
	for _, test := range []struct{ old, replacement, complaint string }{
		{`{`, "\ufeff{", "nothing before its {"},
		{`}}}`, `}},}`, "valid JSON"},
		{`:1,`, `:3,`, `"schemaVersion": 1`},
		{`"settings"`, `"agent":{},"settings"`, `"agent" is not a known key`},
		{sampleSettings, `{"schemaVersion":1,"settings":{}}`, "declare 1 to 128"},
		{sampleSettings, `{"schemaVersion":1}`, "settings: it must be a JSON object"},
		{`"idle"`, `"Idle"`, "starting with a small letter"},
		{`"idle":`, `"idle":{},"idle":`, `"idle" appears twice`},
		{`"order":1`, `"order":1,"order":2`, `"order" appears twice`},
		{`"title"`, `"Title"`, `setting "idle": "Title" is not a known key`},
		{`"number"`, `"enum"`, "its type must be"},
		{`"Idle"`, `"` + strings.Repeat("é", 121) + `"`, "title of 1 to 120"},
		{`"description":"Minutes.",`, ``, "description of 1 to 2000"},
		{`10`, `"10"`, `"default" must be a number`},
		{`"order":1`, `"order":1.5`, `"order" must be a whole number`},
		{`"order":1`, `"required":"yes"`, `"required" must be a boolean`},
	} {
		_, err := check(test.old, test.replacement)
		wantError(t, err, test.complaint)
	}
	for _, test := range []struct {
		old, replacement string
		needsRecentOra   bool
	}{
		{`"Idle"`, `"` + strings.Repeat("é", 120) + `"`, false},
		{`"order":1`, `"secret":true`, true},
		{`:1,`, `:2,"agent":{},`, true},
	} {
		if got, err := check(test.old, test.replacement); got != test.needsRecentOra || err != nil {
			t.Errorf("with %s: got %v, %v, want %v", test.replacement, got, err, test.needsRecentOra)
		}
	}
}

func TestLogoRules(t *testing.T) {
	must(t, checkLogo([]byte(`<svg xmlns="http://www.w3.org/2000/svg"><use href="#a"/></svg>`)))
	for logo, complaint := range map[string]string{
		"not markup":                                "<svg> element",
		"<svg><g></svg>":                            "well-formed",
		"<svg><foreignObject/></svg>":               "<foreignObject>",
		`<svg onload="x"/>`:                         "onload attribute",
		`<svg xlink:href=" HTTPS://a"/>`:            "href attribute",
		"<svg/>" + strings.Repeat(" ", maxLogoSize): "50 KiB",
	} {
		wantError(t, checkLogo([]byte(logo)), complaint)
	}
}
