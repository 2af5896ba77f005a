// Package review gets a second opinion on a change, from a model that sees no
// conversation and can only read. A change that does not fit the model is reviewed in
// parts, and whatever no part has covered is reported as unread.
package review

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/chat/run/readonly"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

// mostRequests is how many a review makes to the provider at once.
const mostRequests = 4

// Options say how to review. All are optional.
type Options struct {
	// Adversarial argues with the premises and the design, above all in Focus.
	Adversarial bool
	Focus       string
	// MaxParts is [MostParts] if it is 0.
	MaxParts int
	// NoVerify lets the findings stand without a check.
	NoVerify bool
	Follows  Follows
	// Beside is as in [readonly.Config].
	Beside *run.Host
	// Model, Variant and OnEvent are as in [run.Request].
	Model, Variant string
	OnEvent        func(event.Event)
	// OnProgress is told before the first request and after each part, and OnChecking before the checks.
	OnProgress func(done, parts int)
	OnChecking func(findings int)
}

// Follows says which of the branch's earlier findings a review looks at again, if it does not make them itself.
type Follows string

// FollowsDiff means those in the files that it reviews.
const (
	FollowsNothing Follows = ""
	FollowsDiff    Follows = "diff"
	FollowsBranch  Follows = "branch"
)

// Run reviews a change, and returns once any OpenCode of its own is gone. An empty diff starts
// nothing. With an error no part was reviewed, and the Result has only Raw and StopReason: half an answer
// is no verdict, even if it can be parsed.
func Run(ctx context.Context, launcher *opencode.Launcher, c change.Change, options Options) (Result, error) {
	options.MaxParts = cmp.Or(options.MaxParts, MostParts)
	r := &reviewer{launcher: launcher, change: c, options: options}
	if c.Diff == "" {
		return r.result(ctx)
	}
	r.ledger = OpenLedger(launcher.StateDir, c.Root, c.Branch)
	var err error
	if r.book, err = r.ledger.file.LoadOrZero(); err != nil {
		return Result{}, err
	}
	r.book.follow(c)
	removeMirror, err := r.isolate(ctx)
	defer removeMirror()
	if err != nil {
		return Result{}, err
	}
	r.reader, err = readonly.Open(launcher, readonly.Config{
		Dir: c.Dir, ToolsDir: c.Root, Mirror: r.mirror, Proposals: r.proposals, Beside: options.Beside,
	})
	if err != nil {
		return Result{}, err
	}
	defer r.reader.Close()
	r.warnOfGarbledRules()
	r.run(ctx)
	return r.result(ctx)
}

func (r *reviewer) warnOfGarbledRules() {
	for _, name := range slices.Sorted(maps.Keys(r.change.Rules)) {
		if strings.ContainsRune(r.change.Rules[name], utf8.RuneError) && r.options.OnEvent != nil {
			title := lang.Sprintf("The reviewer cannot read all of %s: commit it as UTF-8", termtext.Line(name))
			r.options.OnEvent(&event.Notice{Level: event.Warning, Title: title})
		}
	}
}

// reviewer is one review. Each part and each check is a session of its own, and all share an OpenCode.
type reviewer struct {
	launcher *opencode.Launcher
	change   change.Change
	options  Options
	ledger   Ledger
	book     book // as it was at the start
	// mirror and proposals are those of [readonly.Config].
	mirror    *config.Mirror
	proposals []config.Proposal
	reader    *readonly.Reader
	// The first part to open learns the rules and the model's limits, and so these.
	forbids func(name string) bool
	brief   brief
	size    int // of a part
	// throttled is set once the provider has had to be asked again.
	throttled atomic.Bool

	mu      sync.Mutex
	waiting []part
	parts   int
	answers []answer
	omitted []change.Omission
	// failure is the first reason why a part was not reviewed.
	failure *answer
}

// answer is how one part came out.
type answer struct {
	run.Result
	report report
	err    error
}

var (
	errCompacted = lang.Errorf("OpenCode had to compact the conversation, so the model lost sight of the diff")
	errNoOutput  = lang.Errorf("the model returned no output")
	errUnparsed  = lang.Errorf("the model's answer could not be parsed")
	errNoRoom    = errors.New("no line of the diff fits the model")
)

