package opencode

import "sync"

// background records work that goes on outside any turn, which stopping the
// CLI would cut short. A generation's stages keep it up to date.
type background struct {
	mu       sync.Mutex
	sessions map[string]string // by the work's own id
}

func (b *background) begin(work, session string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sessions == nil {
		b.sessions = map[string]string{}
	}
	b.sessions[work] = session
}

func (b *background) end(work string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.sessions, work)
}

func (b *background) busy(session string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, owner := range b.sessions {
		if session == "" || owner == session {
			return true
		}
	}
	return false
}
