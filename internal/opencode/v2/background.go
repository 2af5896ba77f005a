package v2

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

const (
	// The pause between looks grows with the work's age, from one to the other.
	shortestPause = time.Second
	longestPause  = 30 * time.Second
	// longestUnseen bounds what may never be seen to end: work in a database that
	// cannot be read, and a reply that waits for a permission nobody is asked for.
	longestUnseen = time.Hour
)

// v2Background keeps a process busy while V2 runs commands and subagents in the
// background, and while the model replies to their results. ACP shows only the
// start of all that, so the rest is read from V2's database.
type v2Background struct {
	process *opencode.Process
	born    time.Time

	mu      sync.Mutex
	watched map[string]time.Time // when each root session last began something
}

func newV2Background(p *opencode.Process) *v2Background {
	return &v2Background{process: p, born: time.Now(), watched: map[string]time.Time{}}
}

func (*v2Background) Wants() []string {
	return []string{acp.MethodPrompt, acp.UpdateToolProgress, methodChildUpdate}
}

// FromClient warns a turn that has to wait for a reply, which may never end.
func (s *v2Background) FromClient(m acp.Message, link *acp.Link) {
	if m.Kind() != acp.Request || m.Method() != acp.MethodPrompt || !s.process.Background.Busy(m.Session()) {
		link.ToAgent(m)
		return
	}
	link.Defer(m, func(context.Context) acp.Message {
		if db.IsReplying(s.process.Launcher.Env, m.Session()) {
			link.ToClient(opencode.NewCard(m.Session(), rand.Text(), "OpenCode is still replying to background work").Show(opencode.CardDone,
				"If that reply needs a permission, OpenCode 2.x cannot ask for it. If it seems stuck, stop the turn and send your prompt again."))
		}
		return m
	})
}

func (s *v2Background) FromAgent(m acp.Message, link *acp.Link) {
	update := rawjson.Value(m.Body()).Get("update")
	if update.Get("status").Text() == "completed" && update.Get("rawOutput", "metadata", "status").Text() == "running" {
		s.begin(cmp.Or(m.Session(), m.Text("params", "rootSessionId")), link)
	}
	link.ToClient(m)
}

func (s *v2Background) begin(root string, link *acp.Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watched[root].IsZero() {
		s.process.Background.Begin(root, root)
		link.Go(func(ctx context.Context) { s.watch(ctx, root) })
	}
	s.watched[root] = time.Now()
}

func (s *v2Background) watch(ctx context.Context, root string) {
	// A job is gone a moment before the reply to it begins, so one quiet look
	// proves nothing.
	var quietSince time.Time
	complained := false
	for pause := shortestPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		looked := time.Now()
		working, err := db.IsWorking(s.process.Launcher.Env, root, s.born, longestUnseen)
		if err != nil && !complained {
			complained = true
			s.process.Launcher.Log.Warn("cannot tell when OpenCode's background work ends, so it stays awake for an hour", "error", err)
		}

		s.mu.Lock()
		began := s.watched[root]
		working = working || err != nil && time.Since(began) < longestUnseen
		over := !working && quietSince.After(began)
		if over {
			delete(s.watched, root)
			s.process.Background.End(root, 0)
		}
		s.mu.Unlock()
		switch {
		case over:
			return
		case working:
			quietSince, pause = time.Time{}, min(max(time.Since(began)/10, shortestPause), longestPause)
		default:
			quietSince, pause = looked, 2*shortestPause
		}
	}
}
