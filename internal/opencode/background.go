package opencode

import (
	"maps"
	"sync"
	"time"
)

// background records work that goes on outside any turn, which stopping the
// CLI would cut short. A generation's stages keep it up to date.
type Background struct {
	mu    sync.Mutex
	works map[string]backgroundWork // by the work's own id
}

type backgroundWork struct {
	session string
	until   time.Time // zero while it goes on
}

func (b *Background) Begin(work, session string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.works == nil {
		b.works = map[string]backgroundWork{}
	}
	b.works[work] = backgroundWork{session: session}
}

// end lets work count for linger more: the time until what it sets off begins.
func (b *Background) End(work string, linger time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w, known := b.works[work]; known && w.until.IsZero() {
		w.until = time.Now().Add(linger)
		b.works[work] = w
	}
}

func (b *Background) Busy(session string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.works, func(_ string, w backgroundWork) bool { return !w.until.IsZero() && !time.Now().Before(w.until) })
	for _, w := range b.works {
		if session == "" || w.session == session {
			return true
		}
	}
	return false
}
