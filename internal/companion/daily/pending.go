package daily

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/briefing"
	"github.com/ora-space/opencode-agent/internal/chat/record"
)

// The tags of what waits for the next prompt.
const (
	shellTag   = "user-command"
	sessionTag = "earlier-session"
)

var attached = regexp.MustCompile(`(?s)^<(?:` + shellTag + `|` + sessionTag + `)>\n.*?\n</(?:` + shellTag +
	`|` + sessionTag + `)>`)

// keep stores text for the next prompt.
func keep(turn *chat.Turn, tag, text string) error {
	text = strings.NewReplacer("</"+shellTag, "&lt;/"+shellTag, "</"+sessionTag, "&lt;/"+sessionTag).Replace(text)
	return turn.Record.Update(func(r *record.Record) error {
		r.Pending = trimPending(append(r.Pending, "<"+tag+">\n"+text+"\n</"+tag+">"))
		return nil
	})
}

// trimPending returns the newest blocks. A session takes the place of any earlier one.
func trimPending(blocks []string) (kept []string) {
	isSession := func(block string) bool { return strings.HasPrefix(block, "<"+sessionTag) }
	for _, block := range blocks {
		if isSession(block) {
			kept = slices.DeleteFunc(kept, isSession)
		}
		kept = append(kept, block)
	}
	return kept[max(0, len(kept)-mostPending):]
}

func attach(_ context.Context, _ *chat.Turn, r record.Record) (string, func(*record.Record)) {
	if r.Pending == nil {
		return "", nil
	}
	return strings.Join(r.Pending, "\n\n"), func(now *record.Record) {
		now.Pending = record.Without(now.Pending, r.Pending...)
	}
}

// Recall is for a stored prompt that the model no longer sees, or sees again. What the prompt carried then waits
// for the next one, or stops waiting. Recall returns what the user should know of that, or "".
func Recall(turn *chat.Turn, stored string, seen bool) (remark string) {
	carried := carriedBy(stored)
	if carried == nil {
		return ""
	}
	err := turn.Record.Update(func(r *record.Record) error {
		r.Pending = record.Without(r.Pending, carried...)
		if !seen {
			r.Pending = trimPending(append(carried, r.Pending...))
		}
		return nil
	})
	if err != nil {
		turn.Log.Warn("what an undone prompt carried is lost, or will be sent twice", "error", err)
	}
	if seen || err != nil {
		return ""
	}
	return lang.Sprintf("What that prompt carried from `!` or `/resume` goes with your next message again.")
}

// carriedBy returns our blocks in a stored prompt. They follow Ora's, and come before the other companions'.
func carriedBy(stored string) []string {
	if block := briefing.First(stored); block != "" {
		return carriedBy(strings.TrimSpace(stored[len(block):]))
	}
	if block := attached.FindString(stored); block != "" {
		return append([]string{block}, carriedBy(strings.TrimSpace(stored[len(block):]))...)
	}
	return nil
}
