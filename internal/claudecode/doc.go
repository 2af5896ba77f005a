// Package claudecode is our side of Claude Code: its transcripts, which
// [Transfer] turns into OpenCode sessions, and the hooks of the plugin in the
// folder plugin.
//
// What a user types after a slash command reaches us through a hook, as JSON,
// and is kept until Claude runs the command's one fixed shell line. So it is
// never part of a shell line, and no model retypes it.
package claudecode
