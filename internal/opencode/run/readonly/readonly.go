// Package readonly runs a prompt that can change nothing, and read only those files of
// its workspace that are no secrets.
//
// The model gets none of OpenCode's tools. Those judge a path by its text, and their
// searches pass every read rule by (1.19.5, 2.2.5). It gets three of ours instead, over MCP.
// This confines the model. It does not confine plugins, which are programs that the config
// has asked to run.
package readonly

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/opencode/run/readonly/secrets"
)

// Prompt is [run.Prompt] for a model that can only read, within the repository
// around request.Dir. Rules are read rules on top of the config's.
//
// Request.Agent may name an agent or a subagent, such as "explore", whose prompt
// and model are then used. Check the name first: an unknown one is taken for a
// new, plain agent. Request.Permit, Configure, NoInstructions and Server are not used.
func Prompt(ctx context.Context, launcher *opencode.Launcher, request run.Request, rules ...config.Permission) (run.Result, error) {
	dir, err := filepath.Abs(request.Dir)
	if err != nil {
		return run.Result{}, err
	}
	snapshot, err := opencode.ReadConfig(ctx, launcher, dir, config.Keep)
	if err != nil {
		return run.Result{}, err
	}
	tools := toolbox{dir, func(ctx context.Context) (*secrets.Policy, error) { return secrets.Load(ctx, launcher, dir, rules...) }}
	warning, err := tools.checkInstructions(ctx, snapshot)
	if err != nil {
		return run.Result{}, err
	}
	if request.NoInstructions = warning != ""; request.NoInstructions && request.OnEvent != nil {
		request.OnEvent(warning)
	}
	entry, stop, err := tools.serve()
	if err != nil {
		return run.Result{}, err
	}
	defer stop()

	// A plain agent gets a name that no config can know.
	agent := cmp.Or(request.Agent, "read-only-"+strings.ToLower(rand.Text()[:8]))
	request.Agent, request.Permit, request.Server = agent, nil, ServerName
	request.Configure = func(inline rawjson.Value) rawjson.Value {
		return confine(inline, agent, snapshot).With(rawjson.Encode(entry), "mcp", ServerName)
	}
	return run.Prompt(ctx, launcher, request)
}

// permission is an allow-list, since a list of denials misses subagents and the tools of MCP
// servers and plugins. Its keys are spelt oddly because a key that the user's config also has,
// such as "*", would keep its place there, ahead of whatever that allows.
const permission = `{"*?*":"deny","` + ServerName + `_read *":"allow","` + ServerName + `_grep *":"allow","` + ServerName + `_glob *":"allow"}`

// confine edits an inline config so that the named agent is a primary one that has our
// tools and no others, whatever the user's config allows. It keeps its prompt and model.
// The user's MCP servers are switched off.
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
		With(rawjson.Value(permission), section, name, "permission")
}
