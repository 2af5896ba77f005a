package claudecode

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

const (
	commandPrefix = "opencode:"
	stateFolder   = "claude-code"
	// typedKeptFor expires the command of an interrupted turn, for which no Stop hook runs.
	typedKeptFor = 24 * time.Hour
)

// Typed is a slash command of ours, kept until its turn ends.
type Typed struct {
	// Command comes without the slash and the plugin's name.
	Command    string    `json:"command"`
	Arguments  string    `json:"arguments"`
	Transcript string    `json:"transcript"`
	Prompt     string    `json:"prompt"`
	At         time.Time `json:"at"`
}

type typedBySession map[string]Typed

func typedFile(stateDir string) state.File[typedBySession] {
	return state.File[typedBySession]{Path: filepath.Join(stateDir, stateFolder, "typed.json"), Format: 1}
}

// TypedIn returns the command that the user has just typed in a session.
func TypedIn(stateDir, session, command string) (Typed, error) {
	all, err := typedFile(stateDir).LoadOrZero()
	if err != nil {
		return Typed{}, err
	}
	if typed, ok := all[session]; ok && typed.Command == command {
		return typed, nil
	}
	return Typed{}, fmt.Errorf("the user has not typed /%s%s in this turn, or the plugin's hooks did not run: "+
		"check that hooks are enabled and Claude Code is up to date, and type it again", commandPrefix, command)
}

func keepTyped(stateDir string, e event) error {
	command, ours := strings.CutPrefix(e.Command, commandPrefix)
	if !ours {
		return nil
	}
	return typedFile(stateDir).Update(func(all *typedBySession) error {
		kept := typedBySession{}
		maps.Copy(kept, *all)
		maps.DeleteFunc(kept, func(_ string, t Typed) bool { return time.Since(t.At) > typedKeptFor })
		kept[e.Session] = Typed{command, e.Arguments, e.Transcript, e.Prompt, time.Now()}
		*all = kept
		return nil
	})
}

// forgetTyped reports whether the turn that ends with e was a command's. Faults
// in the file are left for the next command to report.
func forgetTyped(stateDir string, e event) bool {
	all, _ := typedFile(stateDir).LoadShared()
	typed, ok := all[e.Session]
	if ok {
		_ = typedFile(stateDir).Update(func(all *typedBySession) error {
			delete(*all, e.Session)
			return nil
		})
	}
	return ok && typed.Prompt == e.Prompt
}
