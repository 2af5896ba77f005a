package opencode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

const (
	listAgentsLimit = 2 * time.Minute
	// agentDepth reaches agents/GROUP/SUBGROUP/NAME.md.
	agentDepth = 3
)

// agentFolders hold agents as Markdown files, within a config folder.
func agentFolders() []string { return []string{"agent", "agents", "mode", "modes"} }

// agentLister is how a generation lists its agents: ACP leaves subagents out.
type agentLister interface {
	listAgents(ctx context.Context, l *Launcher, cli locate.CLI, dir string) ([]listedAgent, error)
}

// Agent is an agent or a subagent, OpenCode's own or the user's.
type Agent struct {
	Name string
	// Model is its own, as provider/model, or "".
	Model string
	// Writes is set unless its rules deny both edits and the shell. Exceptions for
	// certain files or commands do not count.
	Writes bool
}

// listedAgent has the fields of both generations' lists.
type listedAgent struct {
	ID, Name, Mode string
	Hidden         bool
	Model          struct{ ProviderID, ModelID, ID string }
	Permission     []struct{ Permission, Pattern, Action string }
	Permissions    []struct{ Action, Resource, Effect string }
}

// denies reports whether the last general rule for a tool, by any of its names,
// denies it.
func (a listedAgent) denies(names ...string) (denied bool) {
	apply := func(tool, pattern, effect string) {
		if pattern == "*" && (tool == "*" || slices.Contains(names, tool)) {
			denied = effect == "deny"
		}
	}
	for _, rule := range a.Permission {
		apply(rule.Permission, rule.Pattern, rule.Action)
	}
	for _, rule := range a.Permissions {
		apply(rule.Action, rule.Resource, rule.Effect)
	}
	return denied
}

// Agents asks a throwaway CLI for the agents in dir, which takes some seconds.
// Those that OpenCode uses only for titles and summaries are left out.
func (l *Launcher) Agents(ctx context.Context, dir string) ([]Agent, error) {
	ctx, cancel := context.WithTimeout(ctx, listAgentsLimit)
	defer cancel()
	cli, err := l.Find(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := generationOf(cli).listAgents(ctx, l, cli, dir)
	var agents []Agent
	for _, a := range listed {
		if a.Hidden && a.Mode == "primary" {
			continue
		}
		agent := Agent{Name: cmp.Or(a.ID, a.Name), Writes: !a.denies("edit") || !a.denies("bash", "shell")}
		if a.Model.ProviderID != "" {
			agent.Model = a.Model.ProviderID + "/" + cmp.Or(a.Model.ModelID, a.Model.ID)
		}
		agents = append(agents, agent)
	}
	return agents, err
}

// AgentInputs is like [Launcher.Inputs] for what decides [Launcher.Agents].
func (l *Launcher) AgentInputs(ctx context.Context, dir string) (string, error) {
	models, agents, err := l.inputs(ctx, dir, func(sum fingerprint, places layout) {
		sum.add("workspace", dir)
		for _, folder := range places.folders {
			sum.addFolders(folder, agentDepth, agentFolders()...)
		}
	})
	return models + agents, err
}

// ConfiguresAgent reports whether the user's files for dir define or change the
// agent with that name. It starts no CLI.
func (l *Launcher) ConfiguresAgent(ctx context.Context, dir, name string) (bool, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return false, err
	}
	return fromDisk(ctx, l, dir, readingLimit, func() bool {
		places := generationOf(cli).layout(l.Env, dir)
		for _, folder := range places.folders {
			for _, agents := range agentFolders() {
				if _, err := os.Stat(filepath.Join(folder, agents, name+".md")); err == nil {
					return true
				}
			}
		}
		return slices.ContainsFunc(places.configs(l.Env), func(d document) bool { return slices.Contains(d.agents, name) })
	})
}

func (*v1) listAgents(ctx context.Context, l *Launcher, _ locate.CLI, dir string) (listed []listedAgent, err error) {
	probe, err := l.Probe(ctx, dir, nil, nil)
	if err != nil {
		return nil, err
	}
	defer probe.Close(ctx, "")
	started, ok := probe.process.gen.(*v1)
	if !ok {
		return nil, fmt.Errorf("OpenCode was replaced by version %s meanwhile", probe.process.CLI.Version)
	}
	err = started.server.call(ctx, http.MethodGet, "/agent", dir, nil, &listed)
	return listed, err
}

// listAgents tries again where V2 has given up on its own start, as it does after
// five seconds on a busy machine.
func (g *v2) listAgents(ctx context.Context, l *Launcher, cli locate.CLI, dir string) (listed []listedAgent, err error) {
	var servers []string
	for _, config := range g.layout(l.Env, dir).configs(l.Env) {
		servers = append(servers, config.mcpServers...)
	}
	options := Options{
		Dir: dir, env: environ.Env{"OPENCODE_DB=" + inMemory},
		Configure: func(config rawjson.Value) rawjson.Value { return withoutServers(config, servers, g.disabledServer()) },
	}
	for attempt := 1; ; attempt++ {
		command, err := l.command(ctx, cli, g, options)
		if err != nil {
			return nil, err
		}
		// Without the flag it would start a service that outlives us.
		command.Args = []string{"debug", "agents", "--standalone"}
		output, complaint, exit, err := proctree.Output(ctx, l.Spawner, command)
		switch {
		case err != nil:
			return nil, err
		case exit.Code == 0:
			err = json.Unmarshal(output, &listed)
			return listed, err
		case attempt == startAttempts || !bytes.Contains(complaint, []byte("did not finish activating")):
			first, _, _ := bytes.Cut(complaint, []byte("\n"))
			return nil, &ExitError{Exit: exit, LastWords: presentable(first)}
		}
	}
}
