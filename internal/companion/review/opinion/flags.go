package opinion

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/width"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/companion/review"
)

// longestText bounds a task or a focus.
const longestText = 1 << 20

func jobFlags(f *pflag.FlagSet, r *Request) {
	f.StringVar(&r.model, "model", "", lang.Sprintf("use this `provider/model`"))
	f.StringVar(&r.variant, "variant", "", lang.Sprintf("use this `effort`, such as high"))
	f.BoolVar(&r.background, "background", false, lang.Sprintf("print the job's id and return at once"))
	f.BoolVar(&r.wait, "wait", false, lang.Sprintf("wait for the result, which is the default"))
}

func reviewFlags(f *pflag.FlagSet, r *Request) {
	jobFlags(f, r)
	f.StringVar(&r.scope.Base, "base", "", lang.Sprintf("also review the commits since the branch left `REF`"))
	f.BoolVar(&r.scope.Staged, "staged", false, lang.Sprintf("review only what is staged"))
	f.StringVar(&r.scope.Commit, "commit", "", lang.Sprintf("review only the commit `REF`, or a range as in A..B"))
	f.StringArrayVar(&r.scope.Paths, "path", nil,
		lang.Sprintf("review only this file or folder; repeat it for each `PATH`"))
	f.Func("max-parts", lang.Sprintf("split a large change into at most `N` requests"), func(text string) error {
		r.maxParts, _ = strconv.Atoi(text)
		r.maxParts = cmp.Or(r.maxParts, -1) // It is refused below.
		return nil
	})
	f.BoolVar(&r.noVerify, "no-verify", false, lang.Sprintf("do not have a fresh reviewer check each finding"))
	reportFlags(f, r)
}

func resultFlags(f *pflag.FlagSet, r *Request) {
	f.BoolVar(&r.wait, "wait", false, lang.Sprintf("wait until the job is over"))
	reportFlags(f, r)
}

func reportFlags(f *pflag.FlagSet, r *Request) {
	f.StringVar(&r.failOn,
		"fail-on", "", lang.Sprintf("exit with 1 on a verified finding of this `SEVERITY` or worse, or on unread text"))
	f.StringVar(&r.format, "format", "", lang.Sprintf("print a review in this `FORMAT`: default, json or sarif"))
}

func rescueFlags(f *pflag.FlagSet, r *Request) {
	jobFlags(f, r)
	f.BoolVar(&r.resume, "resume", false, lang.Sprintf("continue the latest rescue's thread"))
	f.BoolVar(&r.fresh, "fresh", false, lang.Sprintf("start a new thread"))
	f.BoolVar(&r.worktree, "worktree", false, lang.Sprintf("work on a copy, in a git worktree of its own"))
	f.BoolVar(&r.stdin, "stdin", false, lang.Sprintf("append what is piped in to the task"))
}

func cancelFlags(f *pflag.FlagSet, r *Request) {
	f.BoolVar(&r.all, "all", false, lang.Sprintf("stop every job that status lists"))
}

func acceptText(r *Request, args []string) error {
	r.text = strings.TrimSpace(strings.Join(args, " "))
	switch {
	case r.background && r.wait:
		return lang.Errorf("--background and --wait cannot be used together")
	case len(r.text) > longestText:
		return lang.Errorf("the text is longer than 1 MiB: put it in a file, and name that")
	}
	return nil
}

func acceptReview(r *Request, args []string) error {
	switch s := r.scope; {
	case s.Staged && s.Commit != "" || s.Base != "" && (s.Staged || s.Commit != ""):
		return lang.Errorf("give only one of --base, --staged and --commit")
	case r.maxParts < 0 || r.maxParts > review.MostParts:
		return lang.Errorf("--max-parts must be from 1 to %d", review.MostParts)
	}
	return cmp.Or(acceptText(r, args), acceptReport(r))
}

func acceptResult(r *Request, args []string) error { return cmp.Or(acceptID(r, args), acceptReport(r)) }

const formatSARIF = "sarif"

func acceptReport(r *Request) error {
	r.format = strings.ToLower(strings.TrimSpace(r.format))
	switch {
	case !slices.Contains([]string{"", "default", "json", formatSARIF}, r.format):
		return lang.Errorf("--format is %q: it must be default, json or sarif", r.format)
	case r.JSON && r.format != "" && r.format != "json":
		return lang.Errorf("--json and --format cannot be used together")
	case r.background && (r.failOn != "" || r.format == formatSARIF):
		return lang.Errorf("with --background there is no review yet: give --fail-on and --format to result --wait")
	}
	r.JSON = r.JSON || r.format == "json" || r.format == formatSARIF
	if r.failOn == "" {
		return nil
	}
	severity, err := review.ParseSeverity(r.failOn)
	r.failOn = string(severity)
	return err
}

var errNoTask = lang.Errorf("there is no task: say what is to be done, after the flags")

func acceptRescue(r *Request, args []string) error {
	switch err := acceptText(r, args); {
	case err != nil:
		return err
	case r.resume && r.fresh:
		return lang.Errorf("--resume and --fresh cannot be used together")
	case r.resume && r.worktree:
		return lang.Errorf("--resume goes on where the rescue worked: leave out --worktree")
	case r.text == "-":
		r.text = ""
		r.stdin = true
	case r.text == "" && !r.stdin:
		return errNoTask
	}
	r.fresh = r.fresh || r.worktree
	return nil
}

func acceptID(r *Request, args []string) error {
	if len(args) > 1 {
		return lang.Errorf("give one job's id at most")
	}
	r.id = strings.ToLower(strings.TrimSpace(strings.Join(args, "")))
	return nil
}

func acceptCancel(r *Request, args []string) error {
	if err := acceptID(r, args); err != nil {
		return err
	}
	if r.all == (r.id != "") {
		return lang.Errorf("give either a job's id or --all")
	}
	return nil
}

func undoFlag(usage string) func(*pflag.FlagSet, *Request) {
	return func(f *pflag.FlagSet, r *Request) { f.BoolVar(&r.undo, "undo", false, usage) }
}

func noFlags(*pflag.FlagSet, *Request) {}

func acceptDismissal(r *Request, args []string) (err error) {
	number, why, _ := strings.Cut(strings.TrimSpace(strings.Join(args, " ")), " ")
	if r.number, err = strconv.Atoi(strings.Trim(width.Fold.String(number), "#.,:")); err != nil {
		return lang.Errorf("give the finding's number first")
	}
	if why != "" && strings.Trim(why, "0123456789#, ") == "" {
		return lang.Errorf("dismiss one finding at a time")
	}
	return acceptText(r, []string{why})
}
