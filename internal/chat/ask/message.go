package ask

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// longestDiff is in characters. A command is never cut.
const longestDiff = 64 << 10

func describePermissions(requests []*Request, dir string) string {
	var paragraphs, lasting []string
	var grants []grant
	for _, r := range requests {
		paragraphs = append(paragraphs, "**"+r.heading()+"**", wording.Block(spellOut(r.subject(dir))))
		if r.Diff != "" {
			diff := termtext.Shorten(strings.ReplaceAll(r.Diff, "\r\n", "\n"), longestDiff)
			paragraphs = append(paragraphs, wording.Block(spellOut(diff)))
		}
		paragraphs = append(paragraphs, r.why())
		grants = r.addGrants(grants)
	}
	for _, g := range grants {
		lasting = append(lasting, g.String())
	}

	how := lang.Sprintf("Answer `/allow` or `/deny`.")
	if !requests[0].TakesNoReason {
		how += " " + lang.Sprintf("Any other message refuses, and the agent that has asked reads it as your reason.")
	}
	if len(requests) > 1 {
		how += " " + lang.Sprintf("Your answer is for all %d.", len(requests))
	}
	if lasting != nil {
		how += " " +
			lang.Sprintf("`/allow always` also allows this from now on, until the chat is closed or Ora quits: %s.",
				strings.Join(lasting, ", "))
	}
	return strings.Join(append(paragraphs, how), "\n\n")
}

func (r *Request) why() string {
	if r.Rules != "" {
		return lang.Sprintf("Your rule %s asks for this.", r.Rules)
	}
	return cmp.Or(r.Why, lang.Sprintf("OpenCode asks for this."))
}

func (r *Request) heading() string {
	who := lang.Sprintf("The model")
	if r.Agent.IsSubagent() {
		who = wording.Plain(r.Agent.Label())
	}
	switch {
	case r.Permission == "external_directory":
		return lang.Sprintf("%s asks to work outside the workspace:", who)
	case r.Call.Kind == schema.KindCommand:
		return lang.Sprintf("%s asks to run:", who)
	case r.Call.Kind == schema.KindEdit:
		return lang.Sprintf("%s asks to change:", who)
	case r.Call.Kind == "read":
		return lang.Sprintf("%s asks to read:", who)
	}
	return lang.Sprintf("%s asks to use a tool:", who)
}

// subject is all that tells what a call would do, apart from an edit's diff.
func (r *Request) subject(dir string) string {
	input := rawjson.Value(r.Call.Input)
	switch command := live.CommandIn(input, dir); {
	case r.Call.Kind == schema.KindCommand && input.Get("command") != nil && command.Dir != filepath.Clean(dir):
		return lang.Sprintf("# in %s", command.Dir) + "\n" + command.Text
	case r.Call.Kind == schema.KindCommand && input.Get("command") != nil:
		return command.Text
	case (r.Call.Kind == schema.KindEdit || r.Call.Kind == "read") && r.Subjects != nil:
		return strings.Join(r.Subjects, "\n")
	}
	return strings.TrimSpace(r.Call.Title + "\n" + string(input))
}

// spellOut shows the characters that would hide or reorder others, as their escapes.
func spellOut(text string) string {
	var spelled strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			spelled.WriteRune(r)
		} else {
			spelled.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return spelled.String()
}
