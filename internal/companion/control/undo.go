package control

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// settleLimit covers the moments for which a chat stays awake after its work has ended.
	settleLimit = 5 * time.Second
	// anyway is the argument that takes back a turn whose files cannot all be restored.
	anyway = "anyway"

	mostListed   = 20
	longestQuote = 200
)

type undoer struct {
	launcher *opencode.Launcher
	working  func(chat.Session) bool
}

func (u undoer) undo(ctx context.Context, turn *chat.Turn) error {
	if turn.Text != "" && !strings.EqualFold(turn.Text, anyway) {
		return lang.Errorf("it takes back one turn at a time, and needs no argument")
	}
	return u.move(ctx, turn, -1)
}

func (u undoer) redo(ctx context.Context, turn *chat.Turn) error { return u.move(ctx, turn, +1) }

// move goes one turn back or forward.
func (u undoer) move(ctx context.Context, turn *chat.Turn, by int) error {
	if u.working(turn.Session) || !turn.AwaitRest(ctx, settleLimit) {
		turn.Say(lang.Sprintf("Nothing was changed, because work of this chat still runs in the background. " +
			"Wait for it or stop it, and try again."))
		return nil
	}
	p, err := turn.Process(ctx)
	if err != nil {
		return err
	}
	reverter, err := p.Backend.Reverter(ctx, turn.Session.InOpenCode())
	if err != nil {
		return err
	}
	defer reverter.Close()
	timeline, err := reverter.Timeline(ctx)
	if err != nil {
		return err
	}
	m := newMove(ctx, timeline, by, u.launcher.Snapshots(), turn.Session.Dir)
	return m.make(ctx, turn, reverter, u.launcher.StateDir)
}

func (m move) make(ctx context.Context, turn *chat.Turn, reverter opencode.Reverter, stateDir string) error {
	switch {
	case m.to < 0:
		turn.Say(lang.Sprintf("There is no turn to take back."))
		return nil
	case m.to > len(m.Turns):
		turn.Say(lang.Sprintf(
			"There is nothing to bring back. A turn that was taken back is kept only until the next prompt."))
		return nil
	}
	if err := m.addRenamed(ctx); err != nil {
		return err
	}
	if folders := m.folders(); len(folders) > 0 {
		turn.Say(lang.Sprintf("Nothing was changed, because that would remove these folders, "+
			"with all that is in them:") + "\n\n" + m.list(folders))
		return nil
	}
	changed, err := m.changedByOthers(ctx)
	if err != nil {
		return err
	}
	if changed != nil {
		turn.Say(lang.Sprintf("Nothing was changed, "+
			"because that would overwrite changes which are not that turn's, in:") + "\n\n" + m.list(changed))
		return nil
	}
	lost := m.unrestorable(ctx)
	if warning := strings.TrimSpace(lost + "\n\n" + m.doubts(ctx)); warning != "" && turn.Text == "" {
		turn.Say(warning + "\n\n" +
			lang.Sprintf("Nothing was changed. To take back the turn all the same, send `/undo anyway`."))
		return nil
	}
	kept, err := m.backUp(ctx, stateDir)
	if err != nil {
		return err
	}

	// Stop must not leave the files and the history apart.
	ctx = context.WithoutCancel(ctx)
	if err := reverter.Revert(ctx, append(m.Turns, opencode.PastTurn{})[m.to].ID); err != nil {
		return lang.Errorf("%w. Nothing is lost: send the command again", err)
	}
	if err := cmp.Or(m.finish(ctx), kept.restoreEndings()); err != nil {
		return err
	}
	turn.Say(m.report(turn, lost, kept))
	return nil
}

func (m move) doubts(ctx context.Context) string {
	files := m.doubtful(ctx)
	if len(files) == 0 {
		return ""
	}
	return lang.Sprintf("These would be restored or deleted too, "+
		"but they may hold changes that are not that turn's:") + "\n\n" + m.list(files)
}

func (m move) report(turn *chat.Turn, lost string, kept backup) string {
	opening := lang.Sprintf("Brought back this turn:")
	closing := lang.Sprintf("The model sees it again.")
	if m.undoes() {
		opening = lang.Sprintf("Took back this turn:")
		closing = lang.Sprintf("The model has forgotten that turn, though this window still shows it. " +
			"Until your next prompt, `/redo` brings it back.")
	}
	paragraphs := []string{
		opening, "> " +
			wording.Plain(cmp.Or(termtext.Brief(turn.Recall(m.turn().Prompt, !m.undoes()), longestQuote), "…")),
	}
	if files := m.filesOf(m.turn()); files != nil {
		paragraphs = append(paragraphs, lang.Sprintf("Restored:"), m.list(files))
	}
	if kept.folder != "" && m.undoes() {
		paragraphs = append(paragraphs,
			lang.Sprintf("For a week, a copy of the files as they were stays in %s.", wording.Code(kept.folder)))
	}
	if lost != "" {
		paragraphs = append(paragraphs, lost)
	}
	return strings.Join(append(paragraphs, closing), "\n\n")
}

// list returns files as Markdown, with links to those that exist.
func (m move) list(paths []string) string {
	var lines []string
	dir, _ := filepath.EvalSymlinks(m.dir)
	for _, path := range paths[:min(len(paths), mostListed)] {
		name, err := filepath.Rel(dir, path)
		if _, missing := os.Lstat(path); err != nil || missing != nil || !filepath.IsLocal(name) {
			lines = append(lines, "- "+wording.Code(termtext.Line(cmp.Or(name, path))))
		} else {
			lines = append(lines, "- "+wording.Link(name, 0))
		}
	}
	if more := len(paths) - mostListed; more > 0 {
		lines = append(lines, "- "+lang.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}
