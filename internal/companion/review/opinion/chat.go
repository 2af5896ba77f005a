package opinion

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
)

// ChatPrefix begins the verbs' names where they are slash commands.
const ChatPrefix = chat.Prefix

// errAsked ends a command that has put a question to the user.
var errAsked = errors.New("waiting for the user's answer")

// Ora's menu has room for five commands, and for 15 characters of a hint.
var (
	menuRanks = map[string]int{kindReview: 4}
	menuHints = map[string]string{kindReview: "[--base REF]", kindAdversarial: "[FOCUS]", kindRescue: "TASK", "status": "[ID]", "result": "[ID]", "cancel": "ID | --all"}
)

// Feature offers the verbs in the chat.
func Feature(launcher *opencode.Launcher) chat.Feature {
	front := &chatFront{launcher: launcher}
	feature := chat.Feature{Attacher: untold{launcher}, Attached: attached}
	for _, verb := range Verbs() {
		feature.Commands = append(feature.Commands, chat.Command{
			Name: ChatPrefix + verb.Name, Description: verb.Summary + " · " + verb.Hint, Hint: menuHints[verb.Name], Rank: menuRanks[verb.Name],
			Run: func(ctx context.Context, turn *chat.Turn) error { return front.run(ctx, verb, turn) },
		})
	}
	return feature
}

// Rescuing reports whether a chat has a rescue that is not over, and so may be writing.
func Rescuing(launcher *opencode.Launcher, session chat.Session) bool {
	jobs, _ := job.Open(launcher.WorkerEnv(), Kinds(launcher)...).List(job.ScopeOf(session.ID, session.Dir)) // One that cannot be read does not run.
	return slices.ContainsFunc(jobs, func(j job.Job) bool { return j.Kind == kindRescue && !j.State.Final() })
}

type chatFront struct {
	launcher *opencode.Launcher
	// undecided holds the rescue that waits for --resume or --fresh.
	undecided relay.Slot[atomic.Pointer[Request]]
}

func (c *chatFront) run(ctx context.Context, verb Verb, turn *chat.Turn) error {
	request, err := c.read(verb, turn)
	switch usage := lang.Sprintf("Usage: %s", wording.Code("/"+ChatPrefix+verb.Name+" "+verb.Hint)); {
	case errors.Is(err, pflag.ErrHelp):
		flags, _ := verb.flagSet()
		turn.Say(lang.Sprintf("%s. %s", verb.Summary, usage) + "\n\n" + wording.Block(flags.FlagUsages()))
		return nil
	case err != nil:
		return lang.Errorf("%s. %s", wording.Plain(lang.Text(argline.Explain(err))), usage)
	}
	answer, err := verb.Do(ctx, c.launcher, c.caller(turn, request), request)
	switch {
	case errors.Is(err, errAsked):
		return nil
	case err != nil:
		return err
	case request.JSON:
		turn.Say(wording.Block(string(rawjson.Encode(answer.Data))))
	case answer.Text != "":
		turn.Say(answer.Text)
	}
	if answer.Failed {
		return errors.New(answer.Note)
	}
	if answer.Note != "" {
		turn.Say(answer.Note)
	}
	return nil
}

// read parses a command. A rescue with a choice and no task is the answer to
// our question, and takes up the task that raised it.
func (c *chatFront) read(verb Verb, turn *chat.Turn) (Request, error) {
	request, err := verb.Parse(turn.Text)
	if verb.Name != kindRescue {
		return request, err
	}
	undecided := chat.State(turn, &c.undecided)
	if earlier := undecided.Load(); earlier != nil && errors.Is(err, errNoTask) && (request.resume || request.fresh) {
		choice := request
		request, err = *earlier, nil
		request.resume, request.fresh = choice.resume, choice.fresh
		request.background = request.background && !choice.wait || choice.background
		request.model, request.variant = cmp.Or(choice.model, request.model), cmp.Or(choice.variant, request.variant)
	}
	if err == nil {
		undecided.Store(nil)
	}
	return request, err
}

func (c *chatFront) caller(turn *chat.Turn, request Request) Caller {
	return Caller{
		Conversation: turn.Session.ID, Dir: turn.Session.Dir, Model: turn.Session.JobModel, Prefix: "/" + ChatPrefix,
		Progress: turn.Working, rendered: true,
		Announce: func(parts int) { turn.Say(Announcement(parts)) },
		started:  func(id string) { untold{c.launcher}.add(turn.Session.ID, id) },
		Permit:   func(ctx context.Context, p run.Permission) bool { return turn.Permit(ctx, p.Kind, p.Title) },
		// It is asked in words, because Ora answers permission requests by itself.
		Resume: func(_ context.Context, question string) (bool, error) {
			chat.State(turn, &c.undecided).Store(&request)
			turn.Say(question + " " + lang.Sprintf("Send `/opencode:rescue --resume` to do so, or `/opencode:rescue --fresh` for a new one. Your task is kept."))
			return false, errAsked
		},
	}
}
