package sim

import (
	"encoding/json"
	"errors"
	"fmt"
)

// A message is any JSON-RPC message that the host sends.
type message struct {
	Error   *Error          `json:"error,omitempty"`
	ID      json.RawMessage `json:"id,omitempty"`
	JSONRPC string          `json:"jsonrpc"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  any             `json:"result,omitempty"`
}

// An Error is a JSON-RPC error.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

// Code returns the JSON-RPC code in err, or zero if it has none.
func Code(err error) int64 {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

var errMethodNotFound = &Error{Code: -32601, Message: "Method not found"}

// What the host sends in Ora's own protocol.
type (
	workspaceParams struct {
		Cwd         string `json:"cwd"`
		HostVersion string `json:"hostVersion,omitempty"` // in agent/start
	}
	discoverParams struct {
		Cwd             string          `json:"cwd"`
		Deadline        int64           `json:"deadline"`
		IncludeCommands bool            `json:"includeCommands"`
		Skills          json.RawMessage `json:"skills,omitempty"`
	}
	effectParams struct {
		ResourceIDs []string `json:"resourceIds"`
		TargetID    string   `json:"targetId"`
	}
	verifyParams struct {
		ConsumerRevisionID string `json:"consumerRevisionId"`
		Generation         int    `json:"generation"`
		ProjectionDigest   string `json:"projectionDigest"`
		TargetID           string `json:"targetId"`
	}
	storageResult struct {
		Bytes []byte `json:"bytes_base64"`
	}
)

// What the host sends in ACP.
type (
	sessionParams struct {
		SessionID string `json:"sessionId"`
	}
	openParams struct {
		Cwd        string      `json:"cwd"`
		MCPServers []MCPServer `json:"mcpServers"`
		SessionID  string      `json:"sessionId,omitempty"` // in session/load
	}
	optionParams struct {
		ConfigID  string `json:"configId"`
		SessionID string `json:"sessionId"`
		Value     string `json:"value"`
	}
	promptParams struct {
		Prompt    []textBlock `json:"prompt"`
		SessionID string      `json:"sessionId"`
	}
	textBlock struct {
		Text string `json:"text"`
		Type string `json:"type"`
	}
	permissionResult struct {
		Outcome struct {
			OptionID json.RawMessage `json:"optionId,omitempty"`
			Outcome  string          `json:"outcome"`
		} `json:"outcome"`
	}
)
