package v1

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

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

// modelHistory is the file in which OpenCode's terminal keeps the user's choices.
type modelHistory struct {
	Recent []modelRef `json:"recent"`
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
	history, _ := config.ReadFile(filepath.Join(b.stateHome, "opencode", "model.json")) // There may be none.
	for _, recent := range schema.Read[modelHistory](history).Recent {
		for _, provider := range list.Providers {
			if _, offered := provider.Models[recent.ID]; offered && provider.ID == recent.Provider {
				return recent.Provider + "/" + recent.ID
			}
		}
	}
	return ""
}
