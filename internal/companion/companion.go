// Package companion lists the companions, and puts them in front of OpenCode.
package companion

import (
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/footprint"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/companion/annotate"
	"github.com/ora-space/opencode-agent/internal/companion/control"
	"github.com/ora-space/opencode-agent/internal/companion/daily"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/companion/undo"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// All returns their parts in a chat. Settings returns those in force, without waiting.
func All(launcher *opencode.Launcher, settings func() settings.Values) []chat.Companion {
	return []chat.Companion{
		undo.Companion(launcher, func(s chat.Session) bool { return opinion.Rescuing(launcher, s) }),
		control.Companion(),
		daily.Companion(launcher),
		annotate.Companion(),
		opinion.Companion(launcher, Kinds),
		setup.Companion(launcher),
		delegate.Companion(launcher, settings),
	}
}

// Specs returns the commands that they have outside chats.
func Specs() []command.Spec {
	return slices.Concat(opinion.Specs(Kinds), setup.Specs(), []command.Spec{delegate.ListCommand()})
}

// Kinds returns all their kinds of job.
func Kinds(launcher *opencode.Launcher) []job.Kind {
	return append(opinion.Kinds(launcher), delegate.Kind(launcher))
}

// NewConn returns the connection that Ora and editors both get. Dir returns the CLI's working folder, and may wait.
func NewConn(config chat.Config, dir func() string) *chat.Conn {
	config.Outbox = trimmedClient{config.Outbox, footprint.Trim()}
	config.Companions = All(config.Launcher, config.Settings)
	config.Options = func() opencode.Options { return opencode.Options{Dir: dir(), Shared: true} }
	return chat.New(config)
}

// trimmedClient has memory given back when its traffic stops.
type trimmedClient struct {
	relay.Client
	touch func()
}

func (c trimmedClient) Send(m acp.Message) error {
	if m.Kind() != acp.Notification { // Updates are too many, and an answer follows them.
		c.touch()
	}
	return c.Client.Send(m)
}
