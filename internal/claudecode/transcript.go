package claudecode

// A transcript's format is Claude Code's own affair, so nothing here insists on
// it: what is not understood is counted and passed over.

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// longestLine is four times the longest that is known to occur.
	longestLine = 64 << 20
	// longestMessage and longestHistory, in bytes, leave room to work in a
	// context of 100,000 tokens.
	longestMessage = 40_000
	longestHistory = 200_000
)

// A record is a line of a transcript.
type record struct {
	Type, UUID, ParentUUID, LogicalParentUUID string
	IsSidechain, IsMeta, IsAPIErrorMessage    bool

	Message struct {
		Model   string
		Content content
	}
	Attachment struct {
		Type, CommandMode string
		Prompt            content
	}
}

type content []contentBlock

type contentBlock struct{ Type, Text string }

// UnmarshalJSON takes a plain string for one block of text.
func (c *content) UnmarshalJSON(value []byte) error {
	if text := rawjson.Value(value); text.IsString() {
		*c = content{{"text", text.Text()}}
		return nil
	}
	_ = json.Unmarshal(value, (*[]contentBlock)(c)) // An error here would stop the rest of the line being read.
	return nil
}

// An entry is a line that has a place in the conversation's tree.
type entry struct {
	opencode.PastMessage // without Text if nothing is said
	id, parent           string
	shortened            bool
}

// A transcript is what has been read of one.
type transcript struct {
	entries []entry
	leftOut LeftOut
}

// readTranscript returns the end of the conversation, oldest first.
func readTranscript(r io.Reader) ([]opencode.PastMessage, LeftOut, error) {
	var t transcript
	lines := bufio.NewReaderSize(r, 1<<20)
	for line := []byte(nil); ; {
		piece, err := lines.ReadSlice('\n')
		if len(line) <= longestLine {
			line = append(line, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, t.leftOut, err
		}
		t.add(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))))
		line = line[:0]
		if err != nil {
			return t.conversation(), t.leftOut, nil
		}
	}
}

func (t *transcript) add(line []byte) {
	var r record
	// A field of an unexpected type stays empty, and the others are still read.
	_, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &r))
	switch {
	case len(line) == 0:
		return
	case broken || !rawjson.Value(line).IsObject() || string(line) == "{}":
		t.leftOut.UnreadableLines++
		return
	case r.IsSidechain:
		t.leftOut.SubagentLines++
		return
	}

	// The first line after a compaction has no parent, only a logical one.
	e := entry{id: r.UUID, parent: cmp.Or(r.ParentUUID, r.LogicalParentUUID)}
	switch {
	case r.IsMeta || r.IsAPIErrorMessage || r.Message.Model == "<synthetic>":
		t.leftOut.OtherLines++
	case r.Type == "user":
		e.Text = t.typedIn(r.Message.Content)
	case r.Type == "assistant":
		e.Text = paragraphs(t.textsIn(r.Message.Content))
		e.Model = "anthropic/" + cmp.Or(r.Message.Model, "claude")
	case r.Attachment.Type == "queued_command" && r.Attachment.CommandMode == "prompt":
		e.Text = t.typedIn(r.Attachment.Prompt) // It was typed while Claude worked.
	default:
		t.leftOut.OtherLines++
	}
	e.Text, e.shortened = shorten(e.Text)
	if e.id != "" || e.Text != "" {
		t.entries = append(t.entries, e)
	}
}

// textsIn returns what is said in a message's content, and counts the rest.
func (t *transcript) textsIn(blocks content) (texts []string) {
	for _, block := range blocks {
		switch kind := block.Type; {
		case kind == "text":
			texts = append(texts, block.Text)
		case strings.HasSuffix(kind, "tool_use"):
			t.leftOut.ToolCalls++
		case strings.HasSuffix(kind, "tool_result"):
			t.leftOut.ToolResults++
		case strings.HasSuffix(kind, "thinking"):
			t.leftOut.Thoughts++
		default:
			t.leftOut.Attachments++
		}
	}
	return texts
}

func paragraphs(texts []string) string {
	said := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
	return strings.TrimSpace(strings.Join(said, "\n\n"))
}

