package v1

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// streamLag is the most that the end of a task waits for the event stream to
	// get as far.
	streamLag = 2 * time.Second
	// followUpLag covers the time from a background subagent's end to the start
	// of the reply to its result.
	followUpLag = 3 * time.Second
)

var v1Idle = rawjson.Value(`{"type":"idle"}`)

// v1Subagents makes up for what V1 keeps off ACP, from its event stream: it
// reports [Activity], and raises subagents' permission requests. The stream is
// opened by the first prompt, so a probe has none.
type v1Subagents struct {
	*opencode.Family
	process  *opencode.Process
	server   *server
	roster   *opencode.Roster
	complain sync.Once

	following, connected bool
	roots                map[string]*v1Root
	asks                 map[acp.ID]*v1Ask
}

// v1Root is a session that the client has prompted.
type v1Root struct {
	id, dir  string
	turns    int
	retrying bool
	// detaches is set once it has had a subagent in the background.
	detaches bool
	// tasks has this turn's calls of the task tool, by id.
	tasks map[string]*v1Task
}

type v1Task struct {
	started bool
	heard   chan struct{} // closed when its end has come by the stream
	end     func()
}

func newV1Subagents(p *opencode.Process, server *server, sessions *opencode.Roster) *v1Subagents {
	return &v1Subagents{Family: &p.Family, process: p, server: server, roster: sessions, roots: map[string]*v1Root{}, asks: map[acp.ID]*v1Ask{}}
}

func (*v1Subagents) Wants() []string {
	return []string{acp.MethodPrompt, acp.MethodRequestPermission, acp.UpdateToolProgress}
}

func (s *v1Subagents) FromClient(m acp.Message, link *acp.Link) {
	if m.Kind() == acp.Response && s.takeAnswer(m, link) {
		return
	}
	if m.Kind() == acp.Request && m.Method() == acp.MethodPrompt {
		id, dir := m.Session(), s.roster.SetupOf(m).Get("cwd").Text()
		s.Change(link, func() {
			root := cmp.Or(s.roots[id], &v1Root{id: id})
			if s.roots[id], root.dir = root, dir; root.turns == 0 {
				root.tasks = map[string]*v1Task{}
			}
			if root.turns++; !s.following {
				s.following = true
				link.Go(func(ctx context.Context) { s.follow(ctx, link) })
			}
		})
	}
	link.ToAgent(m)
}

func (s *v1Subagents) FromAgent(m acp.Message, link *acp.Link) {
	switch {
	case m.Update() != "":
		s.awaitTask(m.Session(), rawjson.Value(m.Body()).Get("update"), link)
	case m.Kind() == acp.Response && m.Method() == acp.MethodPrompt:
		s.Change(link, func() {
			if root := s.roots[m.Session()]; root != nil {
				root.turns--
			}
		})
	}
	link.ToClient(m)
}

// awaitTask holds back the end of a task, and so all that follows it on ACP,
// until its subagent's last words have come by the stream. Outside a turn it is
// replayed history, of which the stream says nothing.
func (s *v1Subagents) awaitTask(session string, update rawjson.Value, link *acp.Link) {
	output := update.Get("rawOutput")
	if output.Get("metadata", "sessionId") == nil {
		return
	}
	var heard chan struct{}
	s.Change(link, func() {
		if root := s.roots[session]; root != nil && root.turns > 0 && s.connected {
			heard = root.task(update.Get("toolCallId").Text()).heard
		}
	})
	if heard != nil {
		select {
		case <-heard:
		case <-time.After(streamLag):
		}
	}
	s.Change(link, func() { s.endTask(output) })
}

func (r *v1Root) task(call string) *v1Task {
	if r.tasks[call] == nil {
		heard := make(chan struct{})
		r.tasks[call] = &v1Task{heard: heard, end: sync.OnceFunc(func() { close(heard) })}
	}
	return r.tasks[call]
}

// rootOf returns nil for a session that is none of the client's, nor below one.
func (s *v1Subagents) rootOf(session string) *v1Root {
	if child := s.Members[session]; child != nil {
		return s.roots[child.Root]
	}
	return s.roots[session]
}

// activeRoots returns the folders of those in which something runs, by id.
func (s *v1Subagents) activeRoots() map[string]string {
	dirs := map[string]string{}
	for id, root := range s.roots {
		if root.turns > 0 || s.process.Background.Busy(id) {
			dirs[id] = root.dir
		}
	}
	return dirs
}

func (s *v1Subagents) forgetBackground() {
	for id := range s.roots {
		s.process.Background.End(id, 0)
	}
	for id := range s.Members {
		s.process.Background.End(id, 0)
	}
}

// working returns the subagent with that session if it is at work, or nil.
func (s *v1Subagents) working(session string) *opencode.Member {
	if child := s.Members[session]; child != nil && child.Run != nil {
		return child
	}
	return nil
}
