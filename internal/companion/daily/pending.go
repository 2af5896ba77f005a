package daily

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
)

// The tags of what waits for the next prompt.
const (
	shellTag   = "user-command"
	sessionTag = "earlier-session"
)

// mostPending bounds what a prompt gets in front of it. The oldest goes first.
const mostPending = 20

var attached = regexp.MustCompile(`(?s)^<(?:` + shellTag + `|` + sessionTag + `)>\n.*?\n</(?:` + shellTag +
	`|` + sessionTag + `)>`)

// keep stores text for the next prompt.
func keep(turn *chat.Turn, tag, text string) error {
	text = strings.NewReplacer("</"+shellTag, "&lt;/"+shellTag, "</"+sessionTag, "&lt;/"+sessionTag).Replace(text)
	return turn.Record.Change(func(r *record.Record) {
		r.Pending = trimPending(append(r.Pending, "<"+tag+">\n"+text+"\n</"+tag+">"))
	})
}

// dropPending is for output that the model should not get after all, such as a secret.
func dropPending(turn *chat.Turn) error {
	var dropped int
	err := turn.Record.Change(func(r *record.Record) {
		dropped = len(r.Pending)
		r.Pending = nil
	})
	if err != nil {
		return err
	}
	if dropped == 0 {
		turn.Say(lang.Sprintf("Nothing from `!` or `/resume` is waiting. " +
			"If a message has already carried it, `/undo` that message and send `!` again."))
		return nil
	}
	turn.Say(lang.Sprintf("Your next message goes without anything from `!` or `/resume`."))
	return nil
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
	return strings.Join(trimPending(r.Pending), "\n\n"), func(now *record.Record) {
		now.Pending = record.Without(now.Pending, r.Pending...)
	}
}
