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
