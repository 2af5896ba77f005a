package opinion

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

// Request is what a command was given.
type Request struct {
	// JSON is set by --json, or by a --format that is one.
	JSON bool

	verb           string
	model, variant string
	text, id       string

	background, wait bool
	resume, fresh    bool
	all              bool
	worktree, stdin  bool
	noVerify, undo   bool

	scope    change.Scope
	maxParts int
	number   int // of a finding
	// format and failOn are as they were typed, until acceptReport has read them.
	format, failOn string
	// lateFlag is a flag that came after the text, and so is part of it.
	lateFlag string
}

// The names of the commands that start jobs, which are also those jobs' kinds.
const (
	kindReview      = "review"
	kindAdversarial = "adversarial-review"
	kindRescue      = "rescue"
)

const (
	reviewForClaude = "Do not fix, judge or summarise any finding: the user decides what comes next."
	jobForClaude    = "Do not act on it: the user decides what comes next."
)

// Specs returns the commands, in the order of a menu. Ora's has room for five, and for 15 characters of a hint.
func Specs(kinds AllKinds) []command.Spec {
	reviewHelp := lang.Sprintf(`The reviewer gets the diff, untracked files included, and can read the
repository, apart from files that may hold secrets. It sees no conversation and
changes nothing. Without --fail-on, the exit status is 0 with or without findings,
and 1 if there is no review that can be read, or an incomplete one without findings.

Flags come first. All that follows them is the focus.`)
	scopeHelp := lang.Sprintf(
		`Jobs are those of this workspace and its worktrees or, inside Claude Code, of the conversation.
One that is named by its id may be anyone's. They are kept for 7 days.`)
	copyHelp := lang.Sprintf("Without an id it takes the latest rescue --worktree.")
	return []command.Spec{{
		Name:      kindReview,
		Summary:   lang.Sprintf("Review the uncommitted work, or else the branch since its base"),
		Usage:     "[--base REF | --staged | --commit REF] [--path PATH] [--background] [FOCUS...]",
		Help:      reviewHelp,
		TakesText: true,
		Example: `  ora-opencode review
  ora-opencode review --commit HEAD~3..HEAD look at the error handling
  ora-opencode review --base main --fail-on high --format sarif`,
		InChat:    chat.Command{Name: menu.Prefix + kindReview, Hint: "[--base REF]"},
		ForClaude: reviewForClaude,
		Bind:      kinds.bind(kindReview, reviewFlags, acceptReview, (*service).review),
	}, {
		Name:      kindAdversarial,
		Summary:   lang.Sprintf("Argue with the premises and design of the change"),
		Usage:     "[--base REF] [--background] [FOCUS...]",
		Help:      reviewHelp,
		Example:   "  ora-opencode adversarial-review --base main is the cache worth having",
		TakesText: true,
		InChat:    chat.Command{Name: menu.Prefix + kindAdversarial, Seldom: true, Hint: "[FOCUS]"},
		ForClaude: reviewForClaude,
		Bind:      kinds.bind(kindAdversarial, reviewFlags, acceptReview, (*service).review),
	}, {
		Name:      "dismiss",
		Summary:   lang.Sprintf("Keep a finding from coming back in this branch's reviews"),
		Usage:     "[--undo] NUMBER [WHY...]",
		Help:      lang.Sprintf("Later reviewers are told the reason."),
		Example:   "  ora-opencode dismiss 3 the caller holds the lock",
		TakesText: true,
		InChat:    chat.Command{Name: menu.Prefix + "dismiss", Seldom: true, Hint: "N [WHY]"},
		ForClaude: jobForClaude,
		Bind: kinds.bind("dismiss", undoFlag(lang.Sprintf("let it come back")), acceptDismissal,
			(*service).dismiss),
	}, {
		Name:    kindRescue,
		Summary: lang.Sprintf("Hand a task to OpenCode, with write access"),
		Usage:   "[--resume | --fresh] [--worktree] [--background] TASK...",
		Help: lang.Sprintf(`It may edit the workspace. Whatever else OpenCode's config says to ask about is
put to you on a terminal, and otherwise refused. Flags come first. All that
follows them is the task; with "-" it is read from stdin.`),
		Example: `  ora-opencode rescue find out why TestLogin is flaky, and fix it
  ora-opencode rescue --resume now add a test`,
		TakesText: true,
		InChat:    chat.Command{Name: menu.Prefix + kindRescue, Hint: "TASK"},
		ForClaude: "The task is OpenCode's: do not work on it yourself.",
		Bind:      kinds.bind(kindRescue, rescueFlags, acceptRescue, (*service).rescue),
	}, {
		Name:    "apply",
		Summary: lang.Sprintf("Merge what a rescue did on a copy into your files"),
		Usage:   "[--undo] [ID]",
		Help: copyHelp + "\n" +
			lang.Sprintf("On a conflict it changes nothing, names the files and exits with 1."),
		Example:   "  ora-opencode apply\n  ora-opencode apply --undo job_1a2b3c",
		InChat:    chat.Command{Name: menu.Prefix + "apply", Seldom: true, Hint: "[ID]"},
		ForClaude: jobForClaude,
		Bind:      kinds.bind("apply", undoFlag(lang.Sprintf("take it out again")), acceptID, (*service).apply),
	}, {
		Name:      "drop",
		Summary:   lang.Sprintf("Delete the copy that a rescue worked on"),
		Usage:     "[ID]",
		Help:      copyHelp + "\n" + lang.Sprintf("What you have applied stays."),
		Example:   "  ora-opencode drop job_1a2b3c",
		InChat:    chat.Command{Name: menu.Prefix + "drop", Seldom: true, Hint: "[ID]"},
		ForClaude: jobForClaude,
		Bind:      kinds.bind("drop", noFlags, acceptID, (*service).drop),
	}, {
		Name:      "status",
		Summary:   lang.Sprintf("List the jobs, running and finished"),
		Usage:     "[ID]",
		Help:      scopeHelp,
		Example:   "  ora-opencode status\n  ora-opencode status job_1a2b3c --json",
		InChat:    chat.Command{Name: menu.Prefix + "status", Hint: "[ID]"},
		ForClaude: jobForClaude,
		Bind:      kinds.bind("status", noFlags, acceptID, (*service).status),
	}, {
		Name:    "result",
		Summary: lang.Sprintf("Show what a job produced; the latest, without an id"),
		Usage:   "[--wait] [ID]",
		Help: lang.Sprintf("For a job that has not completed, it shows the output so far and exits with 1.") +
			"\n\n" + scopeHelp,
		Example:   "  ora-opencode result\n  ora-opencode result --wait job_1a2b3c",
		InChat:    chat.Command{Name: menu.Prefix + "result", Seldom: true, Hint: "[ID]"},
		ForClaude: jobForClaude,
		Bind:      kinds.bind("result", resultFlags, acceptResult, (*service).result),
	}, {
		Name:      "cancel",
		Summary:   lang.Sprintf("Stop a job, and everything that it started"),
		Usage:     "ID | --all",
		Help:      lang.Sprintf("What the job has produced so far is kept.") + "\n\n" + scopeHelp,
		Example:   "  ora-opencode cancel job_1a2b3c\n  ora-opencode cancel --all",
		InChat:    chat.Command{Name: menu.Prefix + "cancel", Seldom: true, Hint: "ID | --all"},
		ForClaude: jobForClaude,
		Bind:      kinds.bind("cancel", cancelFlags, acceptCancel, (*service).cancel),
	}}
}

