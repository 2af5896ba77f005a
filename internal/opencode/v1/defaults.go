package v1

import (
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
		ID     string `json:"id"`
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

// Defaults implements [opencode.Driver].
func (d *driver) Defaults(ctx context.Context, dir, _, agent string) (defaults opencode.Defaults, err error) {
	agents, err := get[[]listedAgent](ctx, d.server, "/agent", dir)
	if err != nil {
		return defaults, err
	}
	// The default agent is listed first.
	if i := slices.IndexFunc(agents, func(a listedAgent) bool {
		return a.Name == agent || agent == "" && a.Mode != "subagent" && !a.Hidden
	}); i >= 0 {
		defaults = opencode.Defaults{Agent: agents[i].Name, Model: agents[i].Model.Provider + "/" + agents[i].Model.ID, Variant: agents[i].Variant}
	}
	defaults.Fallback, err = d.fallbackModel(ctx, dir)
	return defaults, err
}

// fallbackModel is the config's, or else the latest that was chosen in the terminal, or
// else the best of the first provider, counting only those in the config if it has any.
func (d *driver) fallbackModel(ctx context.Context, dir string) (string, error) {
	set, err := get[settings](ctx, d.server, "/config", dir)
	if err != nil || set.Model != "" {
		return set.Model, err
	}
	list, err := get[providerList](ctx, d.server, "/config/providers", dir)
	history, _ := config.ReadFile(filepath.Join(d.stateHome, "opencode", "model.json")) // There may be none.
	for _, recent := range schema.Read[modelHistory](history).Recent {
		for _, provider := range list.Providers {
			if _, offered := provider.Models[recent.ID]; offered && provider.ID == recent.Provider {
				return recent.Provider + "/" + recent.ID, nil
			}
		}
	}
	for _, provider := range list.Providers {
		if _, configured := set.Providers[provider.ID]; configured || len(set.Providers) == 0 {
			return provider.ID + "/" + list.Best[provider.ID], nil
		}
	}
	return "", err
}
