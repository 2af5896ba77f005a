package claudecode

// A transcript's format is Claude Code's own affair, so nothing here insists on
// it: what is not understood is counted and passed over.

import (
	"bufio"
	"bytes"
	"cmp"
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
		if line = line[:0]; err != nil {
			return t.conversation(), t.leftOut, nil
		}
	}
}

func (t *transcript) add(line []byte) {
	fields := map[string]rawjson.Value{}
	verdict := rawjson.Scan(line, func(key string, value rawjson.Value) { fields[key] = value })
	is := func(flag string) bool { return string(fields[flag]) == "true" }
	switch {
	case len(line) == 0:
		return
	case verdict == rawjson.Invalid || len(fields) == 0:
		t.leftOut.UnreadableLines++
		return
	case is("isSidechain"):
		t.leftOut.SubagentLines++
		return
	}

	// Only the logical parent leads back across a compaction.
	e := entry{id: fields["uuid"].Text(), parent: cmp.Or(fields["parentUuid"].Text(), fields["logicalParentUuid"].Text())}
	message, attachment := fields["message"], fields["attachment"]
	switch kind := fields["type"].Text(); {
	case is("isMeta") || is("isApiErrorMessage") || message.Get("model").Text() == "<synthetic>":
		t.leftOut.OtherLines++
	case kind == "user":
		e.Text = t.typedIn(message.Get("content"))
	case kind == "assistant":
		e.Text, e.Model = paragraphs(t.textsIn(message.Get("content"))), "anthropic/"+cmp.Or(message.Get("model").Text(), "claude")
	case attachment.Get("type").Text() == "queued_command" && attachment.Get("commandMode").Text() == "prompt":
		e.Text = t.typedIn(attachment.Get("prompt")) // It was typed while Claude worked.
	default:
		t.leftOut.OtherLines++
	}
	if e.Text, e.shortened = shorten(e.Text); e.id != "" || e.Text != "" {
		t.entries = append(t.entries, e)
	}
}

// textsIn returns what is said in a message's content, and counts the rest.
func (t *transcript) textsIn(content rawjson.Value) []string {
	texts := []string{content.Text()}
	for block := range content.Elements() {
		switch kind := block.Get("type").Text(); {
		case kind == "text":
			texts = append(texts, block.Get("text").Text())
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

// typedIn returns the user's own part of a message that is in their name.
func (t *transcript) typedIn(content rawjson.Value) string {
	texts := t.textsIn(content)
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

// shorten keeps both ends of a long text: a pasted log has its question at one.
func shorten(text string) (string, bool) {
	if len(text) <= longestMessage {
		return text, false
	}
	const half = longestMessage / 2
	return strings.ToValidUTF8(text[:half]+"\n\n[The middle of this message was left out.]\n\n"+text[len(text)-half:], ""), true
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
	if i := slices.IndexFunc(branch, func(e entry) bool { return e.Model == "" }); i >= 0 && strings.HasPrefix(branch[i].Text, "/"+commandPrefix+"transfer") {
		branch = branch[i+1:]
	}
	size := 0
	for i, e := range branch {
		if size += len(e.Text); size > longestHistory {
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
	place, newestChild := map[string]int{}, map[string]int{}
	leaf := -1
	for i, e := range t.entries {
		place[e.id], newestChild[e.parent] = i, i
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
		if seen[i] = true; e.Text != "" {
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
