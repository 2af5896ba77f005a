package v2

import (
	"context"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// plansInterval is how often we ask whether a session's goal and schedules have ended.
const plansInterval = time.Minute

type agentRef struct {
	Session string `json:"sessionID"`
	Agent   string `json:"agent"`
}

// Defaults implements [opencode.Driver]. V2 does not tell what its config names, only what it has
// made of that, and it passes over a model that is not on offer.
func (d *driver) Defaults(ctx context.Context, dir, session, agent string) (defaults opencode.Defaults, err error) {
	if err := d.call(ctx, "/defaults", agentRef{session, agent}, &defaults); err != nil {
		return defaults, err
	}
	written, err := config.Read(ctx, d.launcher.Workspace(d.cli, dir), func(s config.Snapshot) string {
		model, _ := s.DefaultModel()
		return s.Expand(model)
	})
	named, _, _ := strings.Cut(written, "#") // A variant may follow.
	defaults.Configured = named != ""
	isPlain := strings.Contains(named, "/") && !strings.Contains(named, "{")
	// V2 knows two of V1's providers by other names.
	named = strings.NewReplacer("azure-cognitive-services/", "azure/", "google-vertex-anthropic/", "google-vertex/").Replace(named)
	if isPlain {
		defaults.Fallback = named
	}
	return defaults, err
}

// Limits implements [opencode.Driver].
func (d *driver) Limits(ctx context.Context, _, session string) (limits map[string]opencode.Limits, err error) {
	err = d.call(ctx, "/limits", sessionRef{session}, &limits)
	return limits, err
}

// Spending implements [opencode.Driver].
func (d *driver) Spending(ctx context.Context, _, session string) (spending opencode.Spending, err error) {
	err = d.call(ctx, "/spending", sessionRef{session}, &spending)
	return spending, err
}

// stayForPlans keeps the process awake while a session has an active goal, which a
// restart would pause, or a schedule, which only a running server fires.
func (w *watcher) stayForPlans(t *tree) {
	if t.planning {
		return
	}
	t.planning = true
	release := t.KeepAwake()
	w.Child.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		var active bool
		_ = w.call(ctx, "/plans", sessionRef{t.ID}, &active) // Without an answer, the process may sleep.
		finish := func() {
			release()
			t.planning = false
			if active && w.Child.Session(t.ID) != nil {
				w.stayForPlans(t)
			}
		}
		t.Conn.Do(func() {
			if active {
				t.Conn.After(plansInterval, finish)
			} else {
				finish()
			}
		})
	})
}

// AwaitTools implements [opencode.Driver].
func (d *driver) AwaitTools(ctx context.Context, session, server string) {
	awaited := struct {
		sessionRef
		Required string `json:"required"`
	}{sessionRef{session}, server}
	if err := d.call(ctx, "/ready", awaited, nil); err != nil {
		d.launcher.Log.Warn("the model may start without its tools", "error", err)
	}
}
