package opinion

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
)

// Verb is one command, as every front offers it.
type Verb struct {
	Name    string
	Summary string
	// Hint shows the arguments.
	Hint string
	// TakesText says that free text follows the flags, and is never parsed.
	TakesText bool

	flags func(*pflag.FlagSet, *Request)
	// accept takes the arguments that are no flags, and checks the whole.
	accept func(r *Request, args []string) error
	do     func(*service, context.Context, Request) (Answer, error)
}

// Request is what a verb was given.
type Request struct {
	// JSON asks for [Answer.Data] in place of its words.
	JSON bool

	verb           string
	model, variant string
	text, id       string

	background, wait bool
	resume, fresh    bool
	all              bool
	worktree, stdin  bool

	scope    change.Scope
	maxParts int
	// format and failOn are as they were typed, until acceptReport has read them.
	format, failOn string
	// lateFlag is a flag that came after the text, and so is part of it.
	lateFlag string
}

// The names of the verbs that start jobs, which are also those jobs' kinds.
const (
	kindReview      = "review"
	kindAdversarial = "adversarial-review"
	kindRescue      = "rescue"
)

// Verbs returns the commands, in the order of a menu.
func Verbs() []Verb {
	return []Verb{{
		Name: kindReview, Summary: lang.Sprintf("Review the uncommitted change, or the branch against a base"), Hint: "[--base REF | --staged | --commit REF] [--path PATH] [--background]",
		flags: reviewFlags, accept: acceptReview, do: (*service).review,
	}, {
		Name: kindAdversarial, Summary: lang.Sprintf("Argue with the premises and design of the change"), Hint: "[--base REF] [--background] [FOCUS...]",
		TakesText: true, flags: reviewFlags, accept: acceptFocus, do: (*service).review,
	}, {
		Name: kindRescue, Summary: lang.Sprintf("Hand a task to OpenCode, with write access"), Hint: "[--resume | --fresh] [--worktree] [--background] TASK...",
		TakesText: true, flags: rescueFlags, accept: acceptRescue, do: (*service).rescue,
	}, {
		Name: "status", Summary: lang.Sprintf("List the reviews and rescues, running and finished"), Hint: "[ID]",
		flags: func(*pflag.FlagSet, *Request) {}, accept: acceptID, do: (*service).status,
	}, {
		Name: "result", Summary: lang.Sprintf("Show what a job produced; the latest, without an id"), Hint: "[--wait] [ID]",
		flags: resultFlags, accept: acceptResult, do: (*service).result,
	}, {
		Name: "cancel", Summary: lang.Sprintf("Stop a job, and everything that it started"), Hint: "ID | --all",
		flags: func(f *pflag.FlagSet, r *Request) {
			f.BoolVar(&r.all, "all", false, lang.Sprintf("stop every job that status lists"))
		},
		accept: acceptCancel, do: (*service).cancel,
	}}
}

// Bind declares the verb's flags. Once they are parsed, accept takes the other
// arguments; its error is a mistake in the command line.
func (v Verb) Bind(flags *pflag.FlagSet) (accept func(args []string) (Request, error)) {
	r := Request{verb: v.Name}
	v.flags(flags, &r)
	flags.BoolVar(&r.JSON, "json", false, lang.Sprintf("print JSON"))
	flags.SetInterspersed(!v.TakesText)
	return func(args []string) (Request, error) {
		var err error
		flags.Visit(func(flag *pflag.Flag) {
			// An unset shell variable, or a forgotten value, would change the meaning.
			values := []string{flag.Value.String()}
			if list, ok := flag.Value.(pflag.SliceValue); ok {
				values = list.GetSlice()
			}
			if slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" || strings.HasPrefix(value, "--") }) {
				err = lang.Errorf("--%s needs a value", flag.Name)
			}
		})
		if err == nil {
			err = v.accept(&r, args)
		}
		if err == nil {
			r.lateFlag, err = flagsAsText(flags, r.text)
		}
		return r, err
	}
}

// flagsAsText looks for words that were probably meant as flags: one at the end
// of the text, or one that begins it because an editor made a dash of its hyphens.
func flagsAsText(flags *pflag.FlagSet, text string) (late string, err error) {
	known := func(word, dashes string) (string, bool) {
		name, dashed := strings.CutPrefix(strings.ToLower(word), dashes)
		name, _, _ = strings.Cut(name, "=")
		return "--" + name, dashed && flags.Lookup(name) != nil
	}
	words := strings.Fields(text)
	if len(words) == 0 {
		return "", nil
	}
	for _, dash := range []string{"—", "–"} {
		if flag, ok := known(words[0], dash); ok && flags.ArgsLenAtDash() < 0 {
			return "", lang.Errorf("%.40q begins with a dash: write %s with two hyphens, or put -- before the text", words[0], flag)
		}
	}
	for _, word := range words[max(len(words)-2, 0):] {
		if flag, ok := known(word, "--"); ok {
			return flag, nil
		}
	}
	return "", nil
}

func (v Verb) flagSet() (*pflag.FlagSet, func(args []string) (Request, error)) {
	flags := argline.NewFlags()
	return flags, v.Bind(flags)
}

// Args turns what was typed after the verb's name, where there is no shell, into
// the arguments of the terminal's command.
func (v Verb) Args(line string) []string {
	flags, _ := v.flagSet()
	if v.TakesText {
		return argline.Split(flags, line)
	}
	return argline.Words(flags, line)
}

// Parse reads what was typed after the verb's name.
func (v Verb) Parse(line string) (Request, error) {
	flags, accept := v.flagSet()
	if err := flags.Parse(v.Args(line)); err != nil {
		return Request{}, err
	}
	return accept(flags.Args())
}

// Do carries a caller's request out.
func (v Verb) Do(ctx context.Context, launcher *opencode.Launcher, caller Caller, r Request) (Answer, error) {
	if caller.Progress == nil {
		caller.Progress = func(string, string) {}
	}
	if caller.started == nil {
		caller.started = func(string) {}
	}
	jobs := job.Open(launcher.WorkerEnv(), Kinds(launcher)...)
	answer, err := v.do(&service{caller, launcher, jobs, job.ScopeOf(caller.Conversation, caller.Dir)}, ctx, r)
	if err == nil && !r.background {
		r.judge(&answer)
	}
	if r.lateFlag != "" {
		answer.remark(lang.Sprintf("`%s` was taken as text, because it came after other words. Flags come first.", r.lateFlag))
	}
	return answer, err
}
