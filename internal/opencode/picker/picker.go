// Package picker fills Ora's model picker: it is discovery, on OpenCode.
package picker

import (
	"context"
	"log/slog"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// New returns a service that probes the launcher's CLI. Close it when done.
func New(launcher *opencode.Launcher, log *slog.Logger) *discovery.Service {
	return discovery.New(source{launcher: launcher, log: log})
}

// Ask is one discovery, for a command. It also returns what OpenCode would not
// have mentioned by itself, even if it fails.
func Ask(ctx context.Context, launcher *opencode.Launcher, dir string) ([]discovery.Model, []opencode.Complaint, error) {
	var complaints []opencode.Complaint // not read until the probe is gone
	service := discovery.New(source{launcher, launcher.Log, func(c opencode.Complaint) {
		// V2 logs a complaint each time that it reads the config.
		if !slices.ContainsFunc(complaints, func(heard opencode.Complaint) bool { return heard.String() == c.String() }) {
			complaints = append(complaints, c)
		}
	}})
	result, err := service.Discover(ctx, discovery.Request{Dir: dir})
	service.Close(context.WithoutCancel(ctx))
	return result.Models, complaints, err
}

type source struct {
	launcher *opencode.Launcher
	log      *slog.Logger
	complain func(opencode.Complaint)
}

func (s source) Inputs(ctx context.Context, dir string) (discovery.Inputs, error) {
	models, commands, err := s.launcher.ProbeInputs(ctx, dir)
	return discovery.Inputs{Models: models, Commands: commands}, err
}

func (s source) Open(ctx context.Context, dir string, notify func(acp.Message)) (discovery.Agent, error) {
	s.log.Debug("asking OpenCode for its models", "workspace", dir)
	probe, err := s.launcher.Probe(ctx, dir, notify, s.complain)
	if err != nil {
		return nil, err
	}
	return agent{probe}, nil
}

type agent struct{ *opencode.Probe }

func (a agent) Outlook(first []discovery.Model) discovery.Outlook {
	listen, likely := a.Probe.Outlook(IDs(first))
	return discovery.Outlook{Listen: listen, Doubtful: likely}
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
