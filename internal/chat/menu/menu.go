// Package menu puts our slash commands beside OpenCode's, the user's own and their Skills.
package menu

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// Command is a slash command that we answer ourselves.
type Command[Turn any] struct {
	// Name comes without the slash. It hides a command of OpenCode's by that name, unless it Yields.
	Name string
	// Yields lets a command of the user's own have the name. Ours always answers to [Prefix] and the name.
	Yields      bool
	Description string
	// Hint shows what follows the name. Ora's menu has room for about 15 characters.
	Hint string
	// Rank, counted from 1, puts it at the top of the menu, of which Ora shows five rows.
	Rank int
	// Run does the work, and must return soon after ctx ends, which it does when
	// the user presses Stop. An error is shown as the answer.
	Run func(ctx context.Context, turn Turn) error
}

// Prefix sets the names of our commands apart.
const Prefix = "opencode:"

// maxMenu is how many commands Ora accepts.
const maxMenu = 500

// Compact is a command of OpenCode's that ours stands in for.
const Compact = "compact"

// Merge returns OpenCode's commands and ours as one list: those with a rank, then as many
// of OpenCode's as fit and are not hidden by ours, then the rest.
func Merge[E, T any](theirs []E, name func(E) string, ours []Command[T], entry func(Command[T]) E) []E {
	var names []string
	for _, command := range theirs {
		names = append(names, name(command))
	}
	ours = beside(ours, names)
	kept := slices.DeleteFunc(slices.Clone(theirs), func(command E) bool { return Index(ours, name(command)) >= 0 })
	var first, last []E
	byRank := func(a, b Command[T]) int { return a.Rank - b.Rank }
	for _, command := range slices.SortedStableFunc(slices.Values(ours), byRank) {
		if command.Rank > 0 {
			first = append(first, entry(command))
		} else {
			last = append(last, entry(command))
		}
	}
	return slices.Concat(first, kept[:min(len(kept), maxMenu-len(ours))], last)
}

// beside returns our commands under the names that they have beside OpenCode's.
func beside[T any](ours []Command[T], theirs []string) []Command[T] {
	ours = slices.Clone(ours)
	for i, command := range ours {
		if command.Yields && command.Name != Compact && slices.Contains(theirs, command.Name) {
			ours[i].Name = Prefix + command.Name
		}
	}
	return ours
}

// Find returns the command of ours that a user means by name.
func Find[T any](ours []Command[T], theirs []string, name string) (Command[T], bool) {
	i := Index(beside(ours, theirs), name)
	if short, prefixed := strings.CutPrefix(strings.ToLower(name), Prefix); i < 0 && prefixed {
		i = slices.IndexFunc(ours, func(c Command[T]) bool { return c.Yields && c.Name == short })
	}
	if i < 0 {
		return Command[T]{}, false
	}
	return ours[i], true
}

// Index returns the place of the command with a name, or -1.
func Index[T any](commands []Command[T], name string) int {
	return slices.IndexFunc(commands, func(c Command[T]) bool { return strings.EqualFold(c.Name, name) })
}

func nameIn(entry json.RawMessage) string { return rawjson.Value(entry).Get("name").Text() }

func (c Command[T]) entry() json.RawMessage {
	entry := schema.Command{Name: c.Name, Description: c.Description}
	if c.Hint != "" {
		entry.Input = &schema.CommandInput{Hint: c.Hint}
	}
	return json.RawMessage(rawjson.Encode(entry))
}

// WithoutShortNames returns the commands that a workflow's step can run, which must name them in
// full. A step begins with the names of its Skills, each behind a slash.
func WithoutShortNames[T any](commands []Command[T]) []Command[T] {
	commands = slices.Clone(commands)
	for i, command := range commands {
		if !strings.HasPrefix(command.Name, Prefix) {
			commands[i].Name = Prefix + command.Name
		}
	}
	return commands
}

// BesideSkills returns our commands under the names that they have beside the Skills of the workspace
// dir, and those in Ora's folders. OpenCode 2.x does not list Skills among its commands. It reads the disk.
func BesideSkills[T any](commands []Command[T], dir string, folders []string) []Command[T] {
	var names []string
	installed, _ := fs.Glob(os.DirFS(dir), ".opencode/skills/*/SKILL.md") // The pattern is valid.
	for _, file := range installed {
		names = append(names, path.Base(path.Dir(file)))
	}
	for _, folder := range folders {
		names = append(names, filepath.Base(folder))
	}
	return beside(commands, names)
}

// SkillFolders returns those that Ora has named in the params that opened a session.
func SkillFolders(params json.RawMessage) []string {
	return schema.Read[[]string](json.RawMessage(rawjson.Value(params).Get("_meta", "ora/skillDirectories")))
}

// InACP is [Merge] for the entries of an available_commands_update.
func InACP[T any](theirs []json.RawMessage, ours []Command[T]) []json.RawMessage {
	return Merge(theirs, nameIn, ours, Command[T].entry)
}

// CheckCompact refuses a prompt that has words after [Compact], which OpenCode (1.19.5, 2.2.5) would drop.
func CheckCompact(m acp.Message) error {
	if slash, _ := prompt.Slashed(m); slash.Name != Compact || strings.TrimSpace(slash.Text) == "/"+Compact {
		return nil
	}
	return lang.Errorf("nothing was done, because OpenCode would ignore the words after `/compact`. " +
		"Say in a message what matters, then send `/compact` alone")
}

// Title names a chat that begins with the command, such as "Rescue: mend the build" or "Plan".
func (c Command[T]) Title(arguments string) string {
	const longest = 60
	title := wording.Capital(strings.ReplaceAll(strings.TrimPrefix(c.Name, Prefix), "-", " "))
	if arguments != "" {
		title += ": " + arguments
	}
	return termtext.Brief(title, longest)
}
