package daily

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

const (
	// mostListed sessions are shown, of the mostSearched that OpenCode is asked for.
	mostListed   = 20
	mostSearched = 200
	// longestRecap is in characters for each side.
	longestRecap = 300

	introduction = "The user goes on here with the conversation below. It has what was said, " +
		"and not what tools did, so read a file again before you rely on it.\n\n"
)

func sessions(ctx context.Context, turn *chat.Turn) error {
	p, err := turn.Process(ctx)
	if err != nil {
		return err
	}
	words := strings.Fields(strings.ToLower(turn.Text))
	longest := slices.MaxFunc(append(words, ""), func(a, b string) int { return len(a) - len(b) })
	found, err := p.Backend.Sessions(ctx, turn.Session.InOpenCode(), longest, mostSearched)
	if err != nil {
		return err
	}
	root := workspace.Root(turn.Session.Dir)
	_, err = os.Stat(filepath.Join(root, ".git"))
	inRepository := err == nil
	rows := []string{lang.Sprintf("| Session | Last used | Folder | ID |"), "| --- | --- | --- | --- |"}
	for _, s := range found {
		lacks := func(word string) bool { return !strings.Contains(strings.ToLower(s.Title), word) }
		// All folders outside repositories are one project to OpenCode.
		isElsewhere := !inRepository && workspace.Root(s.Dir) != root
		if s.ID == turn.Session.ID || s.Title == "" || event.IsPlaceholder(s.Title) ||
			slices.ContainsFunc(words, lacks) || isElsewhere {
			continue
		}
		if len(rows) < 2+mostListed {
			rows = append(rows, fmt.Sprintf("| %s | %s | %s | `%s` |", cell(wording.Plain(termtext.Brief(s.Title, 60))),
				time.UnixMilli(s.Time.Updated).Format("2006-01-02 15:04"),
				cell(wording.Plain(filepath.Base(s.Dir))), s.ID))
		}
	}
	if len(rows) == 2 {
		turn.Say(lang.Sprintf("No other session was found in this repository."))
		return nil
	}
	turn.Say(strings.Join(rows, "\n"))
	turn.Say(lang.Sprintf("`/resume ID` goes on with one. `/sessions WORDS` looks for older ones by their titles."))
	return nil
}

// said returns a session's messages, after those of any that it has resumed, and without what else was attached.
func said(ctx context.Context, turn *chat.Turn, p *opencode.Process, id string) (all []opencode.Utterance, err error) {
	history, err := p.History(ctx, turn.Session.Dir, id)
	for _, u := range history {
		if u.ByUser {
			_, rest, _ := strings.Cut(u.Text, introduction)
			earlier, _, _ := strings.Cut(rest, "\n</"+sessionTag+">")
			speakers := heading.FindAllString(earlier, -1)
			for i, text := range heading.Split(earlier, -1)[1:] {
				all = append(all, opencode.Utterance{ByUser: strings.Contains(speakers[i], "User"), Text: text})
			}
			u.Text = turn.Typed(u.Text)
		}
		all = append(all, u)
	}
	return all, err
}

var heading = regexp.MustCompile(`(?m)^## (User|Assistant)\n\n`)

// resume hands the other session's words to this chat's model. Ora knows a chat by its session's id for
// good, and a copy leaves the original alone even if that is at work in a terminal.
func resume(ctx context.Context, turn *chat.Turn) error {
	id := strings.Trim(turn.Text, "`\"'“” ")
	if id == "" || id == turn.Session.ID {
		return lang.Errorf("give the id of another session: `/sessions` lists them")
	}
	p, err := turn.Process(ctx)
	if err != nil {
		return err
	}
	history, err := said(ctx, turn, p, id)
	if err != nil || len(history) == 0 {
		turn.Log.Info("could not read a session", "error", err)
		return lang.Errorf("there is no conversation with the id %s: `/sessions` lists them",
			wording.Code(termtext.Brief(id, 70)))
	}

	// With a byte for each token of the context, it fills about a third of that.
	limits, _ := p.Backend.Limits(ctx, turn.Session.InOpenCode())
	kept := newest(history, limits[turn.Session.Model].Window())
	if err := keep(turn, sessionTag, introduction+markdownOf(kept, "User", "Assistant")); err != nil {
		return err
	}

	amount := wording.Count(len(history), "message")
	if len(kept) < len(history) {
		amount = lang.Sprintf("the last %d of %s", len(kept), amount)
	}
	turn.Say(lang.Sprintf("With your next message, the model gets %s from that session. The original stays as it is.",
		amount))
	recap := func(byUser bool, label string) {
		for _, u := range slices.Backward(history) {
			if u.ByUser == byUser {
				turn.Say("> **" + label + "** " + wording.Prose(termtext.Brief(u.Text, longestRecap)))
				return
			}
		}
	}
	recap(true, lang.Sprintf("You last said:"))
	recap(false, lang.Sprintf("The last answer:"))
	return nil
}

// newest returns the last messages that fit in room bytes. A pasted log loses its middle, so that others fit too.
func newest(history []opencode.Utterance, room int) (kept []opencode.Utterance) {
	end := room / 6
	for _, u := range slices.Backward(history) {
		if len(u.Text) > 2*end {
			u.Text = strings.ToValidUTF8(u.Text[:end]+"\n[Shortened to fit]\n"+u.Text[len(u.Text)-end:], "")
		}
		if room -= len(u.Text); room < 0 {
			break
		}
		kept = append(kept, u)
	}
	slices.Reverse(kept)
	return kept
}

func markdownOf(history []opencode.Utterance, user, assistant string) string {
	var text strings.Builder
	for i, u := range history {
		if i == 0 || history[i-1].ByUser != u.ByUser {
			text.WriteString("## " + map[bool]string{true: user, false: assistant}[u.ByUser] + "\n\n")
		}
		text.WriteString(strings.TrimSpace(u.Text) + "\n\n")
	}
	return strings.TrimSpace(text.String())
}

// export writes outside the workspace, where the file would be committed by mistake.
func export(ctx context.Context, turn *chat.Turn) error {
	if turn.Text != "" {
		return lang.Errorf("it needs no argument, and tells you where the file is")
	}
	p, err := turn.Process(ctx)
	if err != nil {
		return err
	}
	history, err := said(ctx, turn, p, turn.Session.ID)
	if err != nil {
		return err
	}
	if len(history) == 0 {
		return lang.Errorf("nothing has been said in this chat yet")
	}
	path := filepath.Join(p.Launcher.StateDir, "exports", turn.Session.ID+".md")
	text := markdownOf(history, lang.Sprintf("You"), "OpenCode") + "\n"
	if err := state.WriteFile(path, []byte(text)); err != nil {
		return err
	}
	turn.Say(lang.Sprintf("Saved %s to:", wording.Count(len(history), "message")) + "\n\n" + wording.Block(path))
	return nil
}
