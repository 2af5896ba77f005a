// Package setup makes the two choices that second opinions need, the model and
// the review gate, and walks the doctor's checks up to the first gap. It never
// reads or asks for a key: logging in is OpenCode's own command.
package setup

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
)

// Report is how things stand afterwards.
type Report struct {
	Ready bool `json:"ok"`
	// Checks end with the first gap, if there is one.
	Checks []doctor.Check `json:"checks"`
	// Saved is set if a model was written into the config.
	Saved *config.ModelChange `json:"saved,omitempty"`
	Gate  bool                `json:"gate"`

	unsaved bool // a model was asked for, and a gap came first
}

// Run carries out a request in the workspace dir. A gap is no error.
func Run(ctx context.Context, launcher *opencode.Launcher, dir string, request Request) (report Report, err error) {
	// The gate comes first, so that it can be turned off whatever else is wrong.
	gate := GateIn(launcher.StateDir)
	if request.gate != "" {
		if err := gate.Turn(request.gate == "on"); err != nil {
			return report, err
		}
	}
	if report.Gate, err = gate.On(); err != nil {
		return report, err
	}

	examined := doctor.Run(ctx, launcher, dir)
	if err := ctx.Err(); err != nil {
		return report, err
	}
	for _, name := range []doctor.Name{doctor.Binary, doctor.Config, doctor.Server, doctor.Credentials, doctor.Model} {
		check := examined.Check(name)
		switch {
		case name == doctor.Model && check.Status != doctor.Failed && request.model != "":
			check = report.choose(ctx, launcher, dir, request.model, probe.IDs(examined.Models))
		case name == doctor.Model && check.Status == doctor.Warning:
			// OpenCode would answer with some other model, and not say so.
			check.Status, check.Mend = doctor.Failed, check.Mend+" in setup's --model"
		}
		if check.Status != doctor.Skipped {
			report.Checks = append(report.Checks, check)
		}
		if check.Status == doctor.Failed {
			report.unsaved = request.model != "" && report.Saved == nil
			return report, nil
		}
	}
	report.Ready = true
	return report, nil
}

// choose saves the model, and then asks OpenCode whether it has taken it up.
func (r *Report) choose(ctx context.Context, launcher *opencode.Launcher, dir, wanted string, offered []string) doctor.Check {
	gap := func(summary, mend string) doctor.Check {
		return doctor.Check{Name: doctor.Model, Status: doctor.Failed, Summary: summary, Mend: mend}
	}
	model, err := run.ChooseModel(wanted, offered)
	if err != nil {
		return gap(err.Error(), "Name one of those, or log in to its provider first")
	}
	saved, err := launcher.SetDefaultModel(ctx, dir, model)
	if err != nil {
		return gap(err.Error(), "Do that, and run setup again")
	}
	r.Saved = &saved

	models, _, err := probe.Ask(ctx, launcher, dir)
	switch current := probe.Default(models); {
	case err != nil:
		return gap("OpenCode no longer lists its models", "Run `ora-opencode doctor` to see why")
	case current != model:
		return gap(fmt.Sprintf("OpenCode still starts with %s", current),
			"Look for a model that is set for the default agent, by a plugin or by your organisation")
	}
	return doctor.Check{Name: doctor.Model, Status: doctor.OK, Summary: model + " by default"}
}

// Markdown returns the report for a person. It is safe for a terminal.
func (r Report) Markdown() string {
	var text strings.Builder
	for _, check := range r.Checks {
		fmt.Fprintf(&text, "- %s, %s: %s\n", check.Name, check.Status, termtext.Line(check.Summary))
		if check.Status == doctor.OK {
			continue
		}
		for _, detail := range check.Details {
			fmt.Fprintf(&text, "  - %s\n", code(detail))
		}
		fmt.Fprintf(&text, "  - To mend: %s.\n", termtext.Line(check.Mend))
	}

	text.WriteString("\n")
	switch saved := r.Saved; {
	case r.unsaved:
		text.WriteString("The model was not saved.\n")
	case saved == nil:
	case saved.Previous == "" || saved.Previous == saved.Model:
		fmt.Fprintf(&text, "%s is saved in %s.\n", code(saved.Model), code(saved.File))
	default:
		fmt.Fprintf(&text, "%s is saved in %s, in place of %s.\n", code(saved.Model), code(saved.File), code(saved.Previous))
	}
	if r.Gate {
		text.WriteString("Claude Code's review gate is on, in every workspace; `--gate off` turns it off.\n")
	} else {
		text.WriteString("Claude Code's review gate is off.\n")
	}
	if r.Ready {
		text.WriteString("OpenCode is ready.\n")
	}
	return text.String()
}

func code(text string) string { return wording.Code(termtext.Line(text)) }

// rememberedChanges is how many digests of reviewed changes are kept.
const rememberedChanges = 100

// Gate is the stored state of Claude Code's review gate. It has one switch for
// all the user's workspaces, which is off until it is set.
type Gate struct{ file state.File[gateState] }

type gateState struct {
	On bool `json:"on"`
	// Reviewed holds digests of changes, oldest first.
	Reviewed []string `json:"reviewed,omitempty"`
}

// GateIn returns the gate whose state is kept in stateDir.
func GateIn(stateDir string) Gate {
	return Gate{state.File[gateState]{Path: filepath.Join(stateDir, "claude-code", "gate.json"), Format: 1}}
}

// On reports whether the gate is on.
func (g Gate) On() (bool, error) {
	s, err := g.file.LoadOrZero()
	return s.On, err
}

// Turn turns the gate on or off.
func (g Gate) Turn(on bool) error {
	return g.file.Update(func(s *gateState) error {
		s.On = on
		return nil
	})
}

// MarkReviewed records a change's digest, and reports whether it is new.
func (g Gate) MarkReviewed(digest string) (isNew bool, err error) {
	err = g.file.Update(func(s *gateState) error {
		isNew = !slices.Contains(s.Reviewed, digest)
		if isNew {
			s.Reviewed = append(s.Reviewed[max(0, len(s.Reviewed)+1-rememberedChanges):], digest)
		}
		return nil
	})
	return isNew, err
}