// run opens the first part's session to learn the model's limits, and only then has the others.
func (r *reviewer) run(ctx context.Context) {
	another := func() bool {
		p, ok := r.next(ctx)
		if ok {
			r.settle(p, r.ask(ctx, func(opencode.Limits, secrets.Rules) (string, error) { return r.promptOf(p), nil }))
		}
		return ok
	}
	var first part
	wait := func() {}
	a := r.ask(ctx, func(limits opencode.Limits, rules secrets.Rules) (string, error) {
		if r.size == 0 { // Otherwise this is its second try.
			r.forbids = secrets.New(r.launcher, r.change.Dir, rules).Forbids
			r.change = r.change.Without(r.forbids)
			r.plan(limits)
			first, _ = r.next(ctx)
			wait = r.help(len(r.waiting), another)
		}
		if first.size == 0 {
			return "", errNoRoom
		}
		return r.promptOf(first), nil
	})
	if !errors.Is(a.err, errNoRoom) {
		r.settle(first, a)
	}
	for another() {
		continue
	}
	wait()
	for another() { // The helpers may have split their last parts.
		continue
	}
	for _, p := range r.waiting {
		r.omit(change.NotReviewed, p.patches)
	}
}

// help has up to n goroutines call step beside the caller, until it reports false. They also leave
// once the provider pushes back, so that one request goes at a time.
func (r *reviewer) help(n int, step func() bool) (wait func()) {
	var helpers sync.WaitGroup
	for range min(n, mostRequests-1) {
		helpers.Go(func() {
			for !r.throttled.Load() && step() {
				continue
			}
		})
	}
	return helpers.Wait
}

func (r *reviewer) plan(limits opencode.Limits) {
	patches := r.change.Patches()
	r.brief = newBrief(r.change, patches, r.options, r.book.Entries)
	size := partSize(limits)
	beside := len(r.options.Focus) + len(r.brief.rules(patches, size/4)) + min(len(r.change.Messages), size/16)
	r.size = max(size-beside, smallestPart)
	var rest []change.Patch
	r.waiting, rest = plan(patches, r.size, r.options.MaxParts)
	r.parts = len(r.waiting)
	r.omit(change.TooLarge, rest)
	r.tellProgress()
}

func (r *reviewer) promptOf(p part) string {
	return r.brief.prompt(p, p.size == len(r.change.Diff) && len(r.change.Omitted) == 0, r.size/8)
}

// next gives no more parts after a failure that the others would meet too, such as a refused login.
func (r *reviewer) next(ctx context.Context) (p part, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 || ctx.Err() != nil || r.failure != nil && len(r.answers) == 0 && r.failure.isGeneral() {
		return p, false
	}
	p = r.waiting[0]
	r.waiting = r.waiting[1:]
	return p, true
}

func (a answer) isTooLarge() bool {
	return errors.Is(a.err, errCompacted) || a.StopReason == schema.StopMaxTokens || event.TooLong.Is(a.err)
}

func (a answer) isGeneral() bool {
	return a.StopReason == "" && !a.isTooLarge() && !errors.Is(a.err, errUnparsed) && !errors.Is(a.err, errNoOutput)
}

// ask reviews one part, and gives an answer that cannot be read a second chance.
func (r *reviewer) ask(ctx context.Context, compose composer) (a answer) {
	var firstTry string
	request := run.Request{FollowUp: func(result run.Result) string {
		if _, err := readAnswer(result); !errors.Is(err, errUnparsed) || firstTry != "" {
			return ""
		}
		firstTry = result.Text
		return secondChance
	}}
	if a.Result, a.err = r.prompt(ctx, request, compose); a.err == nil || event.NoAnswer.Is(a.err) {
		a.report, a.err = readAnswer(a.Result)
	}
	return a
}

type composer func(opencode.Limits, secrets.Rules) (string, error)

