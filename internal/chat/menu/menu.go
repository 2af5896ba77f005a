// Package menu puts our slash commands beside OpenCode's, the user's own and their Skills.
package menu

import (
	"cmp"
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
	// Seldom leaves it out of a short menu. /help has it, as do the answers that lead to it.
	Seldom bool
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
// of OpenCode's as fit and are not hidden by ours, then the rest. Read returns an entry's name and description.
func Merge[E, T any](theirs []E, read func(E) schema.Command, ours []Command[T], entry func(Command[T]) E) []E {
	var names []string
	for _, command := range theirs {
		names = append(names, read(command).Name)
	}
	ours = slices.DeleteFunc(beside(ours, names), func(c Command[T]) bool { return c.Name == Shell })
	kept := slices.DeleteFunc(slices.Clone(theirs), func(command E) bool {
		return Index(ours, read(command).Name) >= 0
	})
	var first, last []E
	byRank := func(a, b Command[T]) int { return a.Rank - b.Rank }
	for _, command := range slices.SortedStableFunc(slices.Values(ours), byRank) {
		if command.Rank > 0 {
			first = append(first, entry(command))
		} else {
			last = append(last, entry(command))
		}
	}
	return unshadowed(slices.Concat(first, kept[:min(len(kept), maxMenu-len(ours))], last), read)
}

// unshadowed moves each entry ahead of those that have its name in their own, or in their description. On
// Enter, Ora takes the first that has the typed text in either.
func unshadowed[E any](entries []E, read func(E) schema.Command) (ordered []E) {
	var names, texts []string
	for _, entry := range entries {
		command := read(entry)
		names = append(names, strings.ToLower(command.Name))
		texts = append(texts, strings.ToLower(command.Name+" "+command.Description))
	}
	visited := make([]bool, len(entries))
	var place func(int)
	place = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		for j, name := range names {
			if !visited[j] && strings.Contains(texts[i], name) {
				place(j)
			}
		}
		ordered = append(ordered, entries[i])
	}
	for i := range entries {
		place(i)
	}
	return ordered
}

// Short returns the commands of a menu that must be short.
func Short[T any](commands []Command[T]) []Command[T] {
	return slices.DeleteFunc(slices.Clone(commands), func(c Command[T]) bool { return c.Seldom })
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
		i = slices.IndexFunc(ours, func(c Command[T]) bool { return c.Name == short && short != Shell })
	}
	if i < 0 && !slices.Contains(theirs, name) {
		i = Index(ours, Prefix+name)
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

// InFull returns the command that a workflow's step means, which must name it in full. A step begins
// with the names of its Skills, each behind a slash.
func InFull[T any](ours []Command[T], name string) (Command[T], bool) {
	short, isFull := strings.CutPrefix(strings.ToLower(name), Prefix)
	command, found := Find(ours, nil, short)
	return command, found && isFull && short != Shell
}

// BesideSkills returns our commands under the names that they have beside the Skills of the workspace
// dir, and those in Ora's folders. OpenCode 2.x does not list Skills among its commands. It reads the disk.
func BesideSkills[T any](commands []Command[T], dir string, folders []string) []Command[T] {
	return beside(commands, Skills(dir, folders))
}

// Skills returns the names of those.
func Skills(dir string, folders []string) (names []string) {
	installed, _ := fs.Glob(os.DirFS(dir), ".opencode/skills/*/SKILL.md") // The pattern is valid.
	for _, file := range installed {
		names = append(names, path.Base(path.Dir(file)))
	}
	for _, folder := range folders {
		names = append(names, filepath.Base(folder))
	}
	return names
}

// SkillFolders returns those that Ora has named in the params that opened a session.
func SkillFolders(params json.RawMessage) []string {
	return schema.Read[[]string](json.RawMessage(rawjson.Value(params).Get("_meta", "ora/skillDirectories")))
}

// InACP is [Merge] for the entries of an available_commands_update.
func InACP[T any](theirs []json.RawMessage, ours []Command[T]) []json.RawMessage {
	return Merge(theirs, schema.Read[schema.Command], ours, func(c Command[T]) json.RawMessage {
		entry := schema.Command{Name: c.Name, Description: c.Description}
		if c.Hint != "" {
			entry.Input = &schema.CommandInput{Hint: c.Hint}
		}
		return json.RawMessage(rawjson.Encode(entry))
	})
}

// CheckCompact refuses a prompt that has words after [Compact], which OpenCode (1.19.5, 2.2.5) would drop.
func CheckCompact(m acp.Message) error {
	if slash, _ := prompt.Slashed(m); slash.Name != Compact || strings.TrimSpace(slash.Text) == "/"+Compact {
		return nil
	}
	return lang.Errorf("nothing was done, because OpenCode would ignore the words after `/compact`. " +
		"Say in a message what matters, then send `/compact` alone")
}

// Title names a chat that begins with the command, such as "Rescue: mend the build" or "Plan". A name is no
// word in other languages, so there it is what was typed, or without arguments what the command does.
func (c Command[T]) Title(arguments string) string {
	const longest = 60
	name := strings.TrimPrefix(c.Name, Prefix)
	title := wording.Capital(strings.ReplaceAll(name, "-", " "))
	switch isEnglish := lang.Current() == lang.English; {
	case c.Name == Shell:
		title = arguments
	case arguments != "" && isEnglish:
		title += ": " + arguments
	case arguments != "":
		title = "/" + name + " " + arguments
	case !isEnglish:
		title, _, _ = strings.Cut(cmp.Or(c.Description, "/"+name), " · ") // Its usage may follow.
	}
	return termtext.Brief(title, longest)
}
