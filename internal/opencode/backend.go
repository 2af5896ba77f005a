package opencode

import (
	"cmp"
	"context"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// StopLimit is how long stopping a turn's work may take. The relay waits longer for a cancelled turn.
const StopLimit = 3 * time.Second

// A Backend is a generation's part in one `opencode acp`. It turns both of that process's streams
// into events, and carries out what is asked of it.
//
// Translate is for the ordering point. The other methods wait, and are safe for concurrent use. Those
// that need the CLI's own server work only if [Options.Watched] is set.
type Backend interface {
	// Translate says what a message of ACP's means. It changes nothing.
	Translate(root *live.Root, m acp.Message) live.Translation
	// Read is [live.Watcher.Read].
	Read(ctx context.Context) error

	// Open sends a request that opens a session. If that is refused and the backend knows why, the
	// error says so.
	Open(ctx context.Context, r *Request) (acp.Message, error)
	// Prompt has OpenCode work on a prompt, and returns the answer as it should have been.
	Prompt(ctx context.Context, r *Request) (acp.Message, error)
	// Reply answers a permission request past ACP, with the id of an option. After a refusal
	// with a reason, the model reads that and goes on.
	Reply(ctx context.Context, s Session, request, option, reason string) error
	// Interrupt stops a session's work, even between turns.
	Interrupt(ctx context.Context, s Session) error
	Delete(ctx context.Context, s Session) error
	// Warm loads a folder, and leaves no session.
	Warm(ctx context.Context, dir string) error
	// Ping fails if the CLI's own server cannot be reached. A session must have been opened.
	Ping(ctx context.Context) error

	Folder
	Transcript
}

// A Sharer is a [Backend] in whose process a job can have a session beside the chats.
type Sharer interface {
	// Create makes a session, of which ACP tells nothing until it is resumed.
	Create(ctx context.Context, dir, title string) (id string, err error)
	Confine(ctx context.Context, s Session, c Confinement) error
}

// Confinement keeps a session, and its subagents, from tools that the others have.
type Confinement struct {
	// Hidden names MCP servers.
	Hidden []string `json:"hidden"`
	// Only, if set, has all of the session's tools. No other session gets them.
	Only *ToolServer `json:"only,omitempty"`
}

// ToolServer is an MCP server of ours, which keeps no state.
type ToolServer struct {
	Name    string            `json:"name"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

// Folder tells how OpenCode has understood a workspace that it has loaded.
type Folder interface {
	// Faults returns what it has passed over in the config.
	Faults(ctx context.Context, dir string) ([]config.Fault, error)
	// Agents returns the default one first. The session's id may be "".
	Agents(ctx context.Context, s Session) ([]Agent, error)
	// Defaults returns those of an agent, or with "" of the default agent.
	Defaults(ctx context.Context, s Session, agent string) (Defaults, error)
	// Limits returns those of each model.
	Limits(ctx context.Context, s Session) (map[string]Limits, error)
	// Servers returns the MCP servers.
	Servers(ctx context.Context, s Session) ([]Server, error)
	// Sessions returns the latest of the project's whose titles have some text, without subagents'.
	Sessions(ctx context.Context, s Session, text string, limit int) ([]Stored, error)
}

// Transcript reads and changes what OpenCode has stored of a session.
type Transcript interface {
	// History is [Process.History], for an id that has been checked.
	History(ctx context.Context, s Session) ([]Utterance, error)
	Spending(ctx context.Context, s Session) (Spending, error)
	// Reverter returns one that must be closed.
	Reverter(ctx context.Context, s Session) (Reverter, error)
	// Refused returns the pieces of the latest request, if the provider refused it for its
	// content. Kind is OpenCode's name for the turn's error, or [schema.StopRefusal].
	Refused(ctx context.Context, s Session, kind string) ([]Piece, error)
	// Replace has the model get each piece's Text in its place from now on.
	Replace(ctx context.Context, s Session, pieces []Piece) error
}

// Session names a session, and its workspace.
type Session struct{ ID, Dir string }

// Request is one of the client's, on its way to a process.
type Request struct {
	acp.Message
	Dir string
	// Root is nil for a session that does not exist yet.
	Root *live.Root
	// Send passes a message on in the request's place, and returns the answer. Call it once at most.
	Send func(acp.Message) acp.Message
	// Retire has the process replaced once its work is done.
	Retire func(reason string)
	// ShowsHistory and Unattended describe the client.
	ShowsHistory, Unattended bool

	// The rest are for a prompt. Options are the session's model, effort and agent.
	Options schema.Session
	// Release lets the session's later requests pass a prompt that will not be sent.
	Release func()
	// Lists reports whether the session has a slash command. It may wait for the session's first menu.
	Lists func(command string) bool
	// Connected is set if the event stream is open.
	Connected bool
	// Servers are the session's own MCP servers. The prompt is of no use without Required, if that is not "".
	Servers  []string
	Required string
	// Skills are Ora's. SkillsChanged is set if those in the workspace have since the session's last prompt.
	Skills        []Skill
	SkillsChanged bool
}

// Answer returns the answer to a prompt whose work has ended so.
func (r *Request) Answer(end *event.Ended) acp.Message {
	if end.Err != nil {
		return r.Fail(end.Err)
	}
	return r.Reply(schema.TurnEnd{StopReason: cmp.Or(end.Stop, schema.StopEndTurn)})
}

// Piece is something that the model is sent of a prompt or of a tool's result.
type Piece struct {
	ID string `json:"id"`
	// Media is the type of an attachment, and "" for text.
	Media string `json:"media"`
	Text  string `json:"text"`
	// Tool is set for a piece of a tool's result.
	Tool bool `json:"tool"`
	// Fresh is set if the model has not replied to anything since.
	Fresh bool `json:"fresh"`
}

// ConfigError is a refusal to open a session that the backend has traced to a config.
type ConfigError struct{ Cause error }

func (e *ConfigError) Error() string { return e.Cause.Error() }
func (e *ConfigError) Unwrap() error { return e.Cause }
