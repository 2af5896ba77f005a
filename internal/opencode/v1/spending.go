package v1

import (
	"cmp"
	"context"
	"net/url"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Limits implements [opencode.Driver].
func (d *driver) Limits(ctx context.Context, dir, _ string) (map[string]opencode.Limits, error) {
	list, err := get[providerList](ctx, d.server, "/config/providers", dir)
	limits := map[string]opencode.Limits{}
	for _, provider := range list.Providers {
		for id, model := range provider.Models {
			limits[provider.ID+"/"+id] = model.Limit
		}
	}
	return limits, err
}

// Spending implements [opencode.Driver].
func (d *driver) Spending(ctx context.Context, dir, session string) (spending opencode.Spending, err error) {
	root, err := get[storedSession](ctx, d.server, "/session/"+url.PathEscape(session), dir)
	for tree := []storedSession{root}; len(tree) > 0 && err == nil; tree = tree[1:] {
		route, subagent := "/session/"+url.PathEscape(tree[0].ID), tree[0].ID != session
		messages, errMessages := get[[]recordedMessage](ctx, d.server, route+"/message", dir)
		children, errChildren := get[[]storedSession](ctx, d.server, route+"/children", dir)
		tree, err = append(tree, children...), cmp.Or(errMessages, errChildren)
		spending.Sessions = append(spending.Sessions, tree[0].Usage)
		for _, m := range messages {
			if _, isPrompt := m.prompt(); isPrompt && !subagent {
				spending.Prompted = m.Info.Time.Created
			} else if info := m.Info; info.Role == "assistant" {
				spending.Requests = append(spending.Requests, opencode.Charge{
					Usage: info.Usage, Model: info.Provider + "/" + info.modelRef.ID, Created: info.Time.Created, Subagent: subagent, Summary: info.Summary == true,
				})
			}
		}
	}
	return spending, err
}
