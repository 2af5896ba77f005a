package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestAConfigIsReadByItsExactKeysWhateverElseItHolds(t *testing.T) {
	got := parseConfig(strings.NewReader(`{
		"provider": {"a": {}}, "providers": {"b": {}}, "agent": 7, "mode": {"scout": {}},
		"mcp": {"flat": {"type": "local"}, "partial": {}, "servers": {"nested": {"type": "remote"}}},
		"MCP": null,
		"permission": {"read": {"z": "deny", "a": "allow"}, "READ": {}},
		"permissions": [{"action": "edit", "resource": "*"}, {"action": "read", "resource": "k", "effect": "deny"}],
		"plugin": ["from-npm", "./one.js", ["./two.js", {}], {"package": "~/three"}, [], 4],
	}`))
	want := Document{
		Providers:  []string{"a", "b"},
		MCPServers: []string{"flat", "nested"},
		Offers:     map[string]Offer{"a": {}},
		agents:     []string{"scout"},
		references: []string{"./one.js", "./two.js", "~/three"},
		digest:     got.digest,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
