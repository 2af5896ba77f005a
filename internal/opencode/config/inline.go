package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// inlineVariable holds a config that OpenCode applies on top of the user's files.
const inlineVariable = "OPENCODE_CONFIG_CONTENT"

// EditInline returns env with that config changed by edit, which is given what
// the user has put there.
func EditInline(env environ.Env, edit func(rawjson.Value) rawjson.Value) (environ.Env, error) {
	inline, err := hujson.Minimize([]byte(cmp.Or(strings.TrimSpace(env.Get(inlineVariable)), "{}") + "\n"))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON, so nothing can be added to it: %w", inlineVariable, err)
	}
	return env.With(inlineVariable, string(edit(inline))), nil
}

// WithoutServers returns env with every MCP server switched off. An inline config
// that cannot be edited is left for the CLI to deal with.
func (s Snapshot) WithoutServers(env environ.Env) environ.Env {
	hasServers := slices.ContainsFunc(s.Documents, func(d Document) bool { return len(d.MCPServers) > 0 })
	if edited, err := EditInline(env, s.DisableServers); hasServers && err == nil {
		return edited
	}
	return env
}

// DisableServers is an edit for [EditInline] that switches every MCP server off.
func (s Snapshot) DisableServers(inline rawjson.Value) rawjson.Value {
	for _, d := range s.Documents {
		for _, name := range d.MCPServers {
			if nested := inline.Get("mcp", "servers"); nested.Get(name).IsObject() {
				inline = inline.With(nested.Without(name), "mcp", "servers")
			}
			inline = inline.With(s.Rules.DisabledServer(), "mcp", name)
		}
	}
	return inline
}
