package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// The models of a new sandbox.
const (
	DefaultModel = "mock/m1"
	OtherModel   = "mock/m2" // has the variants low and high
)

// mockConfig is in the format of OpenCode 1.x, which 2.x reads too. Without
// $schema, 1.x would rewrite the file to add it.
func mockConfig(modelURL string) string {
	return fmt.Sprintf(`{
  "$schema": "https://opencode.ai/config.json",
  "model": %q,
  "enabled_providers": ["mock"],
  "provider": {"mock": {
    "npm": "@ai-sdk/openai-compatible",
    "name": "Mock",
    "options": {"baseURL": %q, "apiKey": "test"},
    "models": {
      "m1": {"name": "Mock One", "limit": {"context": 100000, "output": 4096}},
      "m2": {"name": "Mock Two", "limit": {"context": 100000, "output": 4096}, "reasoning": true,
             "variants": {"low": {"reasoningEffort": "low"}, "high": {"reasoningEffort": "high"}}}
    }
  }}
}
`, DefaultModel, modelURL)
}

// ConfigFile returns the path of OpenCode's global config.
func (s *Sandbox) ConfigFile() string {
	return filepath.Join(s.Env.ConfigHome(), "opencode", "opencode.json")
}

// Configure merges JSON such as {"permission":{"bash":"ask"}} into the global
// config. A null removes its key. Keys come out sorted; where their order
// matters, write [Sandbox.ConfigFile] whole.
func (s *Sandbox) Configure(patch string) error {
	current, err := os.ReadFile(s.ConfigFile())
	if err != nil {
		return err
	}
	var config, changes map[string]any
	if err := json.Unmarshal(current, &config); err != nil {
		return fmt.Errorf("read %s: %w", s.ConfigFile(), err)
	}
	if err := json.Unmarshal([]byte(patch), &changes); err != nil {
		return fmt.Errorf("read the config patch: %w", err)
	}
	merged, err := json.MarshalIndent(merge(config, changes), "", "  ")
	if err != nil {
		return err
	}
	return s.Write(s.ConfigFile(), string(merged)+"\n")
}

func merge(into, changes map[string]any) map[string]any {
	if into == nil {
		into = map[string]any{}
	}
	for key, change := range changes {
		switch change := change.(type) {
		case nil:
			delete(into, key)
		case map[string]any:
			inner, _ := into[key].(map[string]any)
			into[key] = merge(inner, change)
		default:
			into[key] = change
		}
	}
	return into
}
