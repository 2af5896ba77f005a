package delegate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (f *feature) delegateCommand() command.Spec {
	return command.Spec{
		Name:      "delegate",
		Summary:   lang.Sprintf("Hand research to a read-only agent in the background"),
		Usage:     "[--agent NAME] PROMPT",
		TakesText: true,
		InChat:    chat.Command{Name: "delegate", Hint: "PROMPT"},
		Bind: func(flags *pflag.FlagSet) command.Run {
			agent := flags.String("agent", "", lang.Sprintf("use this read-only `agent`"))
			return func(ctx context.Context, caller *command.Caller, args []string) (answer command.Answer, _ error) {
				prompt := strings.Join(args, " ")
				if prompt == "" {
					return answer, lang.Errorf("say what to research, as in `/delegate how are sessions stored?`")
				}
				caller.Progress(lang.Sprintf("Delegating"), "")
				t, err := f.begin(ctx, caller.Turn.Session, *agent, prompt)
				if err != nil {
					return answer, errors.New(caller.Plain(lang.Text(err)))
				}
				text := lang.Sprintf("Delegated to %s as `%s`. Carry on: your first message after it ends "+
					"will bring the news. `/delegations %[2]s` shows it.", wording.Code(t.agent.Name), t.id)
				return command.Answer{Text: text, Note: job.Lifetime(), Data: map[string]string{"id": t.id}}, nil
			}
		},
	}
}

// ListCommand returns the command that shows the jobs which are delegations, and their saved results.
func ListCommand() command.Spec {
	return command.Spec{
		Name:    "delegations",
		Summary: lang.Sprintf("List background research, show a result, or cancel"),
		Usage:   "[ID] [--cancel | --wait]",
		Help: lang.Sprintf(`It lists what this project's chats have delegated, newest first. Given an ID,
from any project, it shows that result, or as much as there is.

A chat starts one with /delegate prompt.`),
		Example: `  ora-opencode delegations
  ora-opencode delegations elegant-blue-tiger --wait
  ora-opencode delegations elegant-blue-tiger --cancel`,
		InChat: chat.Command{Name: "delegations", Hint: "[ID] [--cancel]"},
		Bind: func(flags *pflag.FlagSet) command.Run {
			var l listing
			flags.BoolVar(&l.all, "all", false, lang.Sprintf("list those of every project"))
			flags.BoolVar(&l.cancel, "cancel", false, lang.Sprintf("stop it, keeping what it has"))
			flags.BoolVar(&l.wait, "wait", false, lang.Sprintf("wait for its end, and fail unless it is complete"))
			return l.run
		},
	}
}

// listing is one use of [ListCommand].
type listing struct {
	*command.Caller
	service           service
	all, cancel, wait bool
}

func (l *listing) run(ctx context.Context, caller *command.Caller, args []string) (answer command.Answer, err error) {
	l.Caller = caller
	l.service = service{caller.Launcher}
	scope := Scope{Dir: caller.Dir}
	if caller.Turn != nil {
		scope = Scope{Chat: caller.Conversation}
	}
	switch {
	case len(args) > 1:
		err = lang.Errorf("give one delegation's id at most")
	case l.cancel && l.wait:
		err = lang.Errorf("--cancel and --wait cannot be used together")
	case len(args) == 0 && (l.cancel || l.wait):
		err = lang.Errorf("--cancel and --wait need the ID of a delegation")
	case len(args) == 1 && l.all:
		err = lang.Errorf("--all lists, so it takes no ID")
	case len(args) == 1:
		return l.show(ctx, scope, args[0])
	case l.all:
		return l.list(Scope{}), nil
	default:
		return l.list(scope), nil
	}
	return answer, command.UsageError{Err: err}
}

func (l *listing) list(scope Scope) command.Answer {
	list, faults := l.service.List(scope)
	var entries []string
	rows := [][]string{{"ID", "STATUS", "STARTED", "TITLE"}}
	for _, d := range list {
		started := "-"
		if !d.Started.IsZero() {
			started = d.Started.Local().Format("2006-01-02 15:04")
		}
		rows = append(rows, []string{d.ID, string(d.Status), started, d.Title})
		entries = append(entries, "- "+entry(d))
	}

	answer := command.Answer{Data: map[string][]Delegation{"delegations": list}}
	switch {
	case l.Turn != nil && len(list) == 0:
		answer.Text = lang.Sprintf("This chat has no delegations. Start one with `/delegate PROMPT`.")
	case l.Turn != nil:
		answer.Text = strings.Join(entries, "\n")
	case len(list) == 0:
		answer.Text = "There are no delegations here. A chat starts one with /delegate prompt."
	default:
		answer.Text = termtext.Columns(rows, "  ")
	}
	if faults != nil {
		answer.Failed = true
		answer.Note = l.Plain(lang.Text(faults))
	}
	return answer
}

func (l *listing) show(ctx context.Context, scope Scope, id string) (command.Answer, error) {
	// Look in this project first: the opencode-background-agents plugin reused ids across projects.
	found, err := l.service.Get(scope, id)
	if errors.Is(err, errNotFound) && l.Turn == nil {
		found, err = l.service.Get(Scope{}, id)
	}
	switch {
	case errors.Is(err, errNotFound) && l.Turn != nil:
		return command.Answer{}, lang.Errorf("this chat has no delegation %s. `/delegations` lists those it has",
			wording.Code(termtext.Brief(id, longestTitle)))
	case errors.Is(err, errNotFound):
		err = fmt.Errorf("%w: '%s delegations --all' lists those there are", err, product.Name)
	case err != nil:
	case l.cancel:
		l.Progress(lang.Sprintf("Cancelling a delegation"), "")
		found, err = l.service.Cancel(ctx, Scope{Chat: found.Chat}, id)
	case l.wait:
		l.Progress(found.ID, "")
		found, err = l.service.Wait(ctx, Scope{Chat: found.Chat}, id)
	}
	if err != nil {
		return command.Answer{}, errors.New(l.Plain(lang.Text(err)))
	}

	answer := command.Answer{Data: found, Verbatim: true, Failed: l.wait && found.Status != Complete}
	switch {
	case l.Turn != nil && l.cancel:
		answer.Text = lang.Sprintf("Delegation %s", entry(found))
	case l.Turn != nil:
		head := strings.TrimSpace(lang.Sprintf("Delegation %s", heading(found)) + "\n\n" + wording.Plain(found.Error))
		answer.Text = head + "\n\n" + found.Answer
	case l.cancel:
		answer.Text = termtext.Line(found.ID + " " + found.Status.Outcome() + ".")
	default:
		answer.Text = termtext.Clean(found.Markdown())
	}
	return answer, nil
}

func heading(d Delegation) string {
	text := wording.Code(d.ID) + " " + wording.Plain(d.Status.label())
	if d.Title != "" {
		text += ": **" + wording.Prose(d.Title) + "**"
	}
	return text
}

// tableMarks matches what is left of a table or a fence in a summary, which is one line.
var tableMarks = regexp.MustCompile("\\|( ?:?-{3,}:? ?)?|```\\w*")

// entry is a delegation in a line of Markdown.
func entry(d Delegation) string {
	if d.Gist() == "" {
		return heading(d)
	}
	return heading(d) + " — " +
		wording.Prose(strings.Join(strings.Fields(tableMarks.ReplaceAllString(d.Gist(), " ")), " "))
}
