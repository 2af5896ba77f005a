package v2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

type driver struct {
	launcher *opencode.Launcher
	cli      locate.CLI
	started  time.Time

	clientWantsUpdates bool // see childUpdates
}

func newDriver(l *opencode.Launcher, cli locate.CLI) opencode.Driver {
	return &driver{launcher: l, cli: cli, started: time.Now()}
}

func (*driver) Prepare(command *proctree.Command) error {
	command.StopWithSignal = true
	return nil
}

// DeleteSession is never needed: V2 offers session/delete.
func (*driver) DeleteSession(context.Context, string, string) error { return errors.ErrUnsupported }

// settleTime is what V2 gets to take in a change. It starts on one after a tenth
// of a second, and tells nobody when it is done.
const settleTime = 1500 * time.Millisecond

func (d *driver) Features(child *relay.Child) []relay.Feature {
	return []relay.Feature{
		settling(),
		d.skippedConfig(),
		{Request: d.spellOutCommand, Output: showCompaction()},
		{Request: refuseGoneAgent},
		d.subagents(),
		d.background(child),
		delayChoices(), // last, so that it sees a prompt leave
	}
}

// settling keeps a prompt from overtaking skills that have just changed, or the
// tools of MCP servers that its session has just added.
func settling() relay.Feature {
	var skillsChanged time.Time
	return relay.Feature{
		SkillsChanged: func() { skillsChanged = time.Now() },
		Request: func(r *relay.Request) {
			if !r.IsPrompt() {
				return
			}
			changed, s := skillsChanged, r.Session
			if s.Attached.After(changed) && len(schema.Read[schema.OpenSession](s.Params).MCPServers) > 0 {
				changed = s.Attached
			}
			r.Await(time.Until(changed.Add(settleTime)), nil, nil)
		},
	}
}

// firstStepTime is what V2 gets to begin a turn's first request to the model.
const firstStepTime = 5 * time.Second

// delayChoices keeps a model or agent that is chosen just after a prompt from
// answering that prompt. V2 (2.2.5) looks them up anew for each step of a turn, and
// says nothing before the model does. The turn's later steps do follow the choice.
func delayChoices() relay.Feature {
	type start struct {
		turn *relay.Turn
		at   time.Time
	}
	latest := relay.Slot[start]{PerProcess: true}
	return relay.Feature{Request: func(r *relay.Request) {
		s := r.Session
		switch began := latest.In(s); {
		case r.IsPrompt():
			*began = start{s.Turn, time.Now()}
		case r.Calls(acp.MethodSetConfigOption, acp.MethodSetMode) && s.Turn != nil:
			underWay := func() bool { return s.Turn != began.turn || s.Turn.Chunks > 0 }
			r.Await(time.Until(began.at.Add(firstStepTime)), underWay, nil)
		}
	}}
}

// skippedConfig tells the user, once in each chat, what V2 has skipped of their
// config. V2 carries on without it, perhaps with other models and permissions, and
// says so only in its log.
func (d *driver) skippedConfig() relay.Feature {
	told := relay.Slot[[]string]{PerProcess: true}
	tell := func(e *relay.Envelope) {
		s, dir := e.Session, e.Session.Dir
		e.Work(0, func(ctx context.Context) func() {
			faults := d.SkippedConfig(ctx, dir)
			return func() {
				known := told.In(s)
				faults = slices.DeleteFunc(faults, func(fault string) bool { return slices.Contains(*known, fault) })
				if len(faults) > 0 {
					*known = append(*known, faults...)
					present.Notice(s, schema.StatusFailed, "OpenCode skipped some of its config",
						wording.Block(strings.Join(faults, "\n"))+"\nOpenCode goes on without these settings until they are mended.")
				}
			}
		})
	}
	return relay.Feature{Request: func(r *relay.Request) {
		if !r.IsPrompt() {
			return
		}
		tell(&r.Envelope)
		turn := r.Session.Turn
		r.OnAnswer(func(answer *relay.Output) {
			if !turn.Cancelled() {
				tell(&answer.Envelope) // The log is written in batches, and may have been behind.
			}
		})
	}}
}

// refuseGoneAgent refuses a prompt whose session has an agent that is gone from the
// config, as after a change of branch: V2 would never answer it. It does not choose
// another, which might be allowed more.
func refuseGoneAgent(r *relay.Request) {
	if !r.IsPrompt() {
		return
	}
	offered := func() bool { return checkAgent(r.Session) == nil }
	r.Await(settleTime, offered, func() { // The agent may be on its way in.
		if err := checkAgent(r.Session); err != nil {
			// Older Oras show nothing of a prompt's error.
			present.Notice(r.Session, schema.StatusFailed, "The agent is gone", err.Error())
			r.Answer(r.Fail(err))
		}
	})
}

func checkAgent(s *relay.Session) error {
	mode := s.Option(schema.CategoryMode)
	if current, _ := mode.Current.(string); current != "" && !slices.Contains(mode.Values(), current) {
		return fmt.Errorf("this session's agent %q is no longer on offer: restore it in OpenCode's config, "+
			"start a new session, or choose from %s", current, strings.Join(mode.Values(), ", "))
	}
	return nil
}
