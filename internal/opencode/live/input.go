package live

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Target is a file that a call of an editing tool names.
type Target struct {
	Path string
	// IsDeleted is set if the call only deletes it.
	IsDeleted bool
}

var patchHeader = regexp.MustCompile(`(?m)^\s*\*\*\* (Add File|Update File|Delete File|Move to): *(.*\S)`)

// Targets returns those of a call in dir, by a user whose home is given.
func Targets(input rawjson.Value, dir, home string) (targets []Target) {
	add := func(path string, isDeleted bool) {
		targets = append(targets, Target{filepath.Clean(absolute(dir, path)), isDeleted})
		// Some tools take "~" for the home folder, and others for a folder of that name.
		if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
			targets = append(targets, Target{filepath.Join(home, rest), isDeleted})
		}
	}
	if path := pathIn(input); path != "" {
		add(path, false)
	}
	for _, header := range patchHeader.FindAllStringSubmatch(input.Get("patchText").Text(), -1) {
		add(header[2], header[1] == "Delete File")
	}
	return targets
}

// Command is what a call that may change any file is to run.
type Command struct {
	// Text is all of the input, if the tool is no shell.
	Text, Dir string
	// IsDetached is set if it goes on after the call has returned.
	IsDetached bool
}

// CommandIn returns that of a call in dir.
func CommandIn(input rawjson.Value, dir string) Command {
	return Command{
		Text:       cmp.Or(input.Get("command").Text(), string(input), "{}"),
		Dir:        absolute(dir, input.Get("workdir").Text()),
		IsDetached: string(input.Get("background")) == "true",
	}
}
