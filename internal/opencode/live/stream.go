package live

import (
	"context"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// Connect notes that the stream is open.
func (w *Watcher) Connect() { w.Connected, w.failed = true, false }

func (w *Watcher) startFollowing() {
	if !w.following {
		w.following, w.failed = true, false
		w.Child.Go(w.follow)
	}
}

// follow opens a lost stream again for as long as anything runs. After that, the
// next prompt does it.
func (w *Watcher) follow(ctx context.Context) {
	conn := w.Child.Conn
	for pause, needed := firstBackOff, true; needed; pause = min(2*pause, longestBackOff) {
		opened := time.Now()
		err := w.source.Read(ctx)
		if time.Since(opened) > longestBackOff {
			pause = firstBackOff
		}
		conn.Do(func() {
			if !w.Connected && !w.failed && ctx.Err() == nil {
				conn.Log.Info("cannot follow OpenCode's events", "error", err)
			}
			w.Connected, w.failed = false, !w.Connected
		})
		if !sleep(ctx, pause) { // The pause also lets a process that has died be seen to.
			return
		}
		conn.Do(func() {
			w.tellOfLoss()
			if pause == longestBackOff {
				w.forgetWork()
			}
			needed = len(w.Active()) > 0
			w.following = needed
		})
	}
}

// tellOfLoss passes over a stream that was lost and opened again at once.
func (w *Watcher) tellOfLoss() {
	for _, r := range w.Active() {
		if told := toldOfLoss.In(r.Session); w.failed && r.InTurn && !*told {
			*told = true
			present.Notice(r.Session, schema.StatusFailed, lang.Sprintf("Some of OpenCode's work is out of sight"),
				lang.Sprintf("The connection to OpenCode's own server is down. The chat goes on, and it is being tried again. Until then, subagents may go unseen, and one that needs a permission may have to wait."))
		}
	}
}

// forgetWork gives up on work whose end nothing will ever tell.
func (w *Watcher) forgetWork() {
	for _, r := range w.Active() {
		for _, id := range r.Work() {
			r.EndWork(id, false)
		}
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
