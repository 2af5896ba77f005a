package v1

import (
	"cmp"
	"context"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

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

// Spending implements [opencode.Backend].
func (b *backend) Spending(ctx context.Context, s opencode.Session) (spending opencode.Spending, err error) {
	root, err := get[storedSession](ctx, b.server, route(s.ID), s.Dir)
	for tree := []storedSession{root}; len(tree) > 0 && err == nil; tree = tree[1:] {
		subagent := tree[0].ID != s.ID
		messages, errMessages := get[[]recordedMessage](ctx, b.server, route(tree[0].ID)+"/message", s.Dir)
		children, errChildren := get[[]storedSession](ctx, b.server, route(tree[0].ID)+"/children", s.Dir)
		tree = append(tree, children...)
		err = cmp.Or(errMessages, errChildren)
		spending.Sessions = append(spending.Sessions, tree[0].Usage)
		for _, m := range messages {
			if _, isPrompt := m.prompt(); isPrompt && !subagent {
				spending.Prompted = m.Info.Time.Created
			} else if info := m.Info; info.Role == "assistant" {
				spending.Requests = append(spending.Requests, opencode.Charge{
					Usage:    info.Usage,
					Model:    info.Provider + "/" + info.modelRef.ID,
					Created:  info.Time.Created,
					Subagent: subagent,
					Summary:  info.Summary == true,
				})
			}
		}
	}
	return spending, err
}
