package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
)

// A simulation is one run. Each step leaves here what later ones need.
type simulation struct {
	options
	out             *report
	temp, workspace string            // the throwaway ones
	mock            *mockmodel.Server // nil with --live
	env             environ.Env

	packageRoot string
	bundleDir   string // where the plugin's bundled CLI would be
	denoPath    string
	host        *sim.Host
	modelIDs    []string
	session     *sim.Session
	processes   int // how many ran before the stop
}

// A step is one line of the report. It returns a few words on what it saw.
type step struct {
	name string
	when bool
	run  func(context.Context) (string, error)
}

func (s *simulation) play(ctx context.Context) bool {
	fromSource := s.pkg == ""
	tour := len(s.prompts) == 0 && !s.chat
	return s.steps(ctx, []step{
		{"Build the adapter", fromSource && s.adapter == "", s.buildAdapter},
		{"Install the package", !fromSource, s.installPackage},
		{"Find OpenCode", fromSource, s.findCLI},
		{"Find Deno", s.deno || !fromSource, s.findDeno},
		{"Register", true, s.register},
		{"Start the agent", true, s.startAgent},
		{"List models", true, s.listModels},
		{"Open a session", true, s.openSession},
		{"Switch model", s.model != "" || tour && !s.live, s.switchModel},
		{"Run a tool", tour && !s.live, s.runTool},
		{"Run a subagent", tour && !s.live, s.runSubagent},
		{"Refuse, and answer", tour && !s.live, s.refuseAndAnswer},
		{"Plan, build, undo", tour && !s.live && s.cwd == s.workspace, s.planBuildUndo},
		{"Ask the model", tour && s.live, s.askModel},
		{"Cancel a turn", tour, s.cancelTurn},
	}) && s.converse(ctx) && s.steps(ctx, []step{
		{"Stop", true, s.stop},
		{"Check for strays", true, s.checkForStrays},
	})
}

func simulate(ctx context.Context, o options) (passed bool) {
	began := time.Now()
	s := &simulation{options: o, out: newReport(o.trace)}
	if o.adapter != "" {
		s.bundleDir = filepath.Dir(o.adapter)
	}
	defer s.close()
	if err := s.prepare(); err != nil {
		s.out.result("Prepare", time.Since(began), "", err)
	} else {
		passed = s.play(ctx) && !s.out.failed
	}
	if !passed && s.host != nil && !s.trace {
		s.out.troubleIn(s.host.Logs())
	}
	s.out.verdict(passed, time.Since(began))
	return passed
}

func (s *simulation) steps(ctx context.Context, steps []step) bool {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for _, step := range steps {
		if !step.when {
			continue
		}
		began := time.Now()
		s.out.pending(step.name)
		seen, err := step.run(ctx)
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		s.out.result(step.name, time.Since(began), seen, err)
		if err != nil {
			return false
		}
	}
	return true
}

func (s *simulation) prepare() (err error) {
	if s.temp, err = os.MkdirTemp("", "ora-simulate-"); err != nil {
		return err
	}
	modelURL := ""
	if !s.live {
		if s.mock, err = mockmodel.Start(); err != nil {
			return err
		}
		s.mock.Respond(sayBack)
		modelURL = s.mock.URL
	}
	box, err := sandbox.New(s.temp, modelURL)
	if err != nil {
		return err
	}
	s.cwd = cmp.Or(s.cwd, box.Workspace)
	s.workspace = box.Workspace
	if s.live {
		s.env = environ.Current().With("OPENCODE_DISABLE_AUTOUPDATE", "1").With(overrideVariable, override())
		return nil
	}
	s.env = box.Env.With(overrideVariable, override())
	// The adapter's own settings apply, but not to the user's real state.
	for _, name := range []string{
		"ORA_OPENCODE_IDLE_MINUTES", "ORA_OPENCODE_BACKGROUND_AGENTS", "ORA_OPENCODE_STALL_MINUTES",
	} {
		if value := os.Getenv(name); value != "" {
			s.env = s.env.With(name, value)
		}
	}
	return box.Configure(`{"permission":{"bash":{"git push*":"ask"}}}`)
}

// sayBack answers a prompt without a script by showing what reached the model.
func sayBack(r mockmodel.Request) []mockmodel.Step {
	if r.Scripted() {
		return nil
	}
	return []mockmodel.Step{mockmodel.Text(fmt.Sprintf("The scripted model received: %.2000s", r.Prompt()))}
}

func (s *simulation) close() {
	if s.host != nil {
		if s.host.Running() {
			_ = s.host.Shutdown() // The run has failed already; this lets the CLI tidy up.
		}
		s.host.Close()
	}
	if s.mock != nil {
		s.mock.Close()
	}
	if err := os.RemoveAll(s.temp); err != nil {
		fmt.Fprintln(os.Stderr, "simulate:", err)
	}
}
