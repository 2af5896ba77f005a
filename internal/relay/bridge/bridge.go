// Package bridge is the agent that a client sees: the features, each a stage,
// in front of a supervised OpenCode. Ora's plugin and `ora-opencode acp` both
// serve one.
package bridge

import (
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/footprint"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/companion/annotate"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/supervisor"
)

// Config describes a Bridge.
type Config struct {
	Launcher *opencode.Launcher
	// Dir is the CLI's working folder. Each session names its own workspace.
	Dir string
	// Settings returns the settings in force, without waiting.
	Settings func() settings.Values
	// Patience is as in [supervisor.Config].
	Patience func(acp.Message) time.Duration
}

// features lists the companions, from the client's end to the agent's.
func features(host chat.Host) []chat.Feature {
	return []chat.Feature{
		annotate.Feature(host),
		opinion.Feature(host),
		setup.Feature(host),
		delegate.Feature(host),
		subagent.Feature(host), // last, so that no other sees activity
	}
}

// Commands returns the slash commands that a Bridge answers itself.
func Commands(launcher *opencode.Launcher, settings func() settings.Values) []chat.Command {
	return chat.Commands(features(chat.Host{Launcher: launcher, Settings: settings})...)
}

// Bridge is one client's agent.
type Bridge struct {
	Supervisor *supervisor.Supervisor
	pipeline   *acp.Pipeline
	memory     *footprint.Trimmer
}

// New returns a Bridge that writes to toClient.
func New(config Config, toClient func(acp.Message)) *Bridge {
	b := &Bridge{memory: footprint.NewTrimmer()}
	b.Supervisor = supervisor.New(supervisor.Config{
		Launcher: config.Launcher,
		Options:  opencode.Options{Dir: config.Dir},
		Idle:     func() time.Duration { return config.Settings().Idle },
		Patience: config.Patience,
	}, b.fromAgent)
	host := chat.Host{Launcher: config.Launcher, Settings: config.Settings, Session: b.session}
	b.pipeline = acp.NewPipeline(toClient, b.Supervisor.Send, config.Launcher.Log, chat.Stages(host, features(host)...)...)
	return b
}

func (b *Bridge) session(id string) chat.Session {
	if dir, model, open := b.Supervisor.Session(id); open {
		return chat.Session{ID: id, Dir: dir, Model: model}
	}
	return chat.Session{}
}

// Send takes a message from the client.
func (b *Bridge) Send(m acp.Message) {
	b.memory.Touch()
	b.pipeline.FromClient(m)
}

func (b *Bridge) fromAgent(m acp.Message) {
	b.memory.Touch()
	b.pipeline.FromAgent(m)
}

// Stop answers what is open and reaps every process, within grace.
func (b *Bridge) Stop(grace time.Duration) {
	var features sync.WaitGroup
	features.Go(b.pipeline.Close)
	b.Supervisor.Stop(grace)
	features.Wait()
}
