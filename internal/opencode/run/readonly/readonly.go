// Package readonly runs a prompt that can change nothing, and read nothing
// outside its workspace.
//
// OpenCode enforces the first, through an agent's permissions. It judges paths
// by their text alone, so we enforce the second: each read and search is put to
// us, and refused if a symbolic link leads it out. This confines the model. It
// does not confine plugins, which are programs that the config has asked to run.
package readonly

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
)

// Prompt is [run.Prompt] for a model that can only read, within the repository
// around request.Dir.
//
// Request.Agent may name an agent or a subagent, such as "explore", whose prompt
// and model are then used. Check the name first: an unknown one is taken for a
// new, plain agent. Request.Permit, Features and FollowUp are not used.
func Prompt(ctx context.Context, launcher *opencode.Launcher, request run.Request) (run.Result, error) {
	dir, err := filepath.Abs(request.Dir)
	if err != nil {
		return run.Result{}, err
	}
	snapshot, err := opencode.ReadConfig(ctx, launcher, dir, config.Keep)
	if err != nil {
		return run.Result{}, err
	}
	// A plain agent gets a name that no config can know.
	agent := cmp.Or(request.Agent, "read-only-"+strings.ToLower(rand.Text()[:8]))
	configure := request.Configure
	request.Configure = func(inline rawjson.Value) rawjson.Value {
		if configure != nil {
			inline = configure(inline)
		}
		return confine(inline, agent, snapshot)
	}
	request.Agent, request.Permit = agent, nil
	g := &guard{fence: workspace.Around(dir, launcher.Env.Home()), calls: map[string]*call{}}
	request.Features, request.FollowUp = g.features, g.followUp
	return run.Prompt(ctx, launcher, request)
}

// permission is an allow-list, since a list of denials misses subagents
// and the tools of MCP servers and plugins. The last rule that matches counts, so
// the files that the user keeps from models have to be named again.
//
// Its keys mean the same as "*", "read" and so on. They are spelt oddly because
// a key that the user's config also has would keep its place there, ahead of
// whatever that allows. Reads ask because OpenCode follows symbolic links.
func permission(documents []config.Document) rawjson.Value {
	var rules []config.Permission
	for _, document := range documents {
		rules = append(rules, document.ReadRules...)
	}
	rules = append(rules,
		config.Permission{Pattern: "*.env", Denied: true},
		config.Permission{Pattern: "*.env.*", Denied: true},
		config.Permission{Pattern: "*.env.example"},
	)
	read := rawjson.Value(`{"*":"ask"}`)
	for _, rule := range rules {
		effect := "ask"
		if rule.Denied {
			effect = "deny"
		}
		read = read.With(rawjson.Encode(effect), rule.Pattern)
	}
	return rawjson.Value(`{"*?*":"deny","grep *":"ask","glob *":"ask"}`).With(read, "read *")
}

// confine edits an inline config so that the named agent is a primary one that can
// read, grep and glob, and nothing else, whatever the user's config allows. It
// keeps its prompt and model, and asks the client before each call. MCP servers
// are switched off.
func confine(inline rawjson.Value, name string, snapshot config.Snapshot) rawjson.Value {
	for _, section := range []string{"agents", "mode"} {
		if rivals := inline.Get(section); rivals.Get(name) != nil {
			inline = inline.With(rivals.Without(name), section)
		}
	}
	section := snapshot.Rules.AgentSection()
	return snapshot.DisableServers(inline).
		With(rawjson.Encode("primary"), section, name, "mode").
		With(rawjson.Value("false"), section, name, "hidden").
		With(permission(snapshot.Documents), section, name, "permission")
}
