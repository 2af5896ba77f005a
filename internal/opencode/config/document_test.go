package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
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

func TestAConfigThatAPluginImportsIsStillReadAsAConfig(t *testing.T) {
	path := filepath.Join(t.TempDir(), "opencode.json")
	old := time.Now().Add(-time.Hour) // A file that is new is not cached.
	err := os.WriteFile(path, []byte(`{"mcp": {"tracker": {"type": "local"}}}`), 0o600)
	if err := errors.Join(err, os.Chtimes(path, old, old)); err != nil {
		t.Fatal(err)
	}
	newFingerprint().addSource(path)
	if servers := readConfig(path).MCPServers; len(servers) != 1 {
		t.Errorf("its servers are %q", servers)
	}
}
