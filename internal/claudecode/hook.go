package claudecode

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// event is what Claude Code gives a hook.
type event struct {
	Name       string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Prompt     string `json:"prompt_id"`
	Transcript string `json:"transcript_path"`
	Dir        string `json:"cwd"`

	// Of UserPromptExpansion.
	Command   string `json:"command_name"`
	Arguments string `json:"command_args"`
	// Continued is set in a Stop that follows one which a hook blocked.
	Continued bool `json:"stop_hook_active"`
}

// answer is what a hook prints. The zero value lets Claude Code go on in silence.
type answer struct {
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Notice is shown to the user, and not to Claude.
	Notice string `json:"systemMessage,omitempty"`
}

func block(reason string) answer { return answer{Decision: "block", Reason: reason} }

// Hook answers one event from Claude Code. The process must then exit with status 0,
// because Claude Code reads 2 as "block".
func Hook(ctx context.Context, launcher *opencode.Launcher, input io.Reader, output io.Writer) {
	debug.SetTraceback("crash") // A panic in any goroutine would otherwise exit with 2.
	if a := handle(ctx, launcher, input); a != (answer{}) {
		fmt.Fprintf(output, "%s\n", rawjson.Encode(a))
	}
}

func handle(ctx context.Context, launcher *opencode.Launcher, input io.Reader) answer {
	var e event
	content, err := io.ReadAll(io.LimitReader(input, longestLine))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &e)
	}
	if err != nil {
		return answer{
			Notice: fmt.Sprintf("The opencode plugin could not read Claude Code's event (%v), and did nothing: "+
				"update the plugin.", err),
		}
	}
	switch e.Name {
	case "UserPromptExpansion":
		if err := keepTyped(launcher.StateDir, e); err != nil {
			return block(fmt.Sprintf("/%s cannot run: %v", e.Command, err))
		}
	case "UserPromptSubmit":
		return beginTurn(ctx, launcher, e)
	case "Stop":
		// A turn that only ran one of our slash commands has nothing of Claude's to review.
		ours := forgetTyped(launcher.StateDir, e)
		return endTurn(ctx, launcher, e, !ours && !e.Continued)
	}
	return answer{}
}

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
