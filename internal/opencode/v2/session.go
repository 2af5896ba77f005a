package v2

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// plansInterval is how often we ask whether a session's goal and schedules have ended.
const plansInterval = time.Minute

// plansWork is the id of the [event.Work] that they are.
const plansWork = "plans"

type agentRef struct {
	Session string `json:"sessionID"`
	Agent   string `json:"agent"`
}

// Defaults implements [opencode.Backend]. V2 does not tell what its config names, only what it has
// made of that, and it passes over a model that is not on offer.
func (b *backend) Defaults(
	ctx context.Context, s opencode.Session, agent string,
) (defaults opencode.Defaults, err error) {
	if err := b.call(ctx, "/defaults", agentRef{s.ID, agent}, &defaults); err != nil {
		return defaults, err
	}
	written, err := config.Read(ctx, b.Launcher.Workspace(b.CLI, s.Dir), func(s config.Snapshot) string {
		model, _ := s.DefaultModel()
		return s.Expand(model)
	})
	named, _, _ := strings.Cut(written, "#") // A variant may follow.
	defaults.Configured = named != ""
	isPlain := strings.Contains(named, "/") && !strings.Contains(named, "{")
	// V2 knows two of V1's providers by other names.
	named = strings.NewReplacer("azure-cognitive-services/",
		"azure/", "google-vertex-anthropic/", "google-vertex/").Replace(named)
	if isPlain {
		defaults.Fallback = named
	}
	return defaults, err
}

// Limits implements [opencode.Backend].
func (b *backend) Limits(ctx context.Context, s opencode.Session) (limits map[string]opencode.Limits, err error) {
	err = b.call(ctx, "/limits", sessionRef{s.ID}, &limits)
	return limits, err
}

// Spending implements [opencode.Backend].
func (b *backend) Spending(ctx context.Context, s opencode.Session) (spending opencode.Spending, err error) {
	err = b.call(ctx, "/spending", sessionRef{s.ID}, &spending)
	return spending, err
}

// Create implements [opencode.Sharer].
func (b *backend) Create(ctx context.Context, dir, title string) (id string, err error) {
	if b.Ping(ctx) != nil { // Our plugin comes with the first folder.
		if err := b.Warm(ctx, dir); err != nil {
			return "", err
		}
	}
	err = b.call(ctx, "/create", map[string]string{"directory": dir, "title": title}, &id)
	return id, err
}

// Confine implements [opencode.Sharer].
func (b *backend) Confine(ctx context.Context, s opencode.Session, c opencode.Confinement) error {
	return b.call(ctx, "/confine", struct {
		sessionRef
		opencode.Confinement
	}{sessionRef{s.ID}, c}, nil)
}

// stayForPlans keeps the process awake while a session has an active goal, which a
// restart would pause, or a schedule, which only a running server fires.
func (b *backend) stayForPlans(t *tree) {
	if slices.Contains(t.Work(), plansWork) {
		return
	}
	t.Emit(&event.Work{ID: plansWork})
	b.watcher.Go(func(ctx context.Context) {
		for attached := true; attached && b.hasPlans(ctx, t.ID) && loop.Sleep(ctx, plansInterval) == nil; {
			b.watcher.Do(func() { attached = b.watcher.RootOf(t.ID) == t.Root })
		}
		b.watcher.Do(func() { t.Emit(&event.Work{ID: plansWork, Over: true}) })
	})
}

func (b *backend) hasPlans(ctx context.Context, session string) (active bool) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	_ = b.call(ctx, "/plans", sessionRef{session}, &active) // Without an answer, the process may sleep.
	return active
}
