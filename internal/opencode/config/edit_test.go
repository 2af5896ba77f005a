package config

import (
	"strings"
	"testing"
)

func TestOnlyTheModelChangesInAConfig(t *testing.T) {
	const member = `"model": "a/b"`
	for before, after := range map[string]string{
		"":                                     "{\n  M\n}\n",
		"{}":                                   "{\n  M\n}",
		"{ // none yet\n}\n":                   "{ // none yet\n  M\n}\n",
		"{ // caf\xe9\n}":                      "{ // caf\xe9\n  M\n}",
		`{"a":1}`:                              `{"a":1, M}`,
		"{\n\t\"a\": 1 // one\n}\n// end":      "{\n\t\"a\": 1, // one\n\tM\n}\n// end",
		"{\n    \"a\": 1, // one\n}\n":         "{\n    \"a\": 1, // one\n    M,\n}\n",
		"{\n  \"a\": 1,\n}\n":                  "{\n  \"a\": 1,\n  M,\n}\n",
		"{\"a\": 1 /* , */ ,}":                 "{\"a\": 1 /* , */ , M,}",
		"{\"a\": 1 // one\n}":                  "{\"a\": 1, // one\n  M\n}",
		"{\n  \"a\": {\"model\": \"x\"}\n}":    "{\n  \"a\": {\"model\": \"x\"},\n  M\n}",
		"{\n  \"é\": {env:N}\n}":               "{\n  \"é\": {env:N},\n  M\n}",
		"{/* \"model\": 1 */ \"model\": null}": "{/* \"model\": 1 */ M}",
		`{"model": "x", "model": "y" /* y */}`: `{"model": "x", M /* y */}`,
		`{"model": "{env:M}", "a": 1.0}`:       `{M, "a": 1.0}`,
		`{"model": {"providerID": "x"}}`:       `{M}`,
		`{"mod\u0065l": "x"}`:                  `{"mod\u0065l": "a/b"}`,
	} {
		after = strings.Replace(after, "M", member, 1)
		notepad := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
		pairs := [][2]string{{before, after}}
		if strings.Contains(before, "\n") {
			pairs = append(pairs, [2]string{notepad(before), notepad(after)})
		}
		for _, pair := range pairs {
			config, err := parseEditable("c", []byte(pair[0]))
			if err != nil {
				t.Errorf("%q: %v", pair[0], err)
			} else if got := string(config.withModel("a/b")); got != pair[1] {
				t.Errorf("%q became %q, want %q", pair[0], got, pair[1])
			}
		}
	}
}

func TestAConfigThatCannotBeEditedSaysWhy(t *testing.T) {
	for content, why := range map[string]string{
		"{\n\"key\": hunter2}":     "line 2",
		"{“model”: “a”}":           "curly quotes",
		"\xff\xfe{\x00}\x00\n\x00": "UTF-8",
		"[]":                       "not a JSON object",
	} {
		if _, err := parseEditable("c", []byte(content)); err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", content, err)
		}
	}
}
