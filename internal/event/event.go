// Package event is the one account of what happens in a chat.
//
// A generation of OpenCode turns both of its streams into events, and the chat adds a few of its
// own. [State.Apply] takes each in, and a view shows what that returns. Nothing here does I/O.
package event

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// Event is one of the types in this file. The linter checks that a switch over them is complete.
//
//sumtype:decl
type Event interface {
	Head() *Header
	sealed()
}

// Header is what all events have.
type Header struct {
	// Session is the one that the event is about. It may be "" for the client's own.
	Session string
	// Agent is that session, once [State.Apply] has looked it up.
	Agent *Agent
	// Source is the message of ACP's that tells of the event, if there is one. A view passes it
	// on with as few changes as it can.
	Source acp.Message
}

// Head returns h.
func (h *Header) Head() *Header { return h }

// Opened says that the client is given the session anew, perhaps with its history.
type Opened struct {
	Header
	Dir, Model string
	Resumed    bool
}

// TurnStarted says that a prompt of the client's is being served.
type TurnStarted struct {
	Header
	// Workflow is set for a step of one of Ora's workflows, whose answer a program reads.
	Workflow bool
}

// TurnEnded comes just before the prompt's answer.
type TurnEnded struct {
	Header
	// Failure is nil unless that answer is an error which the user should be told of.
	Failure *Failure
}

// Found introduces a subagent's session.
type Found struct {
	Header
	Parent string
	// Kind is the agent's name in OpenCode, such as "explore", or "" if that is unknown.
	Kind string
}

// Started says that the session or a subagent has begun to work.
type Started struct {
	Header
	// Call is the tool call that has handed a subagent its task, or "" if there is none.
	Call string
	// Background is set if that call does not wait for the subagent.
	Background bool
	// Direct is set if OpenCode itself tells the client of the subagent's work.
	Direct bool
}

// Ended says that the session or a subagent has stopped working.
type Ended struct {
	Header
	Outcome Outcome
	// Reason says why it has failed.
	Reason string
	// Stop or Err is how ACP would have ended a prompt after this work.
	Stop string
	Err  *acp.Error
}

// Outcome is how work has ended.
type Outcome string

