// Package opinion is the commands that get a second opinion from OpenCode:
// reviews, rescues, and the care of their jobs.
//
// Each is a [Verb], written once. A front, such as the terminal or the chat,
// describes its user as a [Caller] and shows the [Answer]. All work is done by a
// job, so "foreground" only means that the caller waits, can be asked, and takes the
// job with it when it ends.
package opinion

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/worktree"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
)

// longestTitle bounds a job's title and its line of progress.
const longestTitle = 60

// Caller is whoever gave a command. The functions may be nil.
type Caller struct {
	// Conversation scopes the jobs. Without one, the workspace around Dir does.
	Conversation string
	Dir          string
	// Model stands in for --model.
	Model string
	// Prefix goes before a verb's name to make a command, as in "/opencode:".
	Prefix string

	// Progress is told what a job that is waited for does, when that changes.
	Progress func(title, activity string)
	// Permit decides what OpenCode's config says to ask about. Without it, the
	// answer is no.
	Permit func(context.Context, run.Permission) bool
	// Resume asks whether a rescue is to continue a recent thread. Without it,
	// the rescue starts a new one.
	Resume func(ctx context.Context, question string) (bool, error)

	// Announce is told, once, into how many parts a review that is waited for is split.
	Announce func(parts int)
	// Stdin returns what is piped in.
	Stdin func(context.Context) (string, error)

	// started is told of each job that the caller has started.
	started func(id string)
	// rendered says that Markdown is rendered, and not read as it stands.
	rendered bool
}

// plain keeps what others wrote from being taken for markup.
func (c Caller) plain(text string) string {
	if c.rendered {
		return wording.Plain(text)
	}
	return text
}

// Answer is what a command has to show.
type Answer struct {
	// Text is Markdown that is safe for a terminal, unless it is Verbatim: then
	// it is the model's output, untouched.
	Text     string
	Verbatim bool
	// Note is about the answer rather than part of it. If Failed, it says why.
	Note   string
	Failed bool
	// Data is the whole answer for a program.
	Data any
}

// remark adds a paragraph to the note.
func (a *Answer) remark(text string) { a.Note = strings.TrimSpace(a.Note + "\n\n" + text) }

// service carries out the verbs for one caller.
type service struct {
	Caller
	launcher *opencode.Launcher
	jobs     *job.Store
	scope    job.Scope
}

// details is the Data of our jobs.
type details struct {
	// Dir is where a rescue works.
	Dir string `json:"dir,omitempty"`
	// Focus is that of an adversarial review.
	Focus string `json:"focus,omitempty"`
	// MaxParts is as in [review.Options], and Parts how many there are.
	MaxParts int `json:"maxParts,omitempty"`
	Parts    int `json:"parts,omitempty"`

	Model   string `json:"model,omitempty"`
	Variant string `json:"variant,omitempty"`
	// Session is a rescue's, in OpenCode. Before the work begins, it is the one to resume.
	Session string         `json:"session,omitempty"`
	Review  *review.Result `json:"review,omitempty"`
	// StopReason is [run.Result.StopReason].
	StopReason string `json:"stopReason,omitempty"`
	// Warnings are faults that the work went on in spite of.
	Warnings []string `json:"warnings,omitempty"`

	Worktree *worktree.Worktree `json:"worktree,omitempty"`
	effects
}

func detailsOf(j job.Job) details { return schema.Read[details](j.Data) }

// command spells a command as this caller would type it.
func (s *service) command(words ...string) string {
	return wording.Code(s.Prefix + strings.Join(words, " "))
}

// start starts a job and, unless that is to be in the background, sees it through.
func (s *service) start(ctx context.Context, r Request, spec job.Spec, data details) (Answer, error) {
	data.Model, data.Variant = cmp.Or(r.model, s.Model), r.variant
	spec.Scope, spec.Data, spec.Title = s.scope, data, termtext.Brief(spec.Title, longestTitle)
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	if r.background {
		started, err := s.jobs.Start(spec)
		if err != nil {
			return Answer{}, err
		}
		s.started(started.ID)
		text := lang.Sprintf("Started %s in the background. Follow it with %s, and read it with %s.\n",
			started.ID, s.command("status"), s.command("result", started.ID))
		return Answer{Text: text, Data: viewOf(started)}, nil
	}
	finished, err := s.jobs.Run(ctx, spec, job.Owner{Watch: s.watcher(), Answer: s.permit})
	if err != nil {
		return Answer{}, err
	}
	s.started(finished.ID)
	return s.outcome(finished)
}

func (s *service) permit(ctx context.Context, question job.Question) bool {
	return s.Permit != nil && s.Permit(ctx, run.Permission{Kind: question.Topic, Title: question.Text})
}

// watcher passes on a job's progress, when there is news.
func (s *service) watcher() func(job.Job) {
	last, announced := "", s.Announce == nil
	return func(j job.Job) {
		if parts := detailsOf(j).Parts; parts > 1 && !announced {
			announced = true
			s.Announce(parts)
		}
		if activity := progressOf(j); activity != last {
			last = activity
			s.Progress(fmt.Sprintf("%s %s: %s", j.Kind, j.ID, j.Title), activity)
		}
	}
}
