package opencode

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// family is what both generations' adapters keep about a process's subagents.
// Its lock guards the adapter too.
type Family struct {
	mu      sync.Mutex
	Members map[string]*Member // by session
	// effects wait for the lock to be released.
	effects []func(*acp.Link)
}

// member is a subagent. Its methods need the family's lock.
type Member struct {
	Subagent
	family *Family
	Root   string
	Title  string

	Run      *Stint // nil unless it is working
	Finished bool   // at least once
}

// stint is what is kept while a subagent works.
type Stint struct {
	// tools has the names of its calls by id, and "" once one is reported.
	Tools map[string]string
	// parts has the kinds of its texts by id.
	Parts map[string]ActivityKind
	// part is being streamed into text. Those in told have been reported.
	part string
	Text []byte
	Told map[string]bool
	// outcome and reason are how it would finish now.
	Outcome, Reason string
}

// change applies edit under the lock, then its effects.
func (f *Family) Change(link *acp.Link, edit func()) {
	f.mu.Lock()
	edit()
	effects := f.effects
	f.effects = nil
	f.mu.Unlock()
	for _, effect := range effects {
		effect(link)
	}
}

func (f *Family) Then(effect func(*acp.Link)) { f.effects = append(f.effects, effect) }

func (f *Family) Post(m acp.Message) { f.Then(func(link *acp.Link) { link.ToClient(m) }) }

func (f *Family) Report(activity Activity) { f.Post(acp.NewNotification(MethodActivity, activity)) }

// adopt returns the member for a session, whose parent is a member or a root.
func (f *Family) Adopt(session, parent string) *Member {
	if f.Members == nil {
		f.Members = map[string]*Member{}
	}
	if f.Members[session] == nil {
		m := &Member{Subagent: Subagent{Session: session, Parent: parent}, family: f, Root: parent}
		if above := f.Members[parent]; above != nil {
			m.Root = above.Root
		}
		f.Members[session] = m
	}
	return f.Members[session]
}

// orphans returns the ends of those that work in the background, for when the
// process is gone. No turn's end will stand in for theirs.
func (f *Family) orphans() (ends []Activity) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, session := range slices.Sorted(maps.Keys(f.Members)) {
		if m := f.Members[session]; m.Run != nil && m.Background {
			ends = append(ends, Activity{Root: m.Root, Kind: ActivityFinished, Subagent: m.Subagent, Status: OutcomeInterrupted})
		}
	}
	return ends
}

// task is a tool call that hands work to a subagent.
type Task struct {
	ID, Agent  string
	Background bool
}

// start reports that m has begun work on a task, which may be unknown.
func (m *Member) Start(t Task) {
	if m.Run != nil {
		return
	}
	m.Agent, m.Call, m.Background = cmp.Or(t.Agent, m.Agent), t.ID, t.Background
	if above := m.family.Members[m.Parent]; above != nil {
		m.Call, m.Background = above.Call, m.Background || above.Background
	}
	m.Run = &Stint{Tools: map[string]string{}, Parts: map[string]ActivityKind{}, Told: map[string]bool{}}
	m.Report(Activity{Kind: ActivityStarted})
}

// report keeps what m did in order, by putting its unfinished text first.
func (m *Member) Report(activity Activity) {
	m.Flush()
	activity.Root, activity.Subagent = m.Root, m.Subagent
	m.family.Report(activity)
}

// say takes the next piece of a text.
func (m *Member) Say(part, piece string) {
	if m.Run.part != part {
		m.Flush()
	}
	m.Run.part, m.Run.Text = part, append(m.Run.Text, piece...)
}

func (m *Member) Flush() {
	if run, text := m.Run, m.Run.Text; len(text) > 0 {
		run.Text, run.Told[run.part] = nil, true
		m.Report(Activity{Kind: run.Parts[run.part], Text: string(text)})
	}
}

// use reports a tool call, unless it has been.
func (m *Member) Use(call, tool, status string, input rawjson.Value) {
	if name, known := m.Run.Tools[call]; known && name == "" {
		return
	}
	m.Run.Tools[call] = ""
	m.Report(Activity{Kind: ActivityTool, Tool: tool, Status: status, Input: json.RawMessage(input)})
}

func (m *Member) Finish(outcome, reason string) {
	if m.Run == nil {
		return
	}
	if outcome != OutcomeFailed {
		reason = ""
	}
	m.Report(Activity{Kind: ActivityFinished, Status: outcome, Text: Redact(reason)})
	m.Run, m.Finished = nil, true
}
