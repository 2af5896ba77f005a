package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/sim/view"
)

// drainRate is how many updates a second Ora is taken to get through.
const drainRate = 2000

func (s *simulation) register(ctx context.Context) (string, error) {
	plugin, err := s.plugin()
	if err != nil {
		return "", err
	}
	config := sim.Config{Plugin: plugin, Env: s.env, TimeScale: s.timeScale, DrainRate: drainRate}
	if s.trace {
		config.OnFrame = traceFrame
		config.OnLog = traceLog
	}
	if s.host, err = sim.Launch(ctx, config); err != nil {
		return "", err
	}
	registration := s.host.Registration()
	seen := []string{wording.Count(len(registration.Methods), "method")}
	for _, resource := range registration.Resources {
		seen = append(seen, "Skills in "+resource.Path)
	}
	return strings.Join(seen, ", "), nil
}

func (s *simulation) startAgent(ctx context.Context) (string, error) {
	err := s.host.Start(ctx)
	agent := s.host.Agent()
	return agent.Name + " " + agent.Version, err
}

func (s *simulation) listModels(ctx context.Context) (string, error) {
	models, err := s.host.ListModels(ctx, s.cwd)
	if err == nil && len(models) == 0 {
		err = errors.New("OpenCode offers no model: run 'opencode auth login'")
	}
	for _, model := range models {
		s.modelIDs = append(s.modelIDs, model.ID)
	}
	return someOf(s.modelIDs), err
}

func (s *simulation) openSession(ctx context.Context) (_ string, err error) {
	if s.session, err = s.host.NewSession(ctx, s.cwd); err != nil {
		return "", err
	}
	// The commands follow the answer, and so may a last word on the models.
	settling, cancel := context.WithTimeout(ctx, s.allow(2*time.Second))
	defer cancel()
	offered := func() []string { return s.session.Option("model").Values }
	agree := func() bool {
		return slices.Equal(slices.Sorted(slices.Values(offered())), slices.Sorted(slices.Values(s.modelIDs)))
	}
	_ = s.host.Await(settling, func() bool { return agree() && s.session.Commands() != nil }) // Commands are optional.
	if !agree() {
		return "", fmt.Errorf("the session offers %s, but the picker listed %s", someOf(offered()), someOf(s.modelIDs))
	}
	return "the same models, " + wording.Count(len(s.session.Commands()), "slash command"), s.host.Err()
}

func (s *simulation) switchModel(ctx context.Context) (string, error) {
	option := s.session.Option("model")
	model := cmp.Or(s.model, sandbox.OtherModel)
	if !slices.Contains(option.Values, model) {
		i := slices.IndexFunc(option.Values, func(id string) bool { return strings.EqualFold(id, model) })
		if i < 0 {
			advice := "add --live to use your own"
			if s.live {
				advice = "'ora-opencode models' lists them all"
			}
			return "", fmt.Errorf("there is no model %s among %s: %s", model, someOf(option.Values), advice)
		}
		model = option.Values[i]
	}
	if err := s.session.SetOption(ctx, option.ID, model); err != nil {
		return "", err
	}
	if now := s.session.Option("model").Current; now != model {
		return "", fmt.Errorf("the session's model is %s, not %s", now, model)
	}
	return option.Current + " → " + model, nil
}

func (s *simulation) runTool(ctx context.Context) (string, error) {
	const greeting, answer = "Hello from OpenCode", "The shell says hello."
	turn, err := s.showTurn(ctx, mockmodel.Script(
		mockmodel.Reasoning("A shell command will do."),
		mockmodel.Shell(fmt.Sprintf("echo %q", greeting)),
		mockmodel.Text(answer)))
	if err != nil {
		return "", err
	}
	requests := s.mock.Requests()
	if len(requests) == 0 {
		return "", errors.New("the prompt never reached the model")
	}
	last := requests[len(requests)-1]
	switch chosen := s.session.Option("model").Current; {
	case "mock/"+last.Model != chosen:
		return "", fmt.Errorf("the prompt went to %s, not %s", last.Model, chosen)
	case len(turn.Cards) != 1 || turn.Cards[0].Status != "completed":
		return "", errors.New("no card shows the completed command")
	case !strings.Contains(strings.Join(last.ToolResults(), ""), greeting):
		return "", errors.New("the command's output never reached the model")
	case turn.Text != answer:
		return "", fmt.Errorf("the answer was %q, not %q", turn.Text, answer)
	}
	return wording.Count(len(turn.Updates), "update") + " streamed", nil
}

func (s *simulation) askModel(ctx context.Context) (string, error) {
	turn, err := s.showTurn(ctx, "Say hello in one short sentence. Use no tools.")
	if err == nil && turn.Text == "" {
		err = errors.New("the model said nothing")
	}
	return s.session.Option("model").Current, err
}

// showTurn runs a turn to its normal end, and shows it below the step's line.
func (s *simulation) showTurn(ctx context.Context, prompt string) (sim.Turn, error) {
	turn, err := s.session.Prompt(ctx, prompt)
	for line := range strings.Lines(turn.View().Text(view.Style{Dir: s.cwd, Opened: true})) {
		s.out.below.WriteString(indent + termtext.Clean(line))
	}
	if err == nil && turn.StopReason != "end_turn" {
		err = fmt.Errorf("the turn ended with %s", turn.StopReason)
	}
	if err == nil && turn.Attempts > 1 {
		err = errors.New("the turn was silent for so long that Ora cancelled it and sent the prompt again")
	}
	return turn, err
}

