package setup

import (
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
)

// Markdown returns the report for a person. It is safe for a terminal.
func (r Report) Markdown() string {
	var text strings.Builder
	for _, check := range r.Checks {
		fmt.Fprintf(&text, "- %s, %s: %s\n", check.Name, check.Status, termtext.Line(check.Summary))
		if check.Status == doctor.OK {
			continue
		}
		for _, detail := range check.Details {
			fmt.Fprintf(&text, "  - %s\n", code(detail))
		}
		fmt.Fprintf(&text, "  - To mend: %s.\n", termtext.Line(check.Mend))
	}

	text.WriteString("\n")
	switch saved := r.Saved; {
	case r.unsaved:
		text.WriteString("The model was not saved.\n")
	case saved == nil:
	case saved.Previous == "" || saved.Previous == saved.Model:
		fmt.Fprintf(&text, "%s is saved in %s.\n", code(saved.Model), code(saved.File))
	default:
		fmt.Fprintf(&text, "%s is saved in %s, in place of %s.\n", code(saved.Model), code(saved.File), code(saved.Previous))
	}
	if r.Gate {
		text.WriteString("Claude Code's review gate is on, in every workspace; `--gate off` turns it off.\n")
	} else {
		text.WriteString("Claude Code's review gate is off.\n")
	}
	if r.Ready {
		text.WriteString("OpenCode is ready.\n")
	}
	return text.String()
}

func code(text string) string { return wording.Code(termtext.Line(text)) }
