package delegate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// defaultAgent is OpenCode's own researcher. It is allowed although it has a shell,
// because a delegation's read-only guard takes the shell away.
const defaultAgent = "explore"

const listAgentsLimit = 2 * time.Minute

// agents chooses among OpenCode's agents. Listing them starts a CLI, so that is
// done by one caller at a time, and again only when their definitions change.
type agents struct {
	launcher *opencode.Launcher

	lock   *semaphore.Weighted // guards the rest; not a mutex, so that waiting can be cancelled
	inputs string
	list   []opencode.Agent
}

// choose returns the agent with that name, if a delegate can be it.
func (a *agents) choose(ctx context.Context, dir, name string) (opencode.Agent, error) {
	name = cmp.Or(typedName(name), defaultAgent)
	if strings.EqualFold(name, defaultAgent) {
		defined, err := opencode.ReadConfig(ctx, a.launcher, dir, func(s config.Snapshot) bool {
			return s.DefinesAgent(defaultAgent)
		})
		if !defined {
			return opencode.Agent{Name: defaultAgent}, err
		}
	}
	list, err := a.in(ctx, dir)
	if err != nil {
		return opencode.Agent{}, lang.Errorf("could not list OpenCode's agents (%w): run %s",
			err, self.Command("doctor"))
	}
	return among(list, name)
}

func (a *agents) in(ctx context.Context, dir string) ([]opencode.Agent, error) {
	if err := a.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.lock.Release(1)
	inputs, err := opencode.ReadConfig(ctx, a.launcher, dir, config.Snapshot.AgentsFingerprint)
	if err != nil || inputs == a.inputs {
		return a.list, err
	}
	ctx, cancel := context.WithTimeout(ctx, listAgentsLimit)
	defer cancel()
	list, err := a.launcher.Agents(ctx, dir)
	if err != nil {
		return nil, err
	}
	a.inputs = inputs
	a.list = slices.DeleteFunc(list, func(agent opencode.Agent) bool { return agent.Internal })
	return a.list, nil
}

// denies reports whether the agent's last general rule for a tool, by any of its
// names, denies it. Exceptions for certain files or commands do not count.
func denies(agent opencode.Agent, names ...string) bool {
	for _, rule := range slices.Backward(agent.Rules) {
		if rule.Pattern == "*" && (rule.Tool == "*" || slices.Contains(names, rule.Tool)) {
			return rule.Effect == config.Deny
		}
	}
	return false
}

func among(list []opencode.Agent, name string) (opencode.Agent, error) {
	var valid []string
	for _, agent := range list {
		if denies(agent, "edit") && denies(agent, "bash", "shell") || agent.Name == defaultAgent {
			valid = append(valid, agent.Name)
		}
	}
	slices.Sort(valid)
	choices := cmp.Or(strings.Join(valid, ", "), lang.Sprintf("none; define one that denies edit and bash"))

	i := slices.IndexFunc(list, func(a opencode.Agent) bool { return a.Name == name })
	if i < 0 {
		i = slices.IndexFunc(list, func(a opencode.Agent) bool { return strings.EqualFold(a.Name, name) })
	}
	switch {
	case i < 0:
		return opencode.Agent{}, lang.Errorf("there is no agent %.70q. Valid agents: %s", name, choices)
	case !slices.Contains(valid, list[i].Name):
		return opencode.Agent{}, lang.Errorf(
			"the agent %q can edit files or run commands, and undo cannot track background edits. "+
				"Give it the work through OpenCode's own task tool (subagent in 2.x). Valid agents: %s",
			list[i].Name, choices)
	}
	return list[i], nil
}
