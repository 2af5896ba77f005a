package doctor

import (
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const hidden = "[hidden]"

var (
	secretName = regexp.MustCompile(`(?i)key|token|secret|password|credential|auth`)
	urlLogin   = regexp.MustCompile(`://[^/\s]+@`)
	keyShaped  = regexp.MustCompile(`\b(sk-|gh[pousr]_|github_pat_|xai-|gsk_|hf_|AKIA|AIza|eyJ)[\w.-]{12,}`)
)

// scrubber returns a function that takes secrets and the user's name out of text.
func scrubber(env environ.Env) func(string) string {
	const shortestSecret = 8
	var pairs []string
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) && len(value) >= shortestSecret {
			pairs = append(pairs, value, hidden)
		}
	}
	known := strings.NewReplacer(pairs...)
	home := strings.TrimRight(strings.ToValidUTF8(env.Home(), ""), `/\`)
	inHome := regexp.MustCompile(regexp.QuoteMeta(home) + `($|[/\\])`)
	return func(text string) string {
		text = opencode.Redact(known.Replace(text))
		text = urlLogin.ReplaceAllString(text, "://"+hidden+"@")
		text = keyShaped.ReplaceAllString(text, hidden)
		if home != "" {
			text = inHome.ReplaceAllString(text, "~${1}")
		}
		return text
	}
}