func (s *simulation) cancelTurn(ctx context.Context) (string, error) {
	prompt := mockmodel.Script(mockmodel.Text("This answer never ends."), mockmodel.Hold("for ever"))
	if s.live {
		prompt = "Count from 1 to 2000, one number a line. Use no tools."
	}
	running := s.session.Begin(prompt)
	if err := running.Await(ctx, func(t sim.Turn) bool { return t.Text != "" || t.Thoughts != "" }); err != nil {
		return "", err
	}
	pressed := time.Now()
	turn, err := running.Cancel(ctx)
	if err == nil && turn.StopReason != "cancelled" {
		err = fmt.Errorf("the turn ended with %s, not cancelled", turn.StopReason)
	}
	return "stopped in mid-answer, within " + brief(time.Since(pressed)), err
}

func (s *simulation) stop(ctx context.Context) (string, error) {
	running, err := s.host.Processes()
	if err != nil {
		return "", err
	}
	s.processes = len(running)
	if err := s.host.Stop(ctx); err != nil {
		return "", err
	}
	if err := s.host.Shutdown(); err != nil {
		return "", err
	}
	for _, l := range s.host.Logs() {
		if l.Fault != nil && !errors.Is(l.Fault, sim.ErrPlainText) {
			return "", fmt.Errorf("a log line is no valid envelope (%w): %.200s", l.Fault, l.Line)
		}
	}
	return "agent/stop, then ora/shutdown", nil
}

func (s *simulation) checkForStrays(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.allow(5*time.Second))
	defer cancel()
	return fmt.Sprintf("0 of %d processes left", s.processes), s.host.AwaitNoProcesses(ctx)
}

func (s *simulation) allow(limit time.Duration) time.Duration {
	return time.Duration(float64(limit) * s.timeScale)
}

func someOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return cmp.Or(strings.Join(names, ", "), "none")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func (s *simulation) runSubagent(ctx context.Context) (string, error) {
	const answer = "The subagent has finished."
	turn, err := s.showTurn(ctx, mockmodel.Script(
		mockmodel.Subagent("general", "Check the shell", mockmodel.Shell("echo ready"),
			mockmodel.Text("The shell is ready")),
		mockmodel.Text(answer)))
	switch panels := view.All[*view.Panel](&turn.View().Feed); {
	case err != nil:
		return "", err
	case len(panels) != 1 || len(view.All[*view.Card](&panels[0].Feed)) != 1:
		return "", errors.New("no panel shows the subagent's command")
	case turn.Text != answer:
		return "", fmt.Errorf("the answer was %q, not %q", turn.Text, answer)
	}
	return "1 panel", nil
}

func (s *simulation) refuseAndAnswer(ctx context.Context) (string, error) {
	const reason = "Not before the review"
	question := mockmodel.Args{"question": "What instead?", "header": "Next", "options": []mockmodel.Args{
		{"label": "Wait", "description": "Leave it for today"},
		{"label": "Review", "description": "Ask a second model"},
	}}
	script := mockmodel.Script(mockmodel.Shell("git push"),
		mockmodel.Tool("question", mockmodel.Args{"questions": []any{question}}), mockmodel.Text("Then I wait."))
	for i, typed := range []string{script, reason, "1"} {
		if i > 0 {
			s.out.below.WriteString(indent + "> " + typed + "\n")
		}
		if _, err := s.showTurn(ctx, typed); err != nil {
			return "", err
		}
	}
	requests := s.mock.Requests()
	results := strings.Join(requests[len(requests)-1].ToolResults(), "")
	if !strings.Contains(results, reason) || !strings.Contains(results, `"Wait"`) {
		return "", errors.New("the refusal or the answer never reached the model")
	}
	return "1 command refused, 1 question answered", nil
}

func (s *simulation) planBuildUndo(ctx context.Context) (string, error) {
	file := filepath.Join(s.cwd, "hello.txt")
	for _, turn := range []struct {
		typed   string
		model   []mockmodel.Step
		written bool
	}{
		{"/plan Greet the world", []mockmodel.Step{mockmodel.Text("I would write hello.txt.")}, false},
		{"/build Do that", []mockmodel.Step{mockmodel.Write("hello.txt", "Hello\n"), mockmodel.Text("Written.")}, true},
		{"/undo", nil, false},
	} {
		s.out.below.WriteString(indent + "> " + turn.typed + "\n")
		s.mock.Respond(func(r mockmodel.Request) []mockmodel.Step {
			return turn.model[min(r.Replies(), len(turn.model)):]
		})
		_, err := s.showTurn(ctx, turn.typed)
		s.mock.Respond(sayBack)
		if err != nil {
			return "", err
		}
		if _, err := os.Stat(file); (err == nil) != turn.written {
			return "", fmt.Errorf("after %s, hello.txt exists: %t", turn.typed, err == nil)
		}
	}
	return "1 file written, and taken back", nil
}
