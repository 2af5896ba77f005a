package plugin

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/companion"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

type discoverParams struct {
	Cwd             string  `json:"cwd"`
	IncludeCommands bool    `json:"includeCommands"`
	Deadline        float64 `json:"deadline"` // in Unix milliseconds
	Skills          struct {
		Revision json.RawMessage `json:"revision"`
		Folders  []string        `json:"directories"`
	} `json:"skills"`
}

func (p *plugin) discover(params json.RawMessage) rest {
	var asked discoverParams
	err := json.Unmarshal(params, &asked)
	if strings.TrimSpace(asked.Cwd) == "" {
		return failed(acp.CodeInvalidParams, "cwd must name the workspace's folder")
	}
	if err != nil {
		return failed(acp.CodeInvalidParams, "includeCommands must be a boolean, and deadline a number")
	}
	p.settings.refresh()
	models := p.models
	return func() (any, error) {
		ctx := p.ctx
		if asked.Deadline > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, time.UnixMilli(int64(asked.Deadline)))
			defer cancel()
		}
		result, err := models.Discover(ctx, discovery.Request{
			Dir:      asked.Cwd,
			Commands: asked.IncludeCommands,
			Revision: string(asked.Skills.Revision),
		})
		if result.Commands != nil {
			ours := menu.Short(chat.Commands(companion.All(p.launcher, p.settings.current)...))
			result.Commands = withOwnCommands(result.Commands, menu.BesideSkills(ours, asked.Cwd, asked.Skills.Folders))
		}
		if err == nil {
			p.loop.Do(func() { p.served(asked.Cwd, result.Models) })
		}
		return result, withCode(err)
	}
}

func withOwnCommands(theirs []discovery.Command, ours []chat.Command) []discovery.Command {
	return menu.Merge(theirs, func(c discovery.Command) schema.Command {
		return schema.Command{Name: c.Name, Description: c.Description}
	}, ours,
		func(c chat.Command) discovery.Command {
			return discovery.Command{Name: c.Name, Description: c.Description, InputHint: c.Hint}
		})
}

// picker is the list that Ora was last given.
type picker struct {
	dir    string
	models []discovery.Model
	served time.Time
}

// served takes an open picker for the sign that a chat is coming.
func (p *plugin) served(dir string, models []discovery.Model) {
	p.picker = picker{dir, models, p.loop.Now()}
	if p.agent != nil && len(models) > 0 {
		p.agent.Warm(dir)
	}
}

// Take implements [chat.Picker].
func (p *plugin) Take(dir string, before time.Time) []string {
	if dir != p.picker.dir || !before.After(p.picker.served) {
		return nil
	}
	listed := probe.IDs(p.picker.models)
	p.picker = picker{}
	return listed
}

// Renew implements [chat.Picker].
func (p *plugin) Renew(dir string) {
	models := p.models
	p.picker = picker{}
	if p.agent != nil {
		p.agent.Go(func(ctx context.Context) {
			// If it fails, the next request asks again.
			_, _ = models.Discover(ctx, discovery.Request{Dir: dir, Refresh: true})
		})
	}
}
