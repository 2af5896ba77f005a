package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/companion"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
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
)

type startResult struct {
	Version  int    `json:"acpVersion"`
	Protocol string `json:"protocol"`
}

// start checks that there is a CLI to run. It is started by the initialize that
// follows.
func (p *plugin) start(params json.RawMessage) rest {
	p.settings.refresh()
	if p.agent == nil {
		cwd := schema.Read[schema.OpenSession](params).Cwd
		config := chat.Config{
			Loop:            p.loop,
			Log:             p.log,
			Outbox:          p.ora,
			View:            view.Ora,
			Launcher:        p.launcher,
			Settings:        p.settings.current,
			Picker:          p,
			InitializeLimit: initializeLimit,
		}
		p.agent = companion.NewConn(config, sync.OnceValue(func() string {
			return neutralDir(cwd, p.launcher.Env.Home())
		}))
		p.skills = &skills{agent: p.agent, holds: map[string]*loop.Timer{}, upToDate: map[string]bool{}}
	}
	return func() (any, error) {
		ctx, cancel := context.WithTimeout(p.ctx, startLimit)
		defer cancel()
		cli, err := p.launcher.Find(ctx)
		if err != nil {
			return nil, withCode(err)
		}
		p.launcher.Finder.NoteForChats(cli)
		return startResult{Version: 1, Protocol: "acp"}, nil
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

func (p *plugin) stop(json.RawMessage) rest {
	agent := p.agent
	models := p.models
	earlier := p.stopped
	if agent != nil {
		p.skills.close()
		p.ora.DropUpdates() // A full backlog would hold up the CLI's last messages.
		agent.Stop(stopLimit)
	}
	p.agent = nil
	p.skills = nil
	p.models = probe.New(p.launcher)
	stopped := sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
		defer cancel()
		models.Close(ctx)
		if agent != nil {
			agent.Wait()
			p.loop.Do(p.ora.DropUpdates)
		}
		earlier()
	})
	p.stopped = stopped
	return func() (any, error) {
		stopped()
		return struct{}{}, nil
	}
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
