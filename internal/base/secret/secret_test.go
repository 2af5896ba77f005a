package secret

import (
	"strings"
	"testing"
)

func TestCredentialFilesAreKnownByName(t *testing.T) {
	for name, want := range map[string]bool{
		".env": true, "a/.ENV.local": true, "prod.env": true, "app.env.json": true, ".env.ts": true, ".env/bin/x": true,
		".env/.env.example": true, "home/.aws/credentials": true, "ID_RSA": true, "tls/server.key": true,
		".env.example": false, "src/app.env.ts": false, "env.go": false, "environment/setup.py": false,
		"id_rsa.pub": false, "credentials.go": false, "keys.ts": false, "auth.json": false,
	} {
		if IsCredentialFile(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestKeysAreKnownByTheirForm(t *testing.T) {
	header := "-----BEGIN RSA PRIVATE " + "KEY-----"
	hex := strings.Repeat("0a1b", 8)
	for text, want := range map[string]bool{
		header + "\r\nMIIE":                        true,
		`{"key": "` + header + `\nMIIE"}`:          true,
		`key = "sk-` + hex + `"`:                   true,
		`"a\nsk-` + hex + `"`:                      true,
		"AKIA" + "ABCDEFGH23456789":                true,
		`if (text.startsWith("` + header + `"))`:   false,
		`A = "` + header + "\"\nB = 1":             false,
		"They start with " + header + " and go on": false,
		"-----BEGIN CERTIFICATE-----\nMIIE":        false,
		"task-" + hex:                              false,
		"AKIA" + "IOSFODNN7EXAMPLE":                false,
		"sk-" + strings.Repeat("x", 40):            false,
	} {
		if HoldsKey(text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"bad api_key=hunter2&x=1":                    "bad api_key=[hidden]&x=1",
		`{\"token\":\"hunter2\"}`:                    `{\"token\":\"[hidden]\"}`,
		"Authorization: Bearer abc.def":              "Authorization: Bearer [hidden]",
		"Incorrect API key provided: 3f9a81c2d7.xyz": "Incorrect API key provided: [hidden]",
		"no such sk-abcdefghijklmnop here":           "no such [hidden] here",
		"at http://me:pw@host/v1":                    "at http://[hidden]@host/v1",
		"Invalid API key: check your account":        "Invalid API key: check your account",
	} {
		if got := Redact(text); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}
