package config

import (
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// settings has the parts of a config that we read. Most have two spellings: the
// singular is V1's, the plural V2's, and each generation understands some of the other's.
type settings struct {
	Provider  section  `json:"provider"`
	Providers section  `json:"providers"`
	Agent     section  `json:"agent"`
	Agents    section  `json:"agents"`
	Mode      section  `json:"mode"`
	Plugin    []plugin `json:"plugin"`
	Plugins   []plugin `json:"plugins"`
	// MCP has the servers, and under "servers" those in V2's own form.
	MCP section `json:"mcp"`

	Permission struct {
		// Read stays raw because the order of its patterns matters.
		Read json.RawMessage `json:"read"`
	} `json:"permission"`
	Permissions []PermissionEntry `json:"permissions"`
}

// A PermissionEntry is a [Permission] as V2 writes it.
type PermissionEntry struct {
	Action   string `json:"action"`
	Resource string `json:"resource"`
	Effect   string `json:"effect"`
}

// Permission returns the rule that e states.
func (e PermissionEntry) Permission() Permission {
	return Permission{Tool: e.Action, Pattern: e.Resource, Denied: e.Effect == "deny"}
}

// A section is an object whose keys the user chooses.
type section map[string]json.RawMessage

func namesIn(sections ...section) (names []string) {
	for _, s := range sections {
		names = append(names, slices.Sorted(maps.Keys(s))...)
	}
	return names
}

func (s settings) mcpServers() (names []string) {
	var nested section
	_ = json.Unmarshal(s.MCP["servers"], &nested) // Anything but an object has none.
	for _, servers := range []section{s.MCP, nested} {
		for _, name := range namesIn(servers) {
			var server struct {
				Type string `json:"type"`
			}
			if json.Unmarshal(servers[name], &server) == nil && server.Type != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

func (s settings) readRules() (rules []Permission) {
	rawjson.Scan(s.Permission.Read, func(pattern string, effect rawjson.Value) {
		rules = append(rules, PermissionEntry{"read", strings.Clone(pattern), effect.Text()}.Permission())
	})
	for _, entry := range s.Permissions {
		if entry.Action == "read" {
			rules = append(rules, entry.Permission())
		}
	}
	return rules
}

// A plugin is a package's name or a path.
type plugin struct {
	Package string `json:"package"`
}

// UnmarshalJSON reads "name", ["name", options] and {"package": "name"}.
func (p *plugin) UnmarshalJSON(entry []byte) error {
	type object plugin // without this method
	// Each form fails for an entry in another, and then sets nothing.
	for _, form := range []any{&p.Package, &[1]*string{&p.Package}, (*object)(p)} {
		_ = json.Unmarshal(entry, form)
	}
	return nil
}

// localPlugins returns the paths of the plugins that are files or folders.
func (s settings) localPlugins() (paths []string) {
	for _, p := range slices.Concat(s.Plugin, s.Plugins) {
		path := p.Package
		if link, err := url.Parse(path); err == nil && link.Scheme == "file" {
			path = link.Path
			if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" { // as in file:///C:/plugin.js
				path = path[1:]
			}
		}
		if filepath.IsAbs(path) || strings.HasPrefix(path, ".") || strings.HasPrefix(path, "~") {
			paths = append(paths, path)
		}
	}
	return paths
}
