// Package setup makes the two choices that second opinions need, the model and
// the review gate, and walks the doctor's checks up to the first gap. It never
// reads or asks for a key: logging in is OpenCode's own command.
package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
	"github.com/ora-space/opencode-agent/internal/companion/setup/onpath"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

// Report is how things stand afterwards.
type Report struct {
	Ready bool `json:"ok"`
	// Checks end with the first gap, if there is one.
	Checks []doctor.Check `json:"checks"`
	// Saved is set if a model was written into the config.
	Saved *config.ModelChange `json:"saved,omitempty"`
	Gate  bool                `json:"gate"`

	// Path says what --path has changed.
	Path []string `json:"path,omitempty"`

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

	change := map[string]func(environ.Env) ([]string, error){"on": onpath.Install, "off": onpath.Remove}[request.path]
	if change != nil {
		report.Path, err = change(launcher.Env)
		// That is all, since a new user may not have logged in yet.
		if err != nil || request == (Request{path: request.path}) {
			report.Ready = true
			report.Checks = []doctor.Check{}
			return report, err
		}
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
			check.Status = doctor.Failed
			check.Mend = lang.Sprintf("%s in setup's --model", check.Mend)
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
func (r *Report) choose(
	ctx context.Context, launcher *opencode.Launcher, dir, wanted string, offered []string,
) doctor.Check {
	gap := func(summary, mend string) doctor.Check {
		return doctor.Check{Name: doctor.Model, Status: doctor.Failed, Summary: summary, Mend: mend}
	}
	model, err := run.ChooseModel(wanted, offered)
	if err != nil {
		return gap(lang.Text(err), lang.Sprintf("Name one of those, or log in to its provider first"))
	}
	saved, err := launcher.SetDefaultModel(ctx, dir, model)
	if err != nil {
		return gap(lang.Text(err), lang.Sprintf("Do that, and run setup again"))
	}
	r.Saved = &saved

	models, _, err := probe.Ask(ctx, launcher, dir)
	switch current := probe.Default(models); {
	case err != nil:
		return gap(lang.Sprintf("OpenCode no longer lists its models"),
			lang.Sprintf("Run %s to see why", wording.Code(self.Command("doctor"))))
	case current != model:
		return gap(lang.Sprintf("OpenCode still starts with %s", current),
			lang.Sprintf("Look for a model that is set for the default agent, by a plugin or by your organisation"))
	}
	return doctor.Check{Name: doctor.Model, Status: doctor.OK, Summary: lang.Sprintf("%s by default", model)}
}

// Markdown returns the report for a person. It is safe for a terminal.
func (r Report) Markdown() string {
	lines := slices.Clone(r.Path)
	if len(r.Checks) == 0 {
		return termtext.Clean(strings.Join(lines, "\n")) + "\n"
	}
	switch saved := r.Saved; {
	case r.unsaved:
		lines = append(lines, lang.Sprintf("The model was not saved."))
	case saved == nil:
	case saved.Previous == "" || saved.Previous == saved.Model:
		lines = append(lines, lang.Sprintf("%s is saved in %s.", code(saved.Model), code(saved.File)))
	default:
		lines = append(lines, lang.Sprintf("%s is saved in %s, in place of %s.",
			code(saved.Model), code(saved.File), code(saved.Previous)))
	}
	if r.Gate {
		lines = append(lines,
			lang.Sprintf("Claude Code's review gate is on, in every workspace; `--gate off` turns it off."))
	} else {
		lines = append(lines, lang.Sprintf("Claude Code's review gate is off."))
	}
	if r.Ready {
		lines = append(lines, lang.Sprintf("OpenCode is ready."))
	}
	return checksMarkdown(r.Checks, false) + "\n" + termtext.Clean(strings.Join(lines, "\n")) + "\n"
}

// checksMarkdown gives the details of a check that has passed only if it is to be full.
func checksMarkdown(checks []doctor.Check, full bool) string {
	var text strings.Builder
	for _, check := range checks {
		fmt.Fprintf(&text, "- %s\n",
			lang.Sprintf("%s, %s: %s", check.Name.Label(), check.Status.Label(), termtext.Line(check.Summary)))
		for _, detail := range check.Details {
			if full || check.Status != doctor.OK {
				fmt.Fprintf(&text, "  - %s\n", code(detail))
			}
		}
		if check.Mend != "" {
			fmt.Fprintf(&text, "  - %s\n", lang.Sprintf("To mend: %s.", termtext.Line(check.Mend)))
		}
	}
	return text.String()
}

func code(text string) string { return wording.Code(termtext.Line(text)) }
