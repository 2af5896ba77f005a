package claudecode

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// preface tells the next model why the conversation has gaps.
const preface = "[This conversation began in Claude Code and was transferred here. Its tool calls and their results " +
	"were left out, and so may its beginning have been. Read files again before relying on what is said of them.]"

// Transferred is the outcome of a [Transfer].
type Transferred struct {
	Transcript string `json:"transcript"`
	Session    string `json:"sessionId"`
	// Open is the command that opens the session, in its folder.
	Open     string  `json:"open"`
	Messages int     `json:"messages"`
	LeftOut  LeftOut `json:"leftOut"`
}

// LeftOut counts what of a transcript is not in the session.
type LeftOut struct {
	EarlierMessages   int `json:"earlierMessages"`
	ShortenedMessages int `json:"shortenedMessages"`
	AbandonedMessages int `json:"abandonedMessages"`
	ToolCalls         int `json:"toolCalls"`
	ToolResults       int `json:"toolResults"`
	Thoughts          int `json:"thoughts"`
	Attachments       int `json:"attachments"`
	SubagentLines     int `json:"subagentLines"`
	OtherLines        int `json:"otherLines"`
	UnreadableLines   int `json:"unreadableLines"`
}

// Phrases says what was left out, the gravest first.
func (l LeftOut) Phrases() []string {
	var phrases []string
	add := func(n int, noun, format string) {
		if n > 1 {
			noun += "s"
		}
		if n > 0 {
			phrases = append(phrases, fmt.Sprintf(format, fmt.Sprint(n, " ", noun)))
		}
	}
	add(l.EarlierMessages, "earlier message", fmt.Sprintf("%%s, beyond the newest %d kB of text", longestHistory/1000))
	add(l.ShortenedMessages, "message", fmt.Sprintf("the middle of %%s over %d kB", longestMessage/1000))
	add(l.UnreadableLines, "line", fmt.Sprintf("%%s that could not be read (broken, or over %d MiB)", longestLine>>20))
	add(l.AbandonedMessages, "message", "%s on a branch that was rewound")
	add(l.ToolCalls, "tool call", "%s")
	add(l.ToolResults, "tool result", "%s")
	add(l.Thoughts, "thinking block", "%s")
	add(l.Attachments, "attachment", "%s, such as images")
	add(l.SubagentLines, "line", "%s of subagents")
	add(l.OtherLines, "line", "%s of Claude Code's own records")
	return phrases
}

// Transfer makes a new OpenCode session in dir of what the user and Claude said
// in a transcript. It redacts nothing, and asks no model.
func Transfer(ctx context.Context, launcher *opencode.Launcher, dir, transcript string) (Transferred, error) {
	done := Transferred{Transcript: transcript}
	file, err := os.Open(transcript)
	if err != nil {
		return done, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	messages, leftOut, err := readTranscript(file)
	done.Messages = len(messages)
	done.LeftOut = leftOut
	switch {
	case err != nil:
		return done, err
	case len(messages) == 0 && leftOut.UnreadableLines > 0:
		return done, fmt.Errorf("%s is no transcript of Claude Code's, which has a JSON object on each line, "+
			"in UTF-8: name another", transcript)
	case len(messages) == 0:
		return done, fmt.Errorf("nothing has been said in %s yet: name another transcript", transcript)
	}

	title := strings.TrimSpace(fmt.Sprintf("Claude Code: %.60s", termtext.Line(messages[0].Text)))
	if messages[0].Model == "" {
		messages[0].Text = preface + "\n\n" + messages[0].Text
	} else {
		messages = slices.Insert(messages, 0, opencode.PastMessage{Text: preface})
	}
	conversation := opencode.Conversation{Dir: dir, Title: title, Messages: messages}
	if conversation.Model, err = defaultModel(ctx, launcher, dir); err != nil {
		return done, err
	}
	if done.Session, err = session.Import(ctx, launcher, conversation); err != nil {
		return done, err
	}
	cli, err := launcher.Find(ctx)
	done.Open = cli.Typed() + " --session " + done.Session
	return done, err
}

func defaultModel(ctx context.Context, launcher *opencode.Launcher, dir string) (string, error) {
	models, _, err := probe.Ask(ctx, launcher, dir)
	if err != nil {
		return "", fmt.Errorf("%w\nTo see how to mend that, run: %s", err, self.Command("setup"))
	}
	if len(models) == 0 {
		return "", fmt.Errorf("OpenCode has no model to go on with: run %s", self.Command("setup"))
	}
	return probe.Default(models), nil
}

// SessionVariable names the conversation, in what Claude Code starts.
const SessionVariable = "CLAUDE_CODE_SESSION_ID"

// longestFolderName is where Claude Code cuts a name off and adds a hash.
const longestFolderName = 200

// FindTranscript returns the file that typed means, as a path or a session's id.
// Without either it is the calling conversation's, or else the latest in dir.
func FindTranscript(env environ.Env, dir, typed string) (string, error) {
	projects := filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(env.Home(), ".claude")), "projects")
	named := cmp.Or(env.TypedPath(typed), env.Get(SessionVariable))
	if named == "" {
		resolved, _ := realpath.Of(dir)
		for _, folder := range []string{dir, cmp.Or(resolved, dir), workspace.Root(dir)} {
			if path := newest(projects, folderPattern(folder)+"/*.jsonl"); path != "" {
				return path, nil
			}
		}
		return "", fmt.Errorf("%s has no conversation that was held in %s: run this where Claude Code ran, "+
			"or name a transcript", projects, dir)
	}
	if info, err := os.Stat(named); err == nil && !info.IsDir() {
		return filepath.Abs(named)
	}
	// Only what could be a session's id is safe in a path.
	if isID, _ := regexp.MatchString(`^[\w-]{1,128}$`, named); !isID {
		return "", fmt.Errorf("there is no file %q: name a transcript in %s, or a session's id", named, projects)
	}
	if path := newest(projects, "*/"+strings.ToLower(named)+".jsonl"); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("%s has no conversation with the id %q: check the id, or name the transcript's file",
		projects, named)
}

// folderPattern matches the name of the folder with dir's transcripts.
func folderPattern(dir string) string {
	var name []byte
	for _, unit := range utf16.Encode([]rune(dir)) {
		if letter := unit | 0x20; (letter < 'a' || letter > 'z') && (unit < '0' || unit > '9') {
			unit = '-'
		}
		name = append(name, byte(unit))
	}
	if len(name) > longestFolderName {
		return string(name[:longestFolderName]) + "*"
	}
	return string(name)
}

// newest returns the match in root that was written last, or "".
func newest(root, pattern string) (path string) {
	names, _ := fs.Glob(os.DirFS(root), pattern)
	var latest time.Time
	for _, name := range names {
		match := filepath.Join(root, name)
		// Older releases keep subagents' transcripts beside their parent's.
		info, err := os.Stat(match)
		if err == nil && info.ModTime().After(latest) && !strings.HasPrefix(info.Name(), "agent-") {
			path = match
			latest = info.ModTime()
		}
	}
	return path
}
