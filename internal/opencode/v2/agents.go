package v2

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// listAttempts covers V2 giving up on its own start, as it does after five
// seconds on a busy machine.
const listAttempts = 4

// listedAgent is an entry of `opencode debug agents`.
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

func (rules) ListAgents(ctx context.Context, l *opencode.Launcher, cli locate.CLI, dir string) (agents []opencode.Agent, err error) {
	list := opencode.Subcommand{
		Options: opencode.Options{Dir: dir, NoHistory: true, NoMCP: true},
		Args:    []string{"debug", "agents", standalone},
	}
	var listed []listedAgent
	for range listAttempts {
		err = l.Run(ctx, cli, list, func(stdout io.Reader) error { return json.NewDecoder(stdout).Decode(&listed) })
		if err == nil || !strings.Contains(err.Error(), "did not finish activating") {
			break
		}
	}
	for _, a := range listed {
		agent := opencode.Agent{Name: a.ID, Internal: a.Hidden && a.Mode == "primary"}
		if a.Model.Provider != "" {
			agent.Model = a.Model.Provider + "/" + a.Model.ID
		}
		for _, rule := range a.Permissions {
			agent.Rules = append(agent.Rules, config.Permission{Tool: rule.Action, Pattern: rule.Resource, Denied: rule.Effect == "deny"})
		}
		agents = append(agents, agent)
	}
	return agents, err
}
