package v2

import (
	"context"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// listedAgent is an entry of the plugin's /agents.
type listedAgent struct {
	ID          string   `json:"id"`
	Mode        string   `json:"mode"`
	Hidden      bool     `json:"hidden"`
	Model       modelRef `json:"model"`
	Permissions []struct {
		Action   string `json:"action"`
		Resource string `json:"resource"`
		Effect   string `json:"effect"`
	} `json:"permissions"`
}

// Agents implements [opencode.Backend].
func (b *backend) Agents(ctx context.Context, s opencode.Session) (agents []opencode.Agent, err error) {
	var listed []listedAgent
	err = b.call(ctx, "/agents", map[string]string{"sessionID": s.ID, "directory": s.Dir}, &listed)
	for _, a := range listed {
		agent := opencode.Agent{
			Name:     a.ID,
			Internal: a.Hidden && a.Mode == "primary",
			Primary:  !a.Hidden && a.Mode != "subagent",
		}
		if a.Model.Provider != "" {
			agent.Model = a.Model.Provider + "/" + a.Model.ID
		}
		for _, rule := range a.Permissions {
			agent.Rules = append(agent.Rules, config.Permission{
				Tool:    rule.Action,
				Pattern: rule.Resource,
				Effect:  rule.Effect,
			})
		}
		agents = append(agents, agent)
	}
	return agents, err
}
