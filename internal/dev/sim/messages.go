package sim

import (
	"bytes"
	"encoding/json"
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

// encode leaves <, > and & alone, as Ora does.
func (m message) encode() ([]byte, error) {
	m.JSONRPC = "2.0"
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(m)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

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
