package setup

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
)

// Specs returns doctor and setup.
func Specs() []command.Spec {
	doctorSummary := lang.Sprintf("Check that OpenCode is ready, and say how to mend what is not")
	return []command.Spec{{
		Name:    "doctor",
		Summary: doctorSummary,
		Usage:   "[--online] [DIR]",
		Help: lang.Sprintf(`It checks the workspace DIR, or the current folder. Only --online sends a prompt.
Its output is safe to paste into a bug report. The exit status is 1 if a check fails.

Only Ora can read its settings. If you have set cliPath there, use
/opencode:doctor in a chat, or set ORA_OPENCODE_BIN to the same path.`),
		Example: "  ora-opencode doctor\n  ora-opencode doctor ~/code/app --json",
		InChat:  chat.Command{Name: menu.Prefix + "doctor", Description: doctorSummary},
		Bind:    bindDoctor,
	}, {
		Name:    "setup",
		Summary: lang.Sprintf("Check that OpenCode is ready, and choose its model and the review gate"),
		Usage:   "[--model M] [--gate on|off] [--path]",
		Help: lang.Sprintf(`Check OpenCode's binary, config, server, credentials and model in the current
folder, stop at the first gap and say how to close it. The exit status is 1 if
there is one. It sends no prompt, and never reads or asks for a key.

The model goes into the config file whose model is in force here, or else into
your global one. Nothing else in the file changes.`),
		Example: `  ora-opencode setup
  ora-opencode setup --model anthropic/claude-sonnet-4-5 --gate on
  ora-opencode setup --path`,
		InChat:    chat.Command{Name: menu.Prefix + "setup", Seldom: true, Hint: "[--model M]"},
		ForClaude: "Leave any mending to the user, and never ask for or look for a key.",
		Bind:      bindSetup,
	}}
}

func bindDoctor(flags *pflag.FlagSet) command.Run {
	repair := flags.Bool("repair", false,
		lang.Sprintf("first move aside a database that keeps OpenCode 1.x from starting"))
	online := flags.Bool("online", false, lang.Sprintf("send the model one tiny request"))
	return func(ctx context.Context, caller *command.Caller, args []string) (command.Answer, error) {
		dir, err := caller.Folder(args)
		if err != nil {
			return command.Answer{}, err
		}
		if *repair {
			done, err := doctor.Repair(ctx, caller.Launcher)
			if err != nil {
				return command.Answer{}, err
			}
			caller.Announce(done)
		}
		caller.Progress(lang.Sprintf("Checking OpenCode"), "")
		report := doctor.Run(ctx, caller.Launcher, dir)
		if *online {
			var model string
			if caller.Turn != nil {
				model = caller.Turn.Session.Model
			}
			report.Ask(ctx, caller.Launcher, dir, model)
		}
		answer := command.Answer{Text: columns(report), Data: report, Failed: !report.OK}
		if caller.Turn != nil {
			answer.Text = wording.Plain(report.Heading()) + "\n\n" + checksMarkdown(report.Checks, true)
		}
		return answer, ctx.Err()
	}
}

func columns(report doctor.Report) string {
	text := report.Heading() + "\n\n"
	row := func(status, name, line string) {
		text += termtext.Pad(status, 9) + termtext.Pad(name, 13) + termtext.Line(line) + "\n"
	}
	for _, check := range report.Checks {
		row(check.Status.Label(), check.Name.Label(), check.Summary)
		for _, detail := range check.Details {
			row("", "", detail)
		}
		if check.Mend != "" {
			row("", "", lang.Sprintf("To mend: %s.", check.Mend))
		}
	}
	return text
}

func bindSetup(flags *pflag.FlagSet) command.Run {
	var request Request
	request.bind(flags)
	return func(ctx context.Context, caller *command.Caller, args []string) (command.Answer, error) {
		if len(args) > 0 { // They are not repeated, since they may be a key.
			mistake := lang.Errorf(
				"setup takes only flags, such as --model provider/model or --gate off, and never a key")
			return command.Answer{}, command.UsageError{Err: mistake}
		}
		caller.Progress(lang.Sprintf("Checking OpenCode"), "")
		report, err := Run(ctx, caller.Launcher, caller.Dir, request)
		answer := command.Answer{Text: report.Markdown(), Data: report, Failed: !report.Ready}
		if !report.Ready {
			answer.Note = lang.Sprintf("OpenCode is not ready: mend that, and run setup again")
		} else if turn := caller.Turn; turn != nil && report.Saved != nil && report.Saved.Model != turn.Session.Model {
			answer.Note = lang.Sprintf("This chat keeps the model that is chosen in it.")
		}
		return answer, err
	}
}

// Request is what to change. The zero value only checks.
type Request struct{ model, gate, path string }

// bind declares the flags that fill r. Parsing them refuses a bad value.
func (r *Request) bind(flags *pflag.FlagSet) {
	flags.Func("model", lang.Sprintf("make this `provider/model` the default, in OpenCode's own config"),
		func(value string) error {
			r.model = strings.TrimSpace(value)
			if r.model == "" || strings.HasPrefix(r.model, "--") {
				return lang.Errorf("name a model, as provider/model")
			}
			return nil
		})
	flags.Func("gate", lang.Sprintf("turn Claude Code's review gate `on|off`, in every workspace"), onOrOff(&r.gate))
	flags.Func("path", lang.Sprintf("make ora-opencode a command of your terminal; --path=off undoes that"),
		onOrOff(&r.path))
	flags.Lookup("path").NoOptDefVal = "on"
}

func onOrOff(target *string) func(string) error {
	return func(value string) error {
		*target = strings.ToLower(strings.TrimSpace(value))
		if *target != "on" && *target != "off" {
			return lang.Errorf("use on or off")
		}
		return nil
	}
}
