package v1

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// This file asks V1 what it has made of a workspace.

// listedAgent is an entry of GET /agent.
type listedAgent struct {
	Name       string   `json:"name"`
	Mode       string   `json:"mode"`
	Hidden     bool     `json:"hidden"`
	Model      modelRef `json:"model"`
	Variant    string   `json:"variant"`
	Permission []struct {
		Tool    string `json:"permission"`
		Pattern string `json:"pattern"`
		Effect  string `json:"action"`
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
			agent.Rules = append(agent.Rules, config.Permission(rule))
		}
		agents = append(agents, agent)
	}
	return agents, err
}

// settings is what GET /config says of models. The rest of it holds secrets.
type settings struct {
	Model     string              `json:"model"`
	Providers map[string]struct{} `json:"provider"`
}

// providerList is the answer to GET /config/providers.
type providerList struct {
	Providers []struct {
		ID string `json:"id"`
		// Source is "env" for a provider that only a variable has switched on.
		Source  string `json:"source"`
		Options struct {
			Key string `json:"apiKey"`
		} `json:"options"`
		Models map[string]struct {
			Limit opencode.Limits `json:"limit"`
		} `json:"models"`
	} `json:"providers"`
	// Best has a model for each provider.
	Best map[string]string `json:"default"`
}

// Defaults implements [opencode.Backend].
func (b *backend) Defaults(
	ctx context.Context, s opencode.Session, agent string,
) (defaults opencode.Defaults, err error) {
	agents, err := b.Agents(ctx, s)
	if err != nil {
		return defaults, err
	}
	i := slices.IndexFunc(agents, func(a opencode.Agent) bool { return a.Name == agent || agent == "" && a.Primary })
	if i >= 0 {
		defaults = opencode.Defaults{Agent: agents[i].Name, Model: agents[i].Model, Variant: agents[i].Variant}
	}
	set, err := get[settings](ctx, b.server, "/config", s.Dir)
	if err != nil {
		return defaults, err
	}
	list, err := get[providerList](ctx, b.server, "/config/providers", s.Dir)
	chosen := cmp.Or(set.Model, b.recentModel(list))
	defaults.Configured = chosen != ""
	defaults.Fallback = chosen
	var byVariable string
	for _, provider := range list.Providers {
		best := provider.ID + "/" + list.Best[provider.ID]
		// V1 takes the first provider, counting only those in the config if it has any.
		if _, configured := set.Providers[provider.ID]; configured || len(set.Providers) == 0 {
			defaults.Fallback = cmp.Or(defaults.Fallback, best)
		}
		switch {
		case provider.ID == opencode.FreeProvider && provider.Options.Key == "public":
			defaults.Keyless = true
		case provider.Source == "env":
			byVariable = cmp.Or(byVariable, best)
		default:
			defaults.Own = cmp.Or(defaults.Own, best)
		}
	}
	defaults.Own = cmp.Or(defaults.Own, byVariable)
	return defaults, err
}

// recentModel returns the latest model that was chosen in OpenCode's terminal and is still on offer.
func (b *backend) recentModel(list providerList) string {
	history, _ := config.ReadFile(b.recent) // There may be none.
	for _, recent := range schema.Read[struct{ Recent []modelRef }](history).Recent {
		for _, provider := range list.Providers {
			if _, offered := provider.Models[recent.ID]; offered && provider.ID == recent.Provider {
				return recent.Provider + "/" + recent.ID
			}
		}
	}
	return ""
}

// Limits implements [opencode.Backend].
func (b *backend) Limits(ctx context.Context, s opencode.Session) (map[string]opencode.Limits, error) {
	list, err := get[providerList](ctx, b.server, "/config/providers", s.Dir)
	limits := map[string]opencode.Limits{}
	for _, provider := range list.Providers {
		for id, model := range provider.Models {
			limits[provider.ID+"/"+id] = model.Limit
		}
	}
	return limits, err
}

// Servers implements [opencode.Backend].
func (b *backend) Servers(ctx context.Context, s opencode.Session) (servers []opencode.Server, err error) {
	byName, err := get[map[string]opencode.Server](ctx, b.server, "/mcp", s.Dir)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		server := byName[name]
		server.Name = name
		servers = append(servers, server)
	}
	return servers, err
}

// Sessions implements [opencode.Backend].
func (b *backend) Sessions(ctx context.Context, s opencode.Session, text string, limit int) ([]opencode.Stored, error) {
	query := url.Values{"scope": {"project"}, "roots": {"true"}, "search": {text}, "limit": {strconv.Itoa(limit)}}
	return get[[]opencode.Stored](ctx, b.server, "/session?"+query.Encode(), s.Dir)
}
