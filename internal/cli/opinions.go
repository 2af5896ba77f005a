package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
	"github.com/ora-space/opencode-agent/internal/product"
)

// opinionHelp adds to a verb's summary.
func opinionHelp(verb string) (more, example string) {
	const reviewer = `The reviewer gets the diff, untracked files included, and can read the
repository, apart from files that may hold secrets. It sees no conversation and
changes nothing. Without --fail-on, the exit status is 0 with or without findings,
and 1 if there is no review that can be read, or an incomplete one without findings.`
	const scope = `Jobs are those of this workspace or, inside Claude Code, of the conversation.
One that is named by its id may be anyone's. They are kept for 7 days.`
	switch verb {
	case "review":
		return reviewer, "  ora-opencode review\n  ora-opencode review --staged --path src\n  ora-opencode review --base main --fail-on high --format sarif"
	case "adversarial-review":
		return reviewer + "\n\nFlags come first. All that follows them is the focus.", "  ora-opencode adversarial-review --base main is the cache worth having"
	case "rescue":
		return `It may edit the workspace. Whatever else OpenCode's config says to ask about is
put to you on a terminal, and otherwise refused. Flags come first. All that
follows them is the task; with "-" it is read from stdin.`, "  ora-opencode rescue find out why TestLogin is flaky, and fix it\n  ora-opencode rescue --resume now add a test"
	case "status":
		return scope, "  ora-opencode status\n  ora-opencode status job_1a2b3c --json"
	case "result":
		return "For a job that has not completed, it shows the output so far and exits with 1.\n\n" + scope, "  ora-opencode result\n  ora-opencode result --wait job_1a2b3c"
	}
	return "What the job has produced so far is kept.\n\n" + scope, "  ora-opencode cancel job_1a2b3c\n  ora-opencode cancel --all"
}

func (a *app) opinionCommand(verb opinion.Verb) *cobra.Command {
	more, example := opinionHelp(verb.Name)
	command := &cobra.Command{
		Use:                   verb.Name + " " + verb.Hint,
		Short:                 verb.Summary,
		Long:                  verb.Summary + ".\n\n" + more,
		Example:               example,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
	}
	accept := verb.Bind(command.Flags())
	command.RunE = inWorkingDir(func(ctx context.Context, dir string, args []string) error {
		request, err := accept(args)
		if err != nil {
			return badInvocation{err}
		}
		talk := a.dialogue()
		answer, err := verb.Do(ctx, a.launcher(), a.caller(dir, talk), request)
		talk.clear()
		if err != nil {
			return err
		}
		a.json = request.JSON
		err = a.print(answer.Data, a.formatAnswer(answer))
		if answer.Note != "" {
			fmt.Fprintln(a.stderr, termtext.Clean(answer.Note))
		}
		if err == nil && answer.Failed {
			return errReported
		}
		return err
	})
	return command
}

func (a *app) caller(dir string, talk *dialogue) opinion.Caller {
	caller := opinion.Caller{Conversation: a.env.Get(claudecode.SessionVariable), Dir: dir, Prefix: product.Name + " ", Resume: a.resume, Stdin: a.readStdin}
	caller.Announce = func(parts int) {
		talk.clear()
		fmt.Fprintln(a.stderr, opinion.Announcement(parts))
	}
	if caller.Conversation != "" {
		caller.Prefix = "/" + opinion.ChatPrefix
	}
	if !isTerminal(a.stderr) {
		return caller
	}
	caller.Progress = func(title, activity string) { talk.show(activity + " · " + title) }
	if isTerminal(a.stdin) {
		caller.Resume, caller.Permit = talk.confirm, talk.permit
	}
	return caller
}

// formatAnswer returns an answer's text, ending in a newline. A pipe gets it as it is.
func (a *app) formatAnswer(answer opinion.Answer) string {
	text := answer.Text
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if !isTerminal(a.stdout) {
		return text
	}
	text = termtext.Clean(text)
	if answer.Verbatim || a.env.Get("NO_COLOR") != "" {
		return text
	}
	var styled strings.Builder
	for line := range strings.Lines(text) {
		if heading, ok := strings.CutPrefix(line, "### "); ok {
			style := "1"
			if strings.HasPrefix(heading, "[critical]") || strings.HasPrefix(heading, "[high]") {
				style = "1;31"
			}
			line = "\x1b[" + style + "m" + strings.TrimSuffix(heading, "\n") + "\x1b[0m\n"
		}
		styled.WriteString(line)
	}
	return styled.String()
}
