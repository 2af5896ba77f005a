package delegate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

// usualAgent is OpenCode's own researcher. It may use a shell, to look; a
// delegate may not, like any other.
const usualAgent = "explore"

// agents chooses among OpenCode's agents. Listing them starts a CLI, so that is
// done by one caller at a time, and again only when their definitions change.
type agents struct {
	launcher *opencode.Launcher

	turn   chan struct{} // holds a token while the rest is in use
	inputs string
	list   []opencode.Agent
}

func newAgents(launcher *opencode.Launcher) *agents {
	return &agents{launcher: launcher, turn: make(chan struct{}, 1)}
}

// choose returns the agent with that name, if a delegate can be it.
func (a *agents) choose(ctx context.Context, dir, name string) (opencode.Agent, error) {
	name = cmp.Or(typedName(name), usualAgent)
	if strings.EqualFold(name, usualAgent) {
		if configured, err := a.launcher.ConfiguresAgent(ctx, dir, usualAgent); !configured {
			return opencode.Agent{Name: usualAgent}, err
		}
	}
	list, err := a.in(ctx, dir)
	if err != nil {
		return opencode.Agent{}, fmt.Errorf("could not list OpenCode's agents (%w): run 'ora-opencode doctor'", err)
	}
	return among(list, name)
}

func (a *agents) in(ctx context.Context, dir string) ([]opencode.Agent, error) {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	inputs, err := a.launcher.AgentInputs(ctx, dir)
	if err != nil || inputs == a.inputs {
		return a.list, err
	}
	list, err := a.launcher.Agents(ctx, dir)
	if err == nil {
		a.inputs, a.list = inputs, list
	}
	return list, err
}

func among(list []opencode.Agent, name string) (opencode.Agent, error) {
	var valid []string
	for _, agent := range list {
		if !agent.Writes || agent.Name == usualAgent {
			valid = append(valid, agent.Name)
		}
	}
	slices.Sort(valid)
	choices := cmp.Or(strings.Join(valid, ", "), "none; define one that denies edit and bash")

	i := slices.IndexFunc(list, func(a opencode.Agent) bool { return a.Name == name })
	if i < 0 {
		i = slices.IndexFunc(list, func(a opencode.Agent) bool { return strings.EqualFold(a.Name, name) })
	}
	switch {
	case i < 0:
		return opencode.Agent{}, fmt.Errorf("there is no agent %.70q. Valid agents: %s", name, choices)
	case !slices.Contains(valid, list[i].Name):
		return opencode.Agent{}, fmt.Errorf("the agent %q can edit files or run commands, and undo cannot track background edits. "+
			"Give it the work through OpenCode's own task tool (subagent in 2.x). Valid agents: %s", list[i].Name, choices)
	}
	return list[i], nil
}