// The outcomes.
const (
	Completed   Outcome = "completed"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Work tells of something else that needs OpenCode's process, such as a command in the background.
// No turn waits for it.
type Work struct {
	Header
	ID string
	// Over says that it has ended, and ReplyFollows that the model is then told so.
	Over, ReplyFollows bool
}

// StepStarted says that the model is asked. The step lasts until the tools that it calls have run.
type StepStarted struct {
	Header
	Model string
}

// StepEnded has the outcome of a step.
type StepEnded struct {
	Header
	// Finish is the provider's reason, which is usually one of the Finish constants.
	Finish string
	Usage  schema.Usage
	// Model is set by [State.Apply].
	Model string
	// Productive is set by [State.Apply] if the step has given an answer, or learned something from a tool.
	Productive bool
}

// The usual reasons for the end of a step.
const (
	FinishStop   = "stop"
	FinishTools  = "tool-calls"
	FinishLength = "length"
	FinishError  = "error"
)

// Activity is a sign of life within a step, as OpenCode's event stream tells it. It is never shown.
type Activity struct {
	Header
	// Answer is set for words that are part of an answer, and Chunk if ACP sends them too.
	Answer, Chunk bool
	// Call and Status tell how far a tool call has come. While it is pending, the model is writing it.
	Call, Status string
	Facts
}

// Text is a piece of an answer or of a thought. Of a subagent's, [State.Apply] returns only whole ones.
type Text struct {
	Header
	// Part is the same for all pieces of one text.
	Part    string
	Text    string
	Thought bool
	// Whole is set if Text replaces the earlier pieces, some of which may have been missed.
	Whole bool
}

// Call is a tool call, or a change in one. It always has a Source.
type Call struct {
	Header
	// Change is the update in Source.
	Change schema.ToolCall
	Facts
	// ProviderID is the id that OpenCode knows. The one in Change is unique in the session.
	ProviderID string
	// First is set if the call is new, and Began when it has just begun to run.
	First, Began bool
}

// Set changes a field of the update.
func (c *Call) Set(field string, value any) {
	c.Source = c.Source.With(value, "params", "update", field)
	c.Change = schema.ReadUpdate[schema.ToolCall](c.Source.Body())
}

// Facts is all that is known of a tool call so far, in the same words for any generation.
type Facts struct {
	// Tool is its name, and Kind one of ACP's or [KindTodo].
	Tool, Kind string
	Title      string
	Input      json.RawMessage
	// Detail is the most telling argument, such as a path or a command.
	Detail string
	// Paths are the files that it names.
	Paths []string
	// MayWrite is set if only a look at the files can tell what it has changed.
	MayWrite bool
	// Refused is set if it has failed for want of a permission.
	Refused bool
	// Exit is a command's status.
	Exit  int
	Todos []schema.PlanEntry
	// Subagent is the session that it has started. Answer is that subagent's, and Outcome is set
	// if the subagent's work has ended with the call.
	Subagent, Answer string
	Outcome          Outcome
}

// KindTodo is the kind of the tool that writes a to-do list.
const KindTodo = "todo"

// Retry says that the provider has failed, and that Attempt will be made at Next.
type Retry struct {
	Header
	Message string
	Attempt int
	Next    time.Time
}

// RetryEnded says that the wait for the provider is over.
type RetryEnded struct {
	Header
	// GivenUp is set if no attempt follows.
	GivenUp bool
}

// Compaction tells how far OpenCode has come in replacing the conversation by a summary.
type Compaction struct {
	Header
	// Status is "started", "completed" or "failed". It is "" if only the Summary is new.
	Status         string
	Summary, Error string
	Usage          schema.Usage
}

// Title is the session's. Guess is set for one of ours, which stands in until the model has made one.
type Title struct {
	Header
	Title string
	Guess bool
}

// PermissionAsked says that a tool call waits for the user's permission. Without a Source, ACP
// has not asked the client, and OpenCode knows the request by its ID.
type PermissionAsked struct {
	Header
	ID   string
	Call schema.ToolCall
	// Wish is known only of a request that the event stream has told. AlsoByACP is set if ACP makes
	// that request too, which it is told of only for a client that cannot be asked by ACP.
	Wish      Wish
	AlsoByACP bool
	// Granted is set if the user has already allowed it for good.
	Granted bool
	// Card is the id under which the call is shown, and Stale is set if the call has been refused
	// meanwhile. [State.Apply] sets both.
	Card  string
	Stale bool
}

// Wish is what a request is for, in the terms of OpenCode's rules.
type Wish struct {
	Permission string
	// Subjects are what the rules are matched against, such as a path or each part of a command.
	// Always has the patterns that OpenCode proposes for a lasting grant.
	Subjects, Always []string
	// Diff is that of an edit.
	Diff string
}

// Pause says that the client's turn ends with a question, while OpenCode's waits for the answer.
type Pause struct {
	Header
	// Markdown is the question. It is "" once the next prompt has come, and the turn goes on.
	Markdown string
}

// PermissionAnswered says that a request is settled, by anybody.
type PermissionAnswered struct {
	Header
	ID      string
	Allowed bool
	// Grants are what the answer allows from now on, if OpenCode would forget that.
	Grants []Grant
	// Kind and Title say what was asked, where a run has answered for its user.
	Kind, Title string
}

// Grant is a kind of request, and a pattern of its subjects.
type Grant struct{ Permission, Pattern string }

// Message is a paragraph of Markdown from us. The model never sees it.
type Message struct {
	Header
	// ID joins the paragraphs of one message.
	ID, Markdown string
}

// Notice tells the user something beside the model's answer.
type Notice struct {
	Header
	Level       Level
	Title, Text string
}

// Level says how much a [Notice] matters.
type Level int

// The levels.
const (
	// Info need not be noticed.
	Info Level = iota
	// Mode names the agent that answers, for a client that shows it nowhere else.
	Mode
	// Warning is a fault that the turn goes on in spite of.
	Warning
	// Remark must be read before the answer. It has only a title, which may hold code spans.
	Remark
)

// Progress is work of ours that takes a while. Each with the same ID changes the fields that are set.
type Progress struct {
	Header
	ID, Status  string
	Title, Text string
}

// NewID returns an id for a card or a message of ours.
func NewID() string { return schema.OwnPrefix + strings.ToLower(rand.Text()[:12]) }

// Each kind has this method of its own, so that a bare [Header] is no [Event].

func (*Opened) sealed()             {}
func (*TurnStarted) sealed()        {}
func (*TurnEnded) sealed()          {}
func (*Found) sealed()              {}
func (*Started) sealed()            {}
func (*Ended) sealed()              {}
func (*Work) sealed()               {}
func (*StepStarted) sealed()        {}
func (*StepEnded) sealed()          {}
func (*Activity) sealed()           {}
func (*Text) sealed()               {}
func (*Call) sealed()               {}
func (*Retry) sealed()              {}
func (*RetryEnded) sealed()         {}
func (*Compaction) sealed()         {}
func (*Title) sealed()              {}
func (*PermissionAsked) sealed()    {}
func (*PermissionAnswered) sealed() {}
func (*Pause) sealed()              {}
func (*Message) sealed()            {}
func (*Notice) sealed()             {}
func (*Progress) sealed()           {}
