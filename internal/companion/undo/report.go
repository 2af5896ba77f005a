package undo

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

const (
	mostListed   = 100
	longestQuote = 200
)

// paragraphs is Markdown.
type paragraphs []string

func (p *paragraphs) add(paragraph ...string) { *p = append(*p, paragraph...) }
func (p paragraphs) String() string           { return strings.Join(p, "\n\n") }

func commandOf(isRedo bool, argument string) string {
	if isRedo {
		return wording.Code(strings.TrimSpace("/redo " + argument))
	}
	return wording.Code(strings.TrimSpace("/undo " + argument))
}

// doubts says why a plain command must change nothing, or is "".
func (m *mover) doubts(plan journal.Plan) string {
	p := omissions(plan)
	m.list(&p, lang.Sprintf("These have changed since, and would be left as they are:"),
		leftFor(plan.Left, journal.ChangedSince))
	m.list(&p, lang.Sprintf("These would be restored or deleted too, "+
		"but they may hold changes that are not that turn's:"), plan.Doubtful)
	if p == nil {
		return ""
	}
	p.add(lang.Sprintf("Nothing was changed. To go on all the same, after a backup, send %s.",
		commandOf(m.redo, anyway)))
	return p.String()
}

// omissions says which of a turn's changes a move leaves, apart from the files that it names.
func omissions(plan journal.Plan) (p paragraphs) {
	for _, moved := range plan.Moved {
		p.add(lang.Sprintf(
			"Git in %s has gone from %s to %s since that turn began. Commits and branches are never undone.",
			wording.Code(termtext.Line(filepath.Base(string(moved.Root)))),
			describeHead(moved.Before), describeHead(moved.Now)))
	}
	for _, gap := range plan.Gaps {
		p.add(lang.Sprintf("Some of that turn's changes were not recorded, and stay: %s.", wording.Plain(gap)))
	}
	return p
}

func describeHead(head checkpoint.Head) string {
	if head == (checkpoint.Head{}) {
		return lang.Sprintf("no repository")
	}
	const shortID = 7
	return wording.Code(
		strings.TrimSpace(termtext.Line(head.Branch) + " " + head.Commit[:min(len(head.Commit), shortID)]))
}

func (m *mover) report(move journal.Move) string {
	var p paragraphs
	switch isPartial := move.IsPartial || move.Left != nil; {
	case move.Redo && isPartial:
		p.add(lang.Sprintf("Brought back part of this turn:"))
	case move.Redo:
		p.add(lang.Sprintf("Brought back this turn:"))
	case isPartial:
		p.add(lang.Sprintf("Took back part of this turn:"))
	default:
		p.add(lang.Sprintf("Took back this turn:"))
	}
	quote := move.Job.Title
	if i := m.indexOf(move.Turn); i >= 0 {
		quote = m.turn.Typed(m.timeline.Turns[i].Prompt)
	}
	p.add("> " + wording.Plain(cmp.Or(termtext.Brief(quote, longestQuote), "…")))
	m.listFiles(&p, move)
	p.add(move.Remarks...)
	if move.Backup != "" {
		p.add(lang.Sprintf("For a week, a copy of the files as they were stays in %s.", wording.Code(move.Backup)))
	}

	switch {
	case m.hasTurnSince(move.At):
	case move.Redo:
		p.add(lang.Sprintf("The model sees it again."))
	default:
		p.add(lang.Sprintf("The model has forgotten that turn, though this window still shows it. " +
			"Until your next prompt, `/redo` brings it back."))
	}
	return p.String()
}

func (m *mover) unfinished(move journal.Move, cause error) string {
	p := paragraphs{lang.Sprintf("It could not be finished: %s.", wording.Plain(termtext.Line(lang.Text(cause))))}
	m.listFiles(&p, move)
	p.add(lang.Sprintf("No file is half written. Once that is mended, %s finishes the rest. "+
		"%s leaves what cannot be written.", commandOf(move.Redo, ""), commandOf(move.Redo, anyway)))
	return p.String()
}

func (m *mover) listFiles(p *paragraphs, move journal.Move) {
	var restored, deleted []workspace.Path
	for _, step := range move.Steps {
		switch {
		case step.IsOfFolder():
		case step.After.Exists:
			restored = append(restored, step.Path)
		default:
			deleted = append(deleted, step.Path)
		}
	}
	m.list(p, lang.Sprintf("Restored:"), restored)
	m.list(p, lang.Sprintf("Deleted:"), deleted)
	m.list(p, lang.Sprintf("Left, because they have changed since:"), leftFor(move.Left, journal.ChangedSince))
	m.list(p, lang.Sprintf("Left, because another chat or job may have changed them:"),
		leftFor(move.Left, journal.OthersWork))
	m.list(p, lang.Sprintf("Left, because there is no copy of them (git ignores them, or they are too large):"),
		leftFor(move.Left, journal.NoCopy))
	m.list(p, lang.Sprintf("Left, because they could not be written:"), leftFor(move.Left, journal.Unwritable))
}

func leftFor(left []journal.Left, reason journal.Reason) (paths []workspace.Path) {
	for _, l := range left {
		if l.Reason == reason {
			paths = append(paths, l.Path)
		}
	}
	return paths
}

// list adds some files under a heading, with links to those that exist.
func (m *mover) list(p *paragraphs, heading string, paths []workspace.Path) {
	if paths == nil {
		return
	}
	var lines []string
	dir := workspace.Resolve(m.turn.Session.Dir)
	for _, path := range paths[:min(len(paths), mostListed)] {
		name, err := filepath.Rel(dir, string(path))
		isInside := err == nil && filepath.IsLocal(name)
		if !isInside {
			name = string(path)
		}
		if _, missing := os.Lstat(string(path)); isInside && missing == nil && name == termtext.Line(name) {
			lines = append(lines, "- "+wording.Link(name, 0))
		} else {
			lines = append(lines, "- "+wording.Code(termtext.Line(name)))
		}
	}
	if more := len(paths) - mostListed; more > 0 {
		lines = append(lines, "- "+lang.Sprintf("and %d more", more))
	}
	p.add(heading, strings.Join(lines, "\n"))
}
