package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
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

func (r rules) ListAgents(ctx context.Context, l *opencode.Launcher, cli locate.CLI, dir string) (agents []opencode.Agent, err error) {
	p, err := l.Start(ctx, opencode.Options{Dir: dir, NoHistory: !r.NeedsDatabase(l.DatabaseEnv(cli)), NoMCP: true})
	if err != nil {
		return nil, err
	}
	defer p.Stop(time.Second)
	d, ok := p.Driver.(*driver)
	if !ok {
		return nil, lang.Errorf("OpenCode was replaced by version %s meanwhile", p.CLI.Version)
	}
	var listed []listedAgent
	err = d.server.Call(ctx, http.MethodGet, "/agent", dir, nil, &listed)
	for _, a := range listed {
		agent := opencode.Agent{Name: a.Name, Internal: a.Hidden && a.Mode == "primary"}
		if a.Model.Provider != "" {
			agent.Model = a.Model.Provider + "/" + a.Model.ID
		}
		for _, rule := range a.Permission {
			agent.Rules = append(agent.Rules, config.Permission{Tool: rule.Permission, Pattern: rule.Pattern, Denied: rule.Action == "deny"})
		}
		agents = append(agents, agent)
	}
	return agents, err
}
