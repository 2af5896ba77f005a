package v2

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// listAttempts covers V2 giving up on its own start, as it does after five
// seconds on a busy machine.
const listAttempts = 4

// listedAgent is an entry of `opencode debug agents`.
type listedAgent struct {
	ID          string                   `json:"id"`
	Mode        string                   `json:"mode"`
	Hidden      bool                     `json:"hidden"`
	Model       modelRef                 `json:"model"`
	Permissions []config.PermissionEntry `json:"permissions"`
}

func (rules) ListAgents(ctx context.Context, l *opencode.Launcher, dir string) (agents []opencode.Agent, err error) {
	list := opencode.Subcommand{
		Options: opencode.Options{Dir: dir, NoHistory: true, NoMCP: true},
		Args:    []string{"debug", "agents", standalone},
	}
	var listed []listedAgent
	for range listAttempts {
		err = l.Run(ctx, list, func(stdout io.Reader) error { return json.NewDecoder(stdout).Decode(&listed) })
		if err == nil || !strings.Contains(err.Error(), "did not finish activating") {
			break
		}
	}
	for _, a := range listed {
		agent := opencode.Agent{Name: a.ID, Internal: a.Hidden && a.Mode == "primary"}
		if a.Model.Provider != "" {
			agent.Model = a.Model.Provider + "/" + a.Model.ID
		}
		for _, entry := range a.Permissions {
			agent.Rules = append(agent.Rules, entry.Permission())
		}
		agents = append(agents, agent)
	}
	return agents, err
}
