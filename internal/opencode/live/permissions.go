package live

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

const replyAttempts = 4

// Permission is a request that ACP does not forward.
type Permission struct {
	ID string
	// Session is the one that asks, and Dir the workspace of its root.
	Session, Dir string
	Call         schema.ToolCall
}

// ask is a Permission, until OpenCode is done with it.
type ask struct {
	Permission
	// answer is the client's, or "" while withdraw can still take the request back.
	answer   string
	withdraw func()
}

// Raise puts a request to the client, once, in the session at the root.
func (w *Watcher) Raise(r *Root, request Permission) {
	if i := slices.IndexFunc(r.asks, func(a *ask) bool { return a.ID == request.ID }); i >= 0 {
		if a := r.asks[i]; a.answer != "" {
			w.reply(a) // It may have been lost with the stream.
		}
		return
	}
	a := &ask{Permission: request}
	r.asks = append(r.asks, a)
	options := []schema.PermissionOption{schema.AllowOnce, schema.AllowAlways, schema.RejectOnce}
	a.withdraw = r.Ask(request.Call, options, func(option string) {
		a.answer = schema.RejectOnce.ID
		if option == schema.AllowOnce.ID || option == schema.AllowAlways.ID {
			a.answer = option
		}
		w.reply(a)
	})
}

// Settled forgets a request that OpenCode has an answer to.
func (r *Root) Settled(id string) { r.withdraw(func(a *ask) bool { return a.ID == id }) }

// Dismiss refuses the requests of a session that has stopped, or with "" those of the
// whole tree. Otherwise 1.x would list them for ever.
func (w *Watcher) Dismiss(r *Root, session string) {
	for _, a := range r.withdraw(func(a *ask) bool { return session == "" || a.Session == session }) {
		a.answer = schema.RejectOnce.ID
		w.reply(a)
	}
}

// withdraw forgets requests, and returns those that the client had not answered.
func (r *Root) withdraw(affected func(*ask) bool) (unanswered []*ask) {
	r.asks = slices.DeleteFunc(r.asks, func(a *ask) bool {
		if affected(a) && a.answer == "" {
			a.withdraw()
			unanswered = append(unanswered, a)
		}
		return affected(a)
	})
	return unanswered
}

// reply persists, because a reply that is lost leaves the model waiting.
func (w *Watcher) reply(a *ask) {
	request, answer := a.Permission, a.answer
	w.Child.Go(func(ctx context.Context) {
		for attempt, pause := 1, firstBackOff; ; attempt, pause = attempt+1, 4*pause {
			err := w.source.Reply(ctx, request, answer)
			if err != nil && attempt == replyAttempts {
				w.Child.Conn.Log.Info("OpenCode did not take the answer to a permission request", "error", err)
			}
			if err == nil || attempt == replyAttempts || !sleep(ctx, pause) {
				return
			}
		}
	})
}
