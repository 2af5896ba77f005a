// Package secret knows credentials when it sees them: by a file's name, by the form of a key,
// and by their place in an error's text.
//
// The tables are short on purpose. The rule sets of secret scanners guess by entropy, which
// would withhold ordinary source, and take longer to compile than a review takes to begin.
package secret

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// credentialFiles are patterns for the end of a path, in lower case.
var credentialFiles = []string{
	".env[.~_-]*", ".env/**", "*.env", "*.env~", ".envrc", ".envrc.*", ".dev.vars", ".dev.vars.*",
	"id_{rsa,dsa,ecdsa,ed25519}", "id_{ecdsa,ed25519}_sk", ".ssh/**", ".gnupg/**",
	"*.{key,pem,p8,p12,pfx,jks,keystore,ppk,kdbx,keytab}",
	".npmrc", ".pypirc", "{.,_}netrc", ".git-credentials", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg", ".vault-token",
	".aws/credentials", ".{gem,cargo}/credentials*", ".docker/config.json", ".kube/config",
	"kubeconfig", "gh/hosts.yml",
	"{,.,application_default_}credentials.json", "client_secret*.json", "{opencode,.codex}/auth.json",
	"*.tfstate", "*.tfstate.backup", "*.tfrc.json", ".terraformrc",
}

// sourceExtensions tell a module such as app.env.ts from a file of variables such as app.env.local.
var sourceExtensions = strings.Fields(
	".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .go .py .rb .rs .java .kt .cs .c .h .cpp .swift .dart .php .md")

var credentialPatterns = sync.OnceValue(func() []string {
	patterns := make([]string, len(credentialFiles))
	for i, pattern := range credentialFiles {
		patterns[i] = "**/" + pattern
	}
	return patterns
})

// IsCredentialFile reports whether a path, with slashes, is that of a well-known file of credentials.
func IsCredentialFile(name string) bool {
	name = strings.ToLower(name)
	base := path.Base(name)
	if strings.HasSuffix(base, ".env.example") {
		return IsCredentialFile(path.Join(path.Dir(name), "example"))
	}
	if strings.Contains(base, ".env.") && !slices.Contains(sourceExtensions, path.Ext(base)) {
		return true
	}
	return slices.ContainsFunc(credentialPatterns(), func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name)
	})
}

// keyForms each begin with literal text, which lets a search skip ahead at memory speed.
var keyForms = sync.OnceValue(func() (forms []*regexp.Regexp) {
	for _, form := range []string{
		// A header counts if another line of the same text follows it, or the key itself.
		`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((\r?\n|(\\r)?\\n)[\s"'+,-]*\w|[\s"'+,]*[0-9A-Za-z+/]{32})`,
		`PuTTY-User-Key-File-\d: \w`,
		`AGE-SECRET-KEY-1[0-9A-Z]{58}`,
		`sk-(ant|proj|svcacct|admin|or-v1)-[\w-]{32,}`, // Anthropic, OpenAI, OpenRouter
		`sk-[0-9A-Za-z]{32,}`,                          // DeepSeek, Kimi, Qwen and most relays
		`AKIA[0-9A-Z]{16}\b`, `ASIA[0-9A-Z]{16}\b`,     // Amazon
		`LTAI[0-9A-Za-z]{20}\b`, // Alibaba
		`AKID[0-9A-Za-z]{32}\b`, // Tencent
		`AIza[\w-]{35}`,         // Google
		`gh[pousr]_[0-9A-Za-z]{36}`, `github_pat_\w{50,}`, `glpat-[\w-]{20,}`,
		`xox[abprs]-\d{8,}-[\w-]{10,}`, // Slack
		`sk_live_[0-9A-Za-z]{20,}`,     // Stripe
		`npm_[0-9A-Za-z]{36}\b`, `pypi-AgE[\w-]{50,}`, `hf_[A-Za-z]{34}\b`,
		`xai-[0-9A-Za-z]{60,}`, `gsk_[0-9A-Za-z]{48,}`,
	} {
		forms = append(forms, regexp.MustCompile(form))
	}
	return forms
})

// HoldsKey reports whether text has a private key, or a token whose form is unmistakable.
func HoldsKey(text string) bool {
	for _, form := range keyForms() {
		for _, at := range form.FindAllStringIndex(text, -1) {
			if beginsWord(text, at[0]) && !isPlaceholder(text[at[0]:at[1]]) {
				return true
			}
		}
	}
	return false
}

// beginsWord is false in the middle of a name such as task-0a1b, or of base64.
func beginsWord(text string, at int) bool {
	before := text[max(at-2, 0):at]
	return text[at] == '-' || !endsInWord.MatchString(before) || before == `\n`
}

var endsInWord = regexp.MustCompile(`[0-9A-Za-z]$`)

// isPlaceholder knows what documentation puts in a key's place.
func isPlaceholder(key string) bool {
	return strings.HasSuffix(key, "EXAMPLE") || strings.Contains(strings.ToLower(key), "xxxxxxxx")
}

const hidden = "[hidden]"

var (
	namedValue = regexp.MustCompile(
		`(?i)((?:key|token|secret|password|authorization)\\?["']?\s*(?::\s*\\?["']|=\s*\\?["']?)|bearer\s+)` +
			`(?:bearer\s+)?[^\s"',&\\]+`)
	// labelledValue needs a long value with a digit, since prose has a colon after these words too.
	labelledValue = regexp.MustCompile(
		`(?i)((?:key|token|secret|password)(?: provided| is)?\s*[:：]\s*)[\w.*-]*\d[\w.*-]{7,}`)
	urlLogin = regexp.MustCompile(`://[^/\s"]+@`)
	keyLike  = regexp.MustCompile(`\b(sk-|gh[pousr]_|github_pat_|glpat-|xai-|gsk_|hf_|AKIA|AIza|eyJ)[\w.-]{12,}`)
)

// Redact hides the keys, tokens and passwords in somebody else's words. It hides more than
// [HoldsKey] finds, since a word too many costs little here.
func Redact(text string) string {
	text = namedValue.ReplaceAllString(text, "${1}"+hidden)
	text = labelledValue.ReplaceAllString(text, "${1}"+hidden)
	text = urlLogin.ReplaceAllString(text, "://"+hidden+"@")
	return keyLike.ReplaceAllString(text, hidden)
}

// RedactJSON hides the secrets in each string of a value.
func RedactJSON(value rawjson.Value) (redacted rawjson.Value, changed bool) {
	switch {
	case value.IsString():
		text := Redact(value.Text())
		return rawjson.Encode(text), text != value.Text()
	case value.IsArray():
		var elements []json.RawMessage
		for element := range value.Elements() {
			element, differs := RedactJSON(element)
			elements = append(elements, json.RawMessage(element))
			changed = changed || differs
		}
		if changed {
			return rawjson.Encode(elements), true
		}
	case value.IsObject():
		rawjson.Scan(value, func(key string, member rawjson.Value) {
			if member, differs := RedactJSON(member); differs {
				value = value.With(member, key)
				changed = true
			}
		})
	}
	return value, changed
}
