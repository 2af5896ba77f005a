package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	linesInSight = 14
	titleWidth   = 80
	contextLines = 3
)

var (
	kinds = map[string]string{
		"read": "Read", "edit": "Edit", "delete": "Delete", "move": "Move", "search": "Search",
		"execute": "Command", "think": "Reason", "fetch": "Fetch", "switch_mode": "Switch",
	}
	statuses = map[string]string{"completed": "✓", "failed": "✗", "in_progress": "…", "pending": "·", "cancelled": "-"}
	endings  = map[string]string{
		"cancelled": "The turn was stopped.", "refusal": "The request was not carried out.",
		"max_tokens": "The answer may be incomplete.", "max_turn_requests": "The answer may be incomplete.",
		"error": "An internal error occurred.", "login": "The agent is not signed in.",
	}
)

// Style says how to print a view.
type Style struct {
	// Dir is the workspace, from which paths are given.
	Dir string
	// Opened shows what is behind closed cards and panels, as if the user had clicked each.
	Opened bool
}

// Text prints the turn. A card or a panel is ▾ if Ora leaves it open, and ▸ if closed.
func (t *Turn) Text(style Style) string { return joined(style.feed(t, &t.Feed)) + t.Footer(style) }

// Footer prints what stands below and above the turn.
func (t *Turn) Footer(style Style) string {
	var lines []string
	if endings[t.Ending] != "" {
		lines = append(lines, "! "+endings[t.Ending])
	}
	for _, file := range t.Files() {
		lines = append(lines, fmt.Sprintf("Edited: %s +%d -%d", style.path(file.Path), file.Added, file.Removed))
	}
	for _, fact := range [][2]string{
		{"Title", t.Title}, {"Context", t.Ring}, {"Run details", strings.Join(t.Details, ", ")},
	} {
		if fact[1] != "" {
			lines = append(lines, fact[0]+": "+fact[1])
		}
	}
	if t.Tokens > 0 {
		lines = append(lines, fmt.Sprint("Tokens: ", t.Tokens))
	}
	return joined(lines)
}

func (s Style) feed(t *Turn, f *Feed) (lines []string) {
	for _, item := range f.Items {
		switch item := item.(type) {
		case *Message:
			lines = append(lines,
				indented(map[string]string{"thought": "(thought) ", "user": "> "}[item.Kind], split(item.Text))...)
		case *Plan:
			lines = append(lines, item.lines()...)
		case *Card:
			lines = append(lines, s.card(item)...)
		case *Panel:
			head := "▸ Subagent: " + item.Name
			if slices.ContainsFunc(t.cards, func(c *Card) bool {
				return c.ID == item.call && c.Status == "completed" && (c.output || c.Content != nil)
			}) {
				head += " (returned)"
			}
			lines = append(lines, head)
			if s.Opened {
				lines = append(lines, indented("    ", s.feed(t, &item.Feed))...)
			}
		}
	}
	return lines
}

func (p *Plan) lines() (lines []string) {
	done := 0
	for _, entry := range p.Entries {
		box := map[string]string{"completed": "[x]", "in_progress": "[>]", "pending": "[ ]"}[entry.Status]
		if entry.Status == "completed" {
			done++
		}
		lines = append(lines, "    "+box+" "+entry.Content)
	}
	return slices.Insert(lines, 0, fmt.Sprintf("Plan: %d of %d done", done, len(p.Entries)))
}

func (s Style) card(c *Card) []string {
	title := []rune(strings.Join(strings.Fields(c.Title), " "))
	if len(c.Locations) == 1 && slices.Contains([]string{"read", "edit", "delete", "move"}, c.Kind) {
		title = []rune(filepath.Base(c.Locations[0].Path))
	}
	arrow := "▾"
	if c.Status == "completed" {
		arrow = "▸"
	}
	head := fmt.Sprintf("%s %s %s: %s", arrow, statuses[c.Status], cmp.Or(kinds[c.Kind], "Tool"),
		string(title[:min(len(title), titleWidth)]))
	if c.Status == "completed" && !s.Opened {
		return []string{head}
	}
	var places, body []string
	for _, at := range c.Locations {
		places = append(places, strings.TrimSuffix(fmt.Sprintf("at %s:%d", s.path(at.Path), at.Line), ":0"))
	}
	for _, item := range c.Content {
		if item.Type == "diff" {
			body = append(append(body, "diff "+s.path(item.Path)),
				hunks(compare(*cmp.Or(item.OldText, new("")), item.NewText))...)
		} else {
			body = append(body, split(item.Content.Text)...)
		}
	}
	if more := len(body) - linesInSight; more > 0 {
		body = append(body[:linesInSight], fmt.Sprintf("(%d more lines)", more))
	}
	return append([]string{head}, indented("    │ ", append(places, body...))...)
}

// hunks keeps the lines of a diff that are near a change.
func hunks(lines []string) (near []string) {
	for i, line := range lines {
		if slices.ContainsFunc(lines[max(0, i-contextLines):min(len(lines), i+contextLines+1)],
			func(l string) bool { return l[0] != ' ' }) {
			near = append(near, strings.TrimRight(line, "\r\n"))
		}
	}
	return near
}

func (s Style) path(path string) string {
	if name, err := filepath.Rel(s.Dir, path); err == nil && filepath.IsLocal(name) {
		return filepath.ToSlash(name)
	}
	return path
}

func split(text string) []string { return strings.Split(strings.Trim(text, "\n"), "\n") }

func indented(margin string, lines []string) []string {
	for i, line := range lines {
		lines[i] = strings.TrimRight(margin+line, " ")
	}
	return lines
}

func joined(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