// bind makes a command of its three steps. Accept takes the arguments that are no flags, and checks the whole.
func (kinds AllKinds) bind(
	name string,
	declare func(*pflag.FlagSet, *Request),
	accept func(r *Request, args []string) error,
	do func(*service, context.Context, Request) (command.Answer, error),
) func(*pflag.FlagSet) command.Run {
	return func(flags *pflag.FlagSet) command.Run {
		r := Request{verb: name}
		declare(flags, &r)
		return func(ctx context.Context, caller *command.Caller, args []string) (command.Answer, error) {
			s := newService(caller, kinds)
			r.JSON, _ = flags.GetBool("json") // Every command has it.
			mistake := accept(&r, args)
			if earlier, answered := s.decide(r); answered && errors.Is(mistake, errNoTask) {
				r = earlier
				mistake = nil
			} else if mistake == nil {
				r.lateFlag, mistake = flagsAsText(flags, r.text)
			}
			if mistake != nil {
				return command.Answer{}, command.UsageError{Err: mistake}
			}

			answer, err := do(s, ctx, r)
			answer.JSON = r.JSON
			if err == nil && !r.background {
				r.judge(&answer)
			}
			if r.lateFlag != "" {
				answer.Remark(lang.Sprintf(
					"`%s` was taken as text, because it came after other words. Flags come first.", r.lateFlag))
			}
			return answer, err
		}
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
			return "", lang.Errorf("%.40q begins with a dash: write %s with two hyphens, or put -- before the text",
				words[0], flag)
		}
	}
	for _, word := range words[max(len(words)-2, 0):] {
		if flag, ok := known(word, "--"); ok {
			return flag, nil
		}
	}
	return "", nil
}
