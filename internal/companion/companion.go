// Package companion lists the companions, and puts them in front of OpenCode.
package companion

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/footprint"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/companion/annotate"
	"github.com/ora-space/opencode-agent/internal/companion/control"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// Features lists the features of a chat, from the client's end to the agent's.
// Settings returns those in force, without waiting.
func Features(launcher *opencode.Launcher, settings func() settings.Values) []chat.Feature {
	return []chat.Feature{
		control.Feature(launcher, func(s chat.Session) bool { return opinion.Rescuing(launcher, s) }),
		annotate.Feature(launcher),
		opinion.Feature(launcher),
		setup.Feature(launcher),
		delegate.Feature(launcher, settings),
		{Hooks: present.DiffLimit()},
		{Hooks: present.Titles()},
		{Hooks: present.Usage()},
		{Hooks: present.Compactions()},
		{Hooks: present.Retries()},
		{Hooks: present.Spending()},
		{Hooks: present.EmptyAnswers()},
		{Hooks: present.Waiting(func() time.Duration { return settings().Stall })},
		{Hooks: subagent.Feature(nil)},
		{Hooks: present.Tools()},
	}
}

// NewConn returns the connection that Ora and editors both get. Config says how to
// reach the client, and may add features. Dir returns the CLI's working folder, and may wait.
func NewConn(config relay.Config, launcher *opencode.Launcher, settings func() settings.Values, dir func() string) *relay.Conn {
	config.Client = trimmedClient{config.Client, footprint.Trim()}
	openAnyway, openAgain := session.OpenAnyway(launcher)
	config.Features = slices.Concat(
		[]relay.Feature{present.Failures(launcher.LoginLine), opencode.OfferLogin(), openAnyway, opencode.RefuseDeadFolders()},
		chat.Hooks(Features(launcher, settings)...),
		config.Features,
		[]relay.Feature{openAgain})
	config.Idle = func() time.Duration { return settings().Idle }
	config.Start = func(ctx context.Context, initialize acp.Message, child *relay.Child) {
		launcher.Serve(ctx, opencode.Options{Dir: dir(), Shared: true, Initialize: initialize}, child)
	}
	config.Fingerprint = func(ctx context.Context, workspace string) string {
		return launcher.Fingerprint(ctx, cmp.Or(workspace, dir()))
	}
	return relay.New(config)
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
