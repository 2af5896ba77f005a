// Package schema has Go types for the parts of ACP's payloads that we read or
// write. They leave out the rest, so a relayed message is never rebuilt from
// them: it is edited in place with acp.Message.With.
package schema

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// SessionRef names a session: the params of session/close and others.
type SessionRef struct {
	SessionID string `json:"sessionId"`
}

// SubagentRef is how an extension's notification about a subagent names the
// client's session.
type SubagentRef struct {
	Root string `json:"rootSessionId"`
}

// OpenSession is the params of session/new, session/load and session/resume.
type OpenSession struct {
	SessionID  string            `json:"sessionId,omitempty"`
	Cwd        string            `json:"cwd"`
	MCPServers []json.RawMessage `json:"mcpServers"`
	Folders    []string          `json:"additionalDirectories,omitempty"`
}

// ServersKey is the same for equal sets of MCP servers, however they are written.
func (o OpenSession) ServersKey() string {
	var servers []string
	for _, server := range o.MCPServers {
		servers = append(servers, string(rawjson.Encode(Read[any](server)))) // With sorted keys.
	}
	slices.Sort(servers)
	return strings.Join(servers, "")
}

// InDir returns the params that open a session in dir, with no MCP servers.
// An empty id is for session/new.
func InDir(dir, id string) OpenSession {
	return OpenSession{SessionID: id, Cwd: dir, MCPServers: []json.RawMessage{}}
}

// MCPServer is an entry of [OpenSession.MCPServers], with the fields of one that
// is reached over HTTP.
type MCPServer struct {
	Type    string   `json:"type"`
	Name    string   `json:"name"`
	URL     string   `json:"url"`
	Headers []Header `json:"headers"`
}

// Header is an HTTP header.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Session is the result of opening a session or setting one of its options.
type Session struct {
	SessionID string   `json:"sessionId"`
	Options   []Option `json:"configOptions"`
}

// Option returns the session's option of that category, or a zero Option.
func (s Session) Option(category string) Option {
	for _, option := range s.Options {
		if option.Category == category {
			return option
		}
	}
	return Option{}
}

// Option is one of a session's settings.
type Option struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Category string `json:"category,omitempty"`
	Type     string `json:"type"`
	// Current is a string, unless the option is a switch.
	Current any      `json:"currentValue"`
	Choices []Choice `json:"options"`
}

// Offered lists what can be chosen, in groups too.
func (o Option) Offered() (all []Choice) {
	for _, choice := range o.Choices {
		if choice.Value != "" { // A group has no value.
			all = append(all, choice)
		}
		all = append(all, Option{Choices: choice.Group}.Offered()...)
	}
	return all
}

// Values lists the values of [Option.Offered].
func (o Option) Values() (values []string) {
	for _, choice := range o.Offered() {
		values = append(values, choice.Value)
	}
	return values
}

// Categories of [Option].
const (
	CategoryModel  = "model"
	CategoryEffort = "thought_level"
	CategoryMode   = "mode"
)

// Choice is a value that an [Option] offers, or a group of them.
type Choice struct {
	Value       string   `json:"value"`
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Group       []Choice `json:"options,omitempty"`
}

// SetOption is the params of session/set_config_option.
type SetOption struct {
	SessionID string `json:"sessionId"`
	ConfigID  string `json:"configId"`
	Value     any    `json:"value"`
}

// OptionsUpdate is a config_option_update, or the options in a result.
type OptionsUpdate struct {
	Kind    string          `json:"sessionUpdate"`
	Options json.RawMessage `json:"configOptions"`
}

// ModeUpdate is a current_mode_update.
type ModeUpdate struct {
	Kind string `json:"sessionUpdate"`
	Mode string `json:"currentModeId"`
}

// CommandsUpdate is an available_commands_update. C is [Command], or raw JSON to
// keep every field.
type CommandsUpdate[C any] struct {
	Commands []C `json:"availableCommands"`
}

// Command is an entry of a session's slash menu.
type Command struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Input       *CommandInput `json:"input,omitempty"`
}

// CommandInput describes what follows a command's name.
type CommandInput struct {
	Hint string `json:"hint"`
}

// Implementation names one end of a connection.
type Implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Greeting is the result of initialize.
type Greeting struct {
	Agent        Implementation `json:"agentInfo"`
	Capabilities struct {
		// Session has an entry for each optional method, such as "resume".
		Session map[string]json.RawMessage `json:"sessionCapabilities"`
	} `json:"agentCapabilities"`
}

// OnMismatch is told of JSON that does not fit its type. Tests make that a failure.
var OnMismatch = func(err error) { slog.Warn("a message has a member of an unexpected type", "error", err) }

// Read returns as much of a T as data holds, which may be nothing. A member of the wrong type is
// logged, and reads as absent: whoever the message is for will judge it, not the relay.
func Read[T any](data json.RawMessage) (value T) {
	if err := json.Unmarshal(data, &value); err != nil && len(data) > 0 {
		OnMismatch(fmt.Errorf("reading %T: %w", value, err))
	}
	return value
}

// ReadUpdate is [Read] for the update in the params of a session/update.
func ReadUpdate[T any](params json.RawMessage) T {
	return Read[struct {
		Update T `json:"update"`
	}](params).Update
}
