package v1

import (
	"context"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// listedAgent is an entry of GET /agent.
type listedAgent struct {
	Name       string   `json:"name"`
	Mode       string   `json:"mode"`
	Hidden     bool     `json:"hidden"`
	Model      modelRef `json:"model"`
	Variant    string   `json:"variant"`
	Permission []struct {
		Permission string `json:"permission"`
		Pattern    string `json:"pattern"`
		Action     string `json:"action"`
	} `json:"permission"`
}

// Agents implements [opencode.Backend].
func (b *backend) Agents(ctx context.Context, s opencode.Session) (agents []opencode.Agent, err error) {
	listed, err := get[[]listedAgent](ctx, b.server, "/agent", s.Dir)
	for _, a := range listed {
		agent := opencode.Agent{
			Name:     a.Name,
			Internal: a.Hidden && a.Mode == "primary",
			Primary:  !a.Hidden && a.Mode != "subagent",
			Variant:  a.Variant,
		}
		if a.Model.Provider != "" {
			agent.Model = a.Model.Provider + "/" + a.Model.ID
		}
		for _, rule := range a.Permission {
			agent.Rules = append(agent.Rules, config.Permission{
				Tool:    rule.Permission,
				Pattern: rule.Pattern,
				Effect:  rule.Action,
			})
		}
		agents = append(agents, agent)
	}
	return agents, err
}
