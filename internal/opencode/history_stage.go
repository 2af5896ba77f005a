package opencode

import (
	"context"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/product"
)

// methodHistory is answered by historyStage, and never reaches the CLI.
const methodHistory = "_" + product.Name + "/history"

// HistoryThrough is [Process.History] for a stage. It reaches whichever process
// serves the session, and wakes one if need be.
func HistoryThrough(ctx context.Context, link *acp.Link, dir, session string) (history []Utterance, err error) {
	err = link.CallAgent(ctx, methodHistory, schema.InDir(dir, session), &history)
	return history, err
}

// historyStage answers [HistoryThrough].
type historyStage struct{ process *Process }

func (historyStage) Wants() []string { return []string{methodHistory} }

func (historyStage) FromAgent(m acp.Message, link *acp.Link) { link.ToClient(m) }

func (s historyStage) FromClient(m acp.Message, link *acp.Link) {
	if m.Kind() != acp.Request {
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		history, err := s.process.History(ctx, m.Text("params", "cwd"), m.Session())
		if err != nil {
			return m.Fail(err)
		}
		return m.Reply(history)
	})
}
