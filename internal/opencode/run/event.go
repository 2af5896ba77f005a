package run

import "github.com/ora-space/opencode-agent/internal/relay/present"

// Event is an [Opened], [Text], [Reasoning], [Tool], [Retry], [Warning] or
// [Decision], or what one of [Request.Features] has emitted. Its strings are the
// model's or the provider's: pass them through termtext before printing.
type Event any

// Opened comes first, just before the prompt is sent.
type Opened struct {
	Session string
	Model   string
	Resumed bool
}

// Text is the next piece of the answer. The pieces add up to [Result.Text].
type Text string

// Reasoning is the next piece of the model's thoughts.
type Reasoning string

// Tool is a tool call of the session's own, once as it starts and once as it ends.
type Tool struct {
	ID   string
	Name string
	// Detail is the most telling argument, such as a path or a command.
	Detail string
	Status string
}

// The values of [Tool.Status].
const (
	ToolRunning   = "running"
	ToolCompleted = "completed"
	ToolFailed    = "failed"
)

// Retry says that the provider failed, and when it will be tried again.
type Retry = present.Retry

// Warning is a fault that the run goes on in spite of, such as a broken config.
type Warning string

// Permission is something that the model, or a subagent, asks to do.
type Permission struct {
	// Kind is ACP's kind of tool, such as "read", "edit" or "execute".
	Kind string
	// Title says what exactly, such as the command.
	Title string
	// Inside says that it concerns files, and only those of the workspace.
	Inside bool
}

// Decision is the answer that a permission request got.
type Decision struct {
	Permission
	Allowed bool
}
