package v1

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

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
