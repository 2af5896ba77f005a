package opencode

import (
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// Agent is an agent or a subagent, OpenCode's own or the user's.
type Agent struct {
	Name string
	// Model is its own, as provider/model, or "".
	Model string
	// Internal is set for those that OpenCode uses only for titles and summaries.
	Internal bool
	// Rules are its permissions. The last one that matches counts.
	Rules []config.Permission
}

// ProviderOf returns the provider of a model's id.
func ProviderOf(model string) string {
	provider, _, _ := strings.Cut(model, "/")
	return provider
}
