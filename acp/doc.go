// Package acp carries Agent Client Protocol messages without re-encoding them.
//
// A [Message] is the bytes that a peer wrote, scanned once for validity and
// for its envelope. Ids, key order, escapes and the spelling of numbers survive
// a relay; only a message that has to change is edited, and only in the place
// that changes.
//
// A [Reader] gets messages out of a stream that may hold other things too. A
// [Client] makes calls of its own on a connection that it shares.
//
// The package knows no particular client or agent, and does not check payloads
// against the protocol's schema.
package acp

// The methods that a relay has reason to look at.
const (
	MethodInitialize        = "initialize"
	MethodSessionNew        = "session/new"
	MethodSessionLoad       = "session/load"
	MethodSessionResume     = "session/resume"
	MethodSessionFork       = "session/fork"
	MethodSessionList       = "session/list"
	MethodSessionClose      = "session/close"
	MethodSessionDelete     = "session/delete"
	MethodSetConfigOption   = "session/set_config_option"
	MethodSetMode           = "session/set_mode"
	MethodSetModel          = "session/set_model"
	MethodPrompt            = "session/prompt"
	MethodCancel            = "session/cancel"
	MethodUpdate            = "session/update"
	MethodRequestPermission = "session/request_permission"
	MethodCancelRequest     = "$/cancel_request"
)

// The kinds of session update in schema 1.6.0.
const (
	UpdateUserMessage  = "user_message_chunk"
	UpdateAgentMessage = "agent_message_chunk"
	UpdateAgentThought = "agent_thought_chunk"
	UpdateToolCall     = "tool_call"
	UpdateToolProgress = "tool_call_update"
	UpdatePlan         = "plan"
	UpdateCommands     = "available_commands_update"
	UpdateMode         = "current_mode_update"
	UpdateOptions      = "config_option_update"
	UpdateSessionInfo  = "session_info_update"
	UpdateUsage        = "usage_update"
)
