package v1

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// watcher makes up for what V1 keeps off ACP, from its event stream.
type watcher struct {
	*live.Watcher
	server live.Server
	trees  relay.Slot[tree]
	// approved has what this process allows by itself, in each workspace.
	approved map[string]grants
}

// tree is what is kept of a session of the client's, and of the subagents below it.
type tree struct {
	*live.Root
	retrying bool
	title    string
	// detaches is set once it has had a subagent in the background.
	detaches bool
	// started has this turn's calls of the task tool, as the stream tells.
	started map[string]bool
	// texts has the kinds of its subagents' unfinished parts, which a delta does not name.
	texts map[string]relay.EventKind
	// runs has those that go on, by session. Ended is the root's, once this turn's has.
	runs  map[string]*run
	ended *run
	// asked has the open permission requests.
	asked map[string]permissionRequest
	// questions has what withdraws each of the model's from the client.
	questions map[string]func()
	command   *commandTurn // nil unless we serve the turn
}

func newWatcher(child *relay.Child, d *driver) *watcher {
	w := &watcher{server: d.server, trees: relay.Slot[tree]{PerProcess: true}, approved: map[string]grants{}}
	w.Watcher = live.NewWatcher(child, w, d.launcher.Snapshots())
	return w
}

// treeOf returns nil for a session that is none of the client's, nor below one.
func (w *watcher) treeOf(id string) *tree {
	r := w.RootOf(id)
	if r == nil {
		return nil
	}
	t := w.trees.In(r.Session)
	if t.Root == nil {
		*t = tree{Root: r, started: map[string]bool{}, texts: map[string]relay.EventKind{}, runs: map[string]*run{}, asked: map[string]permissionRequest{}, questions: map[string]func(){}}
	}
	return t
}

func (w *watcher) beginTurn(r *relay.Request) {
	if r.IsPrompt() {
		t := w.trees.In(r.Session)
		clear(t.started)
		r.OnAnswer(func(*relay.Output) { t.withdrawQuestions() })
	}
}

func (w *watcher) awaitTask(o *relay.Output) {
	call, _ := o.ToolCall()
	if end := schema.Read[toolState](call.Output); o.Update() == acp.UpdateToolProgress && end.metadata().Session != "" {
		w.AwaitCall(o, call.ID, func() { w.endTask(end) })
	}
}

// raise asks the client for a subagent. V1 does that itself for a session that the
// client has opened.
func (w *watcher) raise(request permissionRequest) {
	r := w.treeOf(request.SessionID)
	if r == nil {
		return
	}
	r.asked[request.ID] = request
	if s := w.Child.Session(request.SessionID); w.Family[request.SessionID] == nil || s != nil && s.IsOpen() {
		return
	}
	w.raiseUnlessGranted(r.Root, request)
}

// Reply implements [live.Source].
func (w *watcher) Reply(ctx context.Context, request live.Permission, option string) error {
	return w.server.Call(ctx, http.MethodPost, "/permission/"+url.PathEscape(request.ID)+"/reply", request.Dir, permissionReply{option}, nil)
}

// toolCall describes the request as ACP does.
func (p permissionRequest) toolCall() schema.ToolCall {
	facts := schema.Read[permissionMetadata](p.Metadata)
	call := schema.ToolCall{
		ID:     p.SessionID + ":" + cmp.Or(p.Tool.CallID, p.ID),
		Title:  cmp.Or(facts.Command, strings.TrimSpace(p.Permission+" "+cmp.Or(facts.Path, strings.Join(p.Patterns, ", ")))),
		Kind:   live.KindOf(p.Permission),
		Status: schema.StatusPending,
		Input:  p.Metadata,
	}
	if facts.Path != "" {
		call.Locations = []schema.Location{{Path: facts.Path}}
	}
	return call
}
