package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// readSettings takes what we need from a config, in both generations' spellings.
// It does not decode into a struct: a setting may have any type, the order of
// keys matters, and encoding/json would let a key "MCP" hide "mcp".
func (d *Document) readSettings(config rawjson.Value) {
	d.Providers = keys(config.Get("provider"), config.Get("providers"))
	d.agents = keys(config.Get("agent"), config.Get("agents"), config.Get("mode"))
	for _, servers := range []rawjson.Value{config.Get("mcp"), config.Get("mcp", "servers")} {
		rawjson.Scan(servers, func(name string, server rawjson.Value) {
			if server.Get("type").IsString() {
				d.MCPServers = append(d.MCPServers, name)
			}
		})
	}
	rawjson.Scan(config.Get("permission", "read"), func(pattern string, effect rawjson.Value) {
		d.ReadRules = append(d.ReadRules, Permission{"read", pattern, effect.Text() == "deny"})
	})
	for rule := range config.Get("permissions").Elements() {
		if rule.Get("action").Text() == "read" {
			d.ReadRules = append(d.ReadRules, Permission{"read", rule.Get("resource").Text(), rule.Get("effect").Text() == "deny"})
		}
	}
	for _, key := range []string{"plugin", "plugins"} {
		for entry := range config.Get(key).Elements() {
			if path, local := pluginPath(entry); local {
				d.references = append(d.references, path)
			}
		}
	}
}

func keys(objects ...rawjson.Value) (names []string) {
	for _, object := range objects {
		rawjson.Scan(object, func(name string, _ rawjson.Value) { names = append(names, name) })
	}
	return names
}

// pluginPath reads "name", ["name", options] or {"package": "name"}, and reports
// whether that is a file or a folder rather than a package.
func pluginPath(entry rawjson.Value) (path string, local bool) {
	if pair := slices.Collect(entry.Elements()); len(pair) > 0 {
		entry = pair[0]
	}
	path = cmp.Or(entry.Text(), entry.Get("package").Text())
	if link, err := url.Parse(path); err == nil && link.Scheme == "file" {
		path = link.Path
		if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" { // as in file:///C:/plugin.js
			path = path[1:]
		}
	}
	return path, filepath.IsAbs(path) || strings.HasPrefix(path, ".") || strings.HasPrefix(path, "~")
}
