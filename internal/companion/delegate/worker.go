package delegate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/chat/run/readonly"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

const kindName = "delegation"

// briefing comes before the task, which therefore is never a slash command: a
// command can run a shell, or choose an agent that is not confined.
const briefing = `This is background research. You can read and search this workspace, and nothing else. Nobody
can answer questions.
Only your last message is kept, so put all your findings in it. Open it with a short title as a "# " heading,
then one sentence that sums them up.

The task:

`

// details is a delegation's [job.Job.Data].
type details struct {
	Dir     string `json:"dir"`
	Agent   string `json:"agent"`
	Model   string `json:"model,omitempty"`
	Session string `json:"session,omitempty"`
	// AnswerAt is where in the output the last message begins, once it is whole.
	AnswerAt   int    `json:"answerAt,omitempty"`
	StopReason string `json:"stopReason,omitempty"`
}

func detailsOf(j job.Job) details { return schema.Read[details](j.Data) }

// Kind is the job that a delegation is.
func Kind(launcher *opencode.Launcher) job.Kind {
	shared := &readers{launcher: launcher, open: map[string]*sharedReader{}}
	return job.Kind{Name: kindName, Run: shared.research, Finish: service{launcher}.finish}
}

// readers lets the delegations of one worker share an OpenCode, where they have the same agent and config.
type readers struct {
	launcher *opencode.Launcher
	mu       sync.Mutex
	open     map[string]*sharedReader
}

type sharedReader struct {
	*readonly.Reader
	users int
}

func (rs *readers) borrow(ctx context.Context, d details) (reader *readonly.Reader, giveBack func(), err error) {
	key, err := opencode.ReadConfig(ctx, rs.launcher, d.Dir, func(s config.Snapshot) string {
		return fmt.Sprintf("%q", []string{d.Dir, d.Agent, s.AgentsFingerprint(), s.ModelsFingerprint()})
	})
	rs.mu.Lock()
	defer rs.mu.Unlock()
	shared := cmp.Or(rs.open[key], &sharedReader{})
	if err == nil && shared.Reader == nil {
		shared.Reader, err = readonly.Open(rs.launcher, readonly.Config{Dir: d.Dir, Agent: d.Agent})
	}
	if err != nil {
		return nil, nil, err
	}
	rs.open[key] = shared
	shared.users++
	return shared.Reader, func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		if shared.users--; shared.users == 0 {
			delete(rs.open, key)
			shared.Close()
		}
	}, nil
}

func (rs *readers) research(ctx context.Context, w *job.Worker) error {
	r := detailsOf(w.Job)
	if r.Dir == "" {
		return lang.Errorf("its record names no folder")
	}
	reader, giveBack, err := rs.borrow(ctx, r)
	if err != nil {
		return err
	}
	defer giveBack()
	request := run.Request{Model: r.Model, OnEvent: func(e event.Event) {
		w.Pay(e)
		if opened, ok := e.(*event.Opened); ok {
			r.Session = opened.Session
			w.SetData(r)
		}
		if text, ok := e.(*event.Text); ok && !text.Thought {
			w.Print(text.Text)
		}
	}}
	result, err := reader.Prompt(ctx, request, func(opencode.Limits, *secrets.Rules) (string, error) {
		return briefing + w.Input, nil
	})
	if err != nil {
		r.StopReason = result.StopReason
		w.SetData(r)
		return err
	}
	if strings.TrimSpace(result.Text) == "" {
		return lang.Errorf("the model returned no output")
	}
	if answer := result.Answer(); strings.TrimSpace(answer) != "" {
		r.AnswerAt = len(result.Text) - len(answer)
	}
	w.SetData(r)
	return nil
}

func fromJob(j job.Job, output string) Delegation {
	r := detailsOf(j)
	d := Delegation{
		ID:     j.ID,
		Agent:  r.Agent,
		Status: cmp.Or(renamed[j.State], Status(j.State)),
		Error:  termtext.Brief(j.Error, longestError),
		Chat:   j.Scope.Conversation, Session: r.Session, Started: cmp.Or(j.Started, j.Created), Completed: j.Ended,
		Answer: strings.TrimSpace(output[min(r.AnswerAt, len(output)):]), StopReason: r.StopReason,
	}
	d.Partial = d.isPartial()
	d.Title, d.Summary = describe(d.Answer)
	d.Title = cmp.Or(d.Title, j.Title, j.ID)
	if d.Status == TimedOut {
		d.Answer = strings.TrimSpace(d.Answer + "\n\n" + timeoutMarker)
	}
	return d
}
