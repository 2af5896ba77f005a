package v2

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// This file carries over what OpenCode 1.x reads and V2 (2.2.5) does not, since most of our users
// have a set-up that was made for 1.x. Their logins are in logins.go.

const configVariable = "OPENCODE_CONFIG"

// carryEnvironment passes on the rules in V1's variable, and its oldest config file.
func carryEnvironment(env environ.Env) (environ.Env, error) {
	if old := oldConfig(env); old != "" {
		env = env.With(configVariable, old)
	}
	rules := rawjson.Value(strings.TrimSpace(env.Get(config.PermissionVariable)))
	if !json.Valid(rules) { // If it is set, that is reported as a fault.
		return env, nil
	}
	return config.EditInline(env, func(inline rawjson.Value) rawjson.Value {
		if !inline.Get("permission").IsObject() {
			return inline.With(rules, "permission")
		}
		rawjson.Scan(rules, func(tool string, rule rawjson.Value) {
			if !rule.IsObject() || !inline.Get("permission", tool).IsObject() {
				inline = inline.With(rule, "permission", tool)
				return
			}
			rawjson.Scan(rule, func(pattern string, effect rawjson.Value) {
				inline = inline.With(effect, "permission", tool, pattern)
			})
		})
		return inline
	})
}

// oldConfig returns the user's config.json if V2 can be given it, or "". V2 takes one more file,
// which overrides the global one, so there must be nothing for it to override.
func oldConfig(env environ.Env) string {
	old := filepath.Join(config.UserFolder(env), "config.json")
	if env.Get(configVariable) != "" || !config.SaysSomething(old) ||
		slices.ContainsFunc(config.FilesIn(globalFolder(env, "")), config.SaysSomething) {
		return ""
	}
	return old
}

// otherInstructions returns the instruction files that V1 reads where there is no AGENTS.md,
// such as CLAUDE.md (anomalyco/opencode#44725). From 2.3.1, V2 reads that itself.
func otherInstructions(env environ.Env, dir string) []string {
	var folders []string
	if !env.IsOn("OPENCODE_DISABLE_PROJECT_CONFIG") {
		folders = config.Upwards(dir, workspace.Root(dir))
	}
	return slices.DeleteFunc(config.FirstInstructions(env, globalFolder(env, dir), folders), func(file string) bool {
		return filepath.Base(file) == "AGENTS.md"
	})
}

// carried is what our plugin applies in one folder. See its carry.js.
type carried struct {
	Instructions []string `json:"instructions"`
	// Offers has the providers' whitelists and blacklists (anomalyco/opencode#49986).
	Offers      map[string]config.Offer `json:"offers"`
	SwitchedOff []string                `json:"switchedOff"`
}

// carryOver leaves a file for the plugin, which needs it as V2 loads
// the folder, before it can be called.
func (b *backend) carryOver(ctx context.Context, dir string) {
	if b.channel == "" || dir == "" {
		return
	}
	_, err := config.Read(ctx, b.Launcher.Workspace(b.CLI, dir), func(s config.Snapshot) struct{} {
		resolved, _ := realpath.Of(dir)
		content := rawjson.Encode(b.carriedIn(s, cmp.Or(resolved, dir)))
		for _, spelling := range slices.Compact([]string{filepath.Clean(dir), cmp.Or(resolved, dir)}) {
			path := filepath.Join(b.channel, fmt.Sprintf("%x.json", sha256.Sum256([]byte(spelling))))
			if known, _ := os.ReadFile(path); !bytes.Equal(known, content) {
				if err := state.WriteFile(path, content); err != nil {
					b.Launcher.Log.Warn("could not pass on the settings of OpenCode 1.x", "error", err)
				}
			}
		}
		return struct{}{}
	})
	if err != nil {
		b.Launcher.Log.Warn("could not read the settings of OpenCode 1.x", "error", err)
	}
}

func (b *backend) carriedIn(s config.Snapshot, dir string) carried {
	c := carried{Offers: map[string]config.Offer{}}
	if !b.Options.NoInstructions {
		c.Instructions = otherInstructions(s.Env, dir)
	}
	for _, document := range s.InOrder() {
		c.SwitchedOff = slices.DeleteFunc(c.SwitchedOff, func(name string) bool {
			return slices.Contains(document.MCPServers, name)
		})
		c.SwitchedOff = append(c.SwitchedOff, document.SwitchedOff...)
		for provider, offer := range document.Offers {
			merged := c.Offers[provider]
			if offer.Only != nil {
				merged.Only = offer.Only
			}
			if offer.Except != nil {
				merged.Except = offer.Except
			}
			c.Offers[provider] = merged
		}
	}
	return c
}
