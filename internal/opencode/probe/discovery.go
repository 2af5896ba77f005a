package probe

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// New returns a service that probes the launcher's CLI. Close it when done.
func New(launcher *opencode.Launcher) *discovery.Service {
	return discovery.New(source{launcher: launcher})
}

// Ask is one discovery, for a command. It also returns the faults that OpenCode
// would not have mentioned by itself, even if it fails.
func Ask(ctx context.Context, launcher *opencode.Launcher, dir string) ([]discovery.Model, []config.Fault, error) {
	var faults []config.Fault // not read until the probe is gone
	service := discovery.New(source{launcher, func(fault config.Fault) {
		if !slices.Contains(faults, fault) { // V2 logs a fault each time that it reads the config.
			faults = append(faults, fault)
		}
	}})
	result, err := service.Discover(ctx, discovery.Request{Dir: dir})
	service.Close(context.WithoutCancel(ctx))
	return result.Models, faults, err
}

// Inputs returns the fingerprints of what decides a probe's answer in dir.
func Inputs(ctx context.Context, launcher *opencode.Launcher, dir string) (discovery.Inputs, error) {
	return opencode.ReadConfig(ctx, launcher, dir, func(s config.Snapshot) discovery.Inputs {
		return discovery.Inputs{Models: s.ModelsFingerprint(), Commands: s.CommandsFingerprint()}
	})
}

type source struct {
	launcher *opencode.Launcher
	report   func(config.Fault)
}

func (s source) Inputs(ctx context.Context, dir string) (discovery.Inputs, error) {
	return Inputs(ctx, s.launcher, dir)
}

func (s source) Open(ctx context.Context, dir string, notify func(acp.Message)) (discovery.Agent, error) {
	s.launcher.Log.Debug("asking OpenCode for its models", "workspace", dir)
	p, err := Start(ctx, s.launcher, dir, notify, s.report)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// IDs returns the models' ids.
func IDs(models []discovery.Model) []string {
	ids := make([]string, len(models))
	for i, model := range models {
		ids[i] = model.ID
	}
	return ids
}

// Default returns the id of the model that a new session gets, or "" if there is none.
func Default(models []discovery.Model) string {
	if len(models) == 0 {
		return ""
	}
	return models[max(0, slices.IndexFunc(models, func(m discovery.Model) bool { return m.Default }))].ID
}