// prompt has one session with the model. After a crash of OpenCode's, it has another.
func (r *reviewer) prompt(ctx context.Context, request run.Request, compose composer) (result run.Result, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request.Title = "Review"
	request.Model = r.options.Model
	request.Variant = r.options.Variant
	request.Check = requireNoSummary
	request.OnEvent = func(e event.Event) {
		if _, compacts := e.(*event.Compaction); compacts {
			cancel(errCompacted)
		} else if _, retries := e.(*event.Retry); retries {
			r.throttled.Store(true)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.options.OnEvent != nil {
			r.options.OnEvent(e)
		}
	}
	for range 2 {
		result, err = r.reader.Prompt(ctx, request, func(limits opencode.Limits, rules *secrets.Rules) (string, error) {
			prompt, err := compose(limits, *rules)
			rules.Paths = r.change.Withheld()
			return prompt, err
		})
		if death, died := errors.AsType[*opencode.ExitError](err); !died || death.AtStart {
			break
		}
	}
	return result, cmp.Or(context.Cause(ctx), err)
}

// requireNoSummary finds a compaction that the event stream has not told, as when it opened late.
func requireNoSummary(ctx context.Context, p *opencode.Process, s opencode.Session) error {
	spending, _ := p.Backend.Spending(ctx, s) // Without an answer, the stream's word stands.
	if slices.ContainsFunc(spending.Requests, func(c opencode.Charge) bool { return c.Summary }) {
		return errCompacted
	}
	return nil
}

// settle records an answer, or splits the part if it was too much for the model.
func (r *reviewer) settle(p part, a answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch spare := r.options.MaxParts - r.parts; {
	case a.err == nil:
		r.answers = append(r.answers, a)
	case a.isTooLarge() && p.size > smallestPart && spare > 0:
		// A little over half, so that two usually do.
		smaller, rest := plan(p.patches, p.size*3/5, spare+1)
		r.waiting = append(smaller, r.waiting...)
		r.parts = r.parts + len(smaller) - 1
		r.omit(change.TooLarge, rest)
	default:
		r.failure = cmp.Or(r.failure, &a)
		r.omit(change.NotReviewed, p.patches)
	}
	r.tellProgress()
}

func (r *reviewer) omit(reason string, patches []change.Patch) {
	for _, patch := range patches {
		r.omitted = append(r.omitted, change.Omission{Path: patch.Path, Reason: reason, Bytes: len(patch.Text)})
	}
}

func (r *reviewer) tellProgress() {
	if r.options.OnProgress != nil {
		r.options.OnProgress(len(r.answers), r.parts)
	}
}

func (r *reviewer) result(ctx context.Context) (Result, error) {
	c := r.change
	result := Result{Findings: []Finding{}, Base: c.Base, Files: c.Files, Parts: r.parts}
	result.setOmitted(slices.Concat(c.Omitted, r.omitted))
	switch failure := r.failure; {
	case ctx.Err() != nil:
		return Result{}, context.Cause(ctx)
	case failure == nil:
	case len(r.answers) > 0 || errors.Is(failure.err, errCompacted):
		result.Unread.Cause = lang.Text(failure.err)
	case errors.Is(failure.err, errNoOutput):
		result.Outcome = NoOutput
		result.Model = failure.Model
	case errors.Is(failure.err, errUnparsed):
		result.Outcome = Unparsed
		result.Raw = failure.Text
		result.Model = failure.Model
	default:
		return Result{Raw: failure.Text, StopReason: failure.StopReason}, failure.err
	}
	tree := c.Tree(ctx, r.launcher)
	for _, a := range r.answers {
		result.Model = a.Model
		result.add(a.report, tree)
	}
	result.Findings = merged(result.Findings)
	result.Unverified = merged(result.Unverified)
	if len(r.answers) > 0 {
		seen := func(f Finding) string { return tree.Digest(f.File, f.Line) }
		r.book.recognise(result.Findings, seen)
		r.weigh(ctx, &result, tree)
		if ctx.Err() != nil {
			return Result{}, context.Cause(ctx)
		}
		if err := r.enter(&result, seen); err != nil {
			r.launcher.Log.Warn("the findings have no numbers, and will not be remembered", "error", err)
		}
	}
	result.conclude(len(r.answers) > 0)
	return result, nil
}
