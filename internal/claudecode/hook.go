package claudecode

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime/debug"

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
		return answer{Notice: fmt.Sprintf("The opencode plugin could not read Claude Code's event (%v), and did nothing: update the plugin.", err)}
	}
	switch e.Name {
	case "UserPromptExpansion":
		if err := keepTyped(launcher.StateDir, e); err != nil {
			return block(fmt.Sprintf("/%s cannot run: %v", e.Command, err))
		}
	case "Stop":
		// A turn that only ran one of our slash commands has nothing of Claude's to review.
		if ours := forgetTyped(launcher.StateDir, e); !ours && !e.Continued {
			return runGate(ctx, launcher, e.Dir, gateLimit)
		}
	}
	return answer{}
}
