package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/relay/bridge"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

const (
	// codeNotInstalled makes Ora try again, quietly and for ever.
	codeNotInstalled = -32001
	// codeUnusable makes Ora give up until the plugin is reinstalled.
	codeUnusable = -32002

	// These are a little short of Ora's own limits, so that our reason is
	// heard instead of its bare timeout.
	startLimit      = 27 * time.Second
	stopLimit       = 1400 * time.Millisecond
	initializeLimit = 12 * time.Second
	setupLimit      = 28 * time.Second
	mcpSetupLimit   = 115 * time.Second
)

// start checks that there is a CLI to run. It is started by the initialize that
// follows.
func (p *plugin) start(params json.RawMessage) rest {
	p.settings.refresh()
	if p.agent == nil {
		p.agent = bridge.New(bridge.Config{
			Launcher: p.launcher,
			Dir:      neutralDir(rawjson.Value(params).Get("cwd").Text(), p.launcher.Env.Home()),
			Settings: p.settings.current,
			Patience: patience,
		}, p.guard.FromAgent)
		p.skills = newSkills(p.agent.Supervisor, p.log)
	}
	return func() (any, error) {
		ctx, cancel := context.WithTimeout(p.ctx, startLimit)
		defer cancel()
		if _, err := p.launcher.Find(ctx); err != nil {
			return nil, withCode(err)
		}
		return map[string]any{"protocol": "acp", "acpVersion": 1}, nil
	}
}

// neutralDir picks the CLI's working folder. It must not be ours: on Windows a
// process working inside the package blocks its update.
func neutralDir(candidates ...string) string {
	for _, dir := range candidates {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			return dir
		}
	}
	return os.TempDir()
}

func patience(request acp.Message) time.Duration {
	switch request.Method() {
	case acp.MethodInitialize:
		return initializeLimit
	case acp.MethodSessionNew, acp.MethodSessionLoad:
		for server := range rawjson.Value(request.Get("params", "mcpServers")).Elements() {
			if server.Get("name").Text() != product.Name { // Ora allows no time for one that a feature has added.
				return mcpSetupLimit
			}
		}
		return setupLimit
	}
	return 0
}

func (p *plugin) stop(json.RawMessage) rest {
	agent, skills, models, earlier := p.agent, p.skills, p.models, p.stopped
	p.agent, p.skills, p.models = nil, nil, probe.New(p.launcher, p.log)
	stopped := sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
		defer cancel()
		var probes sync.WaitGroup
		probes.Go(func() { models.Close(ctx) })
		if agent != nil {
			skills.close()
			p.pacer.Abandon() // A full backlog would hold up the CLI's last messages.
			agent.Stop(stopLimit)
			p.pacer.Abandon()
		}
		probes.Wait()
		earlier()
	})
	p.stopped = stopped
	return func() (any, error) {
		stopped()
		return struct{}{}, nil
	}
}

func (p *plugin) discover(params json.RawMessage) rest {
	dir := rawjson.Value(params).Get("cwd").Text()
	if strings.TrimSpace(dir) == "" {
		return failed(acp.CodeInvalidParams, "cwd must name the workspace's folder")
	}
	var asked struct {
		IncludeCommands bool    `json:"includeCommands"`
		Deadline        float64 `json:"deadline"`
	}
	if err := json.Unmarshal(params, &asked); err != nil {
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
		result, err := models.Discover(ctx, discovery.Request{Dir: dir, Commands: asked.IncludeCommands})
		if result.Commands != nil {
			result.Commands = withOwnCommands(result.Commands, bridge.Commands(p.launcher, p.settings.current))
		}
		return result, withCode(err)
	}
}

func withOwnCommands(theirs []discovery.Command, ours []chat.Command) []discovery.Command {
	all := chat.MakeRoom(theirs, func(c discovery.Command) string { return c.Name }, ours)
	for _, command := range ours {
		all = append(all, discovery.Command{Name: command.Name, Description: command.Description, InputHint: command.Hint})
	}
	return all
}

// withCode gives err the code that Ora acts on. Any code of the CLI's is dropped,
// since it means something else to Ora.
func withCode(err error) error {
	if err == nil {
		return nil
	}
	coded := &acp.Error{Code: acp.CodeInternal, Message: err.Error()}
	if _, missing := errors.AsType[*locate.NotFoundError](err); missing {
		coded.Code = codeNotInstalled
	} else if unusable, ok := errors.AsType[*locate.UnusableError](err); ok && unusable.CLI.Source == locate.Bundled {
		coded.Code = codeUnusable
	}
	return coded
}
