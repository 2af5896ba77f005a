package relay

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/product"
)

const (
	// methodWarm is a request that has a process load a folder.
	methodWarm = product.Name + "/warm"
	// maxWarmed is how many folders a process holds for chats that have not come, and may never.
	// Each takes memory, and a watch on every subfolder, of which Linux allows only so many.
	maxWarmed = 4
)

// Warm gets ready for a chat in a folder: it starts a process unless one runs, and has it load
// the folder. That process sleeps like any other. Before the client's initialize it does nothing.
func (c *Conn) Warm(dir string) {
	if c.initialize.Kind() == 0 || c.shutdown != nil || c.warming {
		return
	}
	c.warming = true
	r := (&Session{Conn: c}).newCall(methodWarm, schema.InDir(dir, ""), func(acp.Message) { c.warming = false })
	r.offered = true
	r.enqueue(0)
	r.timer = c.After(StartLimit, func() { r.fail(ErrStopped) })
}

func (r *Request) warm(ch *Child) {
	dir := filepath.Clean(r.Dir())
	r.resolve(r.Reply(struct{}{}))
	hasChat := func(dir string) bool {
		_, known := ch.servers[dir]
		return known
	}
	ch.warmed = slices.DeleteFunc(ch.warmed, hasChat)
	if hasChat(dir) || slices.Contains(ch.warmed, dir) || len(ch.warmed) == maxWarmed {
		return
	}
	ch.warmed = append(ch.warmed, dir)
	ch.addBusy(1)
	ch.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, StartLimit)
		defer cancel()
		err := ch.agent.Warm(ctx, dir)
		ch.Conn.Do(func() {
			ch.addBusy(-1)
			if err != nil && ch.serving() {
				ch.Conn.Log.Info("OpenCode could not load a folder ahead of its chat", "error", err)
			}
		})
	})
}
