// Package command describes a command once, for every place where it can be given: a chat, a
// terminal and Claude Code. Each of those describes its user as a [Caller], and shows the [Answer].
package command

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/argline"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// Spec is one command.
type Spec struct {
	Name    string
	Summary string
	// Usage shows the arguments. Help and Example follow the summary in a terminal.
	Usage, Help, Example string
	// TakesText says that free text follows the flags, and is never parsed.
	TakesText bool
	// Bind declares the flags, and returns what runs once they are parsed.
	Bind func(*pflag.FlagSet) Run

	// InChat has its place in a chat's menu. Without a Name there, chats do not have the command.
	InChat chat.Command
	// ForClaude tells Claude what to do with its output. If it is "", Claude Code does not have the command.
	ForClaude string
}

// Run carries out a command, given the arguments that are no flags.
type Run func(ctx context.Context, caller *Caller, args []string) (Answer, error)

// Caller is whoever has given a command.
type Caller struct {
	Launcher *opencode.Launcher
	// Conversation scopes the jobs. Without one, the workspace around Dir does.
	Conversation string
	Dir          string
	// Prefix goes before a command's name, as in "/opencode:".
	Prefix string
	// Turn is nil outside a chat.
	Turn *chat.Turn

	// Progress is told what slow work is doing, when that changes.
	Progress func(title, activity string)
	// Announce is told what the user should know before the answer.
	Announce func(text string)
	// These may be nil. Permit decides what OpenCode's config says to ask about, Confirm puts
	// another question, and Stdin returns what is piped in.
	Permit  func(ctx context.Context, kind, title string) bool
	Confirm func(ctx context.Context, question string) (bool, error)
	Stdin   func(context.Context) (string, error)
}

// Plain keeps what others wrote from being taken for markup, where Markdown is rendered.
func (c *Caller) Plain(text string) string {
	if c.Turn != nil {
		return wording.Plain(text)
	}
	return text
}

// Folder returns the one that an optional argument names, or else the caller's.
func (c *Caller) Folder(args []string) (string, error) {
	if len(args) > 1 {
		return "", UsageError{lang.Errorf("name one folder at most")}
	}
	typed := c.Launcher.Env.TypedPath(strings.Join(args, ""))
	if typed == "" {
		return c.Dir, nil
	}
	dir := config.Resolve(c.Dir, typed)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", UsageError{lang.Errorf("there is no folder %q", typed)}
	}
	return dir, nil
}

// Answer is what a command has to show.
type Answer struct {
	// Text is Markdown that is safe for a terminal, unless it is Verbatim: then
	// it is the model's output, untouched.
	Text     string
	Verbatim bool
	// Note is about the answer rather than part of it. If Failed, it says why, unless Text does.
	Note   string
	Failed bool
	// Data is the whole answer for a program, and JSON shows it in place of Text.
	Data any
	JSON bool
}

// Remark adds a paragraph to the note.
func (a *Answer) Remark(text string) { a.Note = strings.TrimSpace(a.Note + "\n\n" + text) }

// UsageError is a mistake in how a command was given.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// Prepare declares the flags that the command has everywhere.
func (s Spec) Prepare(flags *pflag.FlagSet) Run {
	asJSON := flags.Bool("json", false, lang.Sprintf("print JSON"))
	flags.SetInterspersed(!s.TakesText)
	run := s.Bind(flags)
	return func(ctx context.Context, caller *Caller, args []string) (Answer, error) {
		if err := checkValues(flags); err != nil {
			return Answer{}, UsageError{err}
		}
		answer, err := run(ctx, caller, args)
		answer.JSON = answer.JSON || *asJSON
		return answer, err
	}
}

// checkValues refuses an unset shell variable or a forgotten value, which would change the meaning.
func checkValues(flags *pflag.FlagSet) (err error) {
	isMissing := func(value string) bool { return strings.TrimSpace(value) == "" || strings.HasPrefix(value, "--") }
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Value.Type() != "func" && slices.ContainsFunc(values, isMissing) {
			err = lang.Errorf("--%s needs a value", flag.Name)
		}
	})
	return err
}

// Args turns what was typed after the command's name, where there is no shell, into a terminal's arguments.
func (s Spec) Args(line string) []string {
	flags := argline.NewFlags()
	s.Prepare(flags)
	if s.TakesText {
		return argline.Split(flags, line)
	}
	return argline.Words(flags, line)
}