// typedIn returns what the user typed in a user message, without what Claude Code added.
func (t *transcript) typedIn(blocks content) string {
	texts := t.textsIn(blocks)
	whole := paragraphs(texts)
	for i, text := range texts {
		texts[i] = asTyped(strings.TrimSpace(text))
	}
	typed := paragraphs(texts)
	if typed == "" && whole != "" {
		t.leftOut.OtherLines++
	}
	return typed
}

// asTyped takes Claude Code's own markup out of a block of a user's message.
func asTyped(text string) string {
	if name := between(text, "command-name"); name != "" && strings.HasPrefix(text, "<command-") {
		return strings.TrimSpace(name + " " + between(text, "command-args"))
	}
	if strings.HasPrefix(text, "<bash-input>") {
		return "!" + between(text, "bash-input")
	}
	for _, output := range []string{"<local-command-", "<bash-stdout>", "<bash-stderr>", "<task-notification>"} {
		if strings.HasPrefix(text, output) {
			return ""
		}
	}
	for strings.HasPrefix(text, "<system-reminder>") {
		_, rest, closed := strings.Cut(text, "</system-reminder>")
		if !closed {
			break
		}
		text = strings.TrimSpace(rest)
	}
	return text
}

func between(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inner, _, _ := strings.Cut(rest, "</"+tag+">")
	return inner
}

// shorten keeps both ends of a long text: the question about a pasted log is
// before it or after it.
func shorten(text string) (string, bool) {
	if len(text) <= longestMessage {
		return text, false
	}
	const half = longestMessage / 2
	return strings.ToValidUTF8(text[:half]+"\n\n[The middle of this message was left out.]\n\n"+
		text[len(text)-half:], ""), true
}

// conversation returns as much of the current branch as fits, with what one side
// said in a row as one message.
func (t *transcript) conversation() []opencode.PastMessage {
	branch := t.branch()
	for _, e := range t.entries {
		if e.Text != "" {
			t.leftOut.AbandonedMessages++
		}
	}
	t.leftOut.AbandonedMessages -= len(branch)

	// The command that asks for this transfer is no part of the work.
	if i := slices.IndexFunc(branch, func(e entry) bool { return e.Model == "" }); i >= 0 &&
		strings.HasPrefix(branch[i].Text, "/"+commandPrefix+"transfer") {
		branch = branch[i+1:]
	}
	size := 0
	for i, e := range branch {
		size += len(e.Text)
		if size > longestHistory {
			branch, t.leftOut.EarlierMessages = branch[:i], len(branch)-i
			break
		}
	}

	var messages []opencode.PastMessage
	for _, e := range slices.Backward(branch) {
		if e.shortened {
			t.leftOut.ShortenedMessages++
		}
		if last := len(messages) - 1; last >= 0 && (messages[last].Model == "") == (e.Model == "") {
			messages[last].Text += "\n\n" + e.Text
		} else {
			messages = append(messages, e.PastMessage)
		}
	}
	return messages
}

// branch returns the entries with text that lead to the last thing said, newest
// first. Other branches were left behind by a rewind or an edit.
func (t *transcript) branch() []entry {
	place := map[string]int{}
	newestChild := map[string]int{}
	leaf := -1
	for i, e := range t.entries {
		place[e.id] = i
		newestChild[e.parent] = i
		if e.Text != "" {
			leaf = i
		}
	}
	// Lines need not be in order, so the last may have descendants.
	for range t.entries {
		if leaf < 0 || t.entries[leaf].id == "" {
			break
		}
		child, ok := newestChild[t.entries[leaf].id]
		if !ok {
			break
		}
		leaf = child
	}

	var branch []entry
	seen := make([]bool, len(t.entries))
	for i := leaf; i >= 0 && !seen[i]; {
		e := t.entries[i]
		seen[i] = true
		if e.Text != "" {
			branch = append(branch, e)
		}
		switch parent, known := place[e.parent]; {
		case e.parent == "" && e.id != "":
			return branch
		case e.parent != "" && known:
			i = parent
		default:
			i-- // The parent's line is broken, and was most likely just before.
		}
	}
	return branch
}
