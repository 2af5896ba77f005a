package v2

import (
	"context"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

const (
	// The pause between looks grows with the work's age, from one to the other.
	shortestPause = time.Second
	longestPause  = 30 * time.Second
	// longestUnseen bounds what may never be seen to end: work in a database that
	// cannot be read, and a reply that waits for a permission nobody is asked for.
	longestUnseen = time.Hour
)

// background keeps a process awake while V2 runs commands and subagents in the
// background, and while the model replies to their results. ACP shows only the
// start of all that, so the rest is read from V2's database.
func (d *driver) background(child *relay.Child) relay.Feature {
	// began is when the session last began something, while that is being watched.
	began := relay.Slot[time.Time]{PerProcess: true}
	return relay.Feature{
		Request: d.warnOfReply,
		Output: func(o *relay.Output) {
			call, _ := o.ToolCall()
			if o.Method() == methodChildUpdate {
				call = schema.ReadUpdate[schema.ToolCall](o.Body())
			}
			if call.Status != schema.StatusCompleted || schema.Read[toolOutput](call.Output).Metadata.Status != "running" {
				return
			}
			s, latest := o.Session, began.In(o.Session)
			if latest.IsZero() {
				release := s.KeepAwake()
				child.Go(func(ctx context.Context) { d.watch(ctx, s, latest, release) })
			}
			*latest = time.Now()
		},
	}
}

// warnOfReply warns a turn that has to wait for a reply, which may never end.
func (d *driver) warnOfReply(r *relay.Request) {
	s := r.Session
	if !r.IsPrompt() || !s.Busy() {
		return
	}
	r.Work(0, func(context.Context) func() {
		if !db.IsReplying(d.launcher.Env, s.ID) {
			return nil
		}
		return func() {
			present.Notice(s, schema.StatusCompleted, "OpenCode is still replying to background work",
				"If that reply needs a permission, OpenCode 2.x cannot ask for it. If it seems stuck, stop the turn and send your prompt again.")
		}
	})
}

// watch calls release once the session's work is over. A job is gone a moment
// before the reply to it begins, so that takes two quiet looks in a row.
func (d *driver) watch(ctx context.Context, s *relay.Session, began *time.Time, release func()) {
	var quietSince time.Time
	for pause, complained, over := shortestPause, false, false; !over; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		looked := time.Now()
		working, err := db.IsWorking(d.launcher.Env, s.ID, d.started, longestUnseen)
		if err != nil && !complained {
			complained = true
			s.Conn.Log.Warn("cannot tell when OpenCode's background work ends, so it stays awake for an hour", "error", err)
		}
		s.Conn.Do(func() {
			switch age := time.Since(*began); {
			case s.Busy() && (working || err != nil && age < longestUnseen):
				quietSince, pause = time.Time{}, min(max(age/10, shortestPause), longestPause)
			case quietSince.After(*began):
				over, *began = true, time.Time{}
				release()
			default:
				quietSince, pause = looked, 2*shortestPause
			}
		})
	}
}
