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
type family struct {
	mu      sync.Mutex
	members map[string]*member // by session
	// effects wait for the lock to be released.
	effects []func(*acp.Link)
}

// member is a subagent. Its methods need the family's lock.
type member struct {
	Subagent
	family *family
	root   string
	title  string

	run      *stint // nil unless it is working
	finished bool   // at least once
}

// stint is what is kept while a subagent works.
type stint struct {
	// tools has the names of its calls by id, and "" once one is reported.
	tools map[string]string
	// parts has the kinds of its texts by id.
	parts map[string]ActivityKind
	// part is being streamed into text. Those in told have been reported.
	part string
	text []byte
	told map[string]bool
	// outcome and reason are how it would finish now.
	outcome, reason string
}

// change applies edit under the lock, then its effects.
func (f *family) change(link *acp.Link, edit func()) {
	f.mu.Lock()
	edit()
	effects := f.effects
	f.effects = nil
	f.mu.Unlock()
	for _, effect := range effects {
		effect(link)
	}
}

func (f *family) then(effect func(*acp.Link)) { f.effects = append(f.effects, effect) }

func (f *family) post(m acp.Message) { f.then(func(link *acp.Link) { link.ToClient(m) }) }

func (f *family) report(activity Activity) { f.post(acp.NewNotification(MethodActivity, activity)) }

// adopt returns the member for a session, whose parent is a member or a root.
func (f *family) adopt(session, parent string) *member {
	if f.members == nil {
		f.members = map[string]*member{}
	}
	if f.members[session] == nil {
		m := &member{Subagent: Subagent{Session: session, Parent: parent}, family: f, root: parent}
		if above := f.members[parent]; above != nil {
			m.root = above.root
		}
		f.members[session] = m
	}
	return f.members[session]
}

// orphans returns the ends of those that work in the background, for when the
// process is gone. No turn's end will stand in for theirs.
func (f *family) orphans() (ends []Activity) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, session := range slices.Sorted(maps.Keys(f.members)) {
		if m := f.members[session]; m.run != nil && m.Background {
			ends = append(ends, Activity{Root: m.root, Kind: ActivityFinished, Subagent: m.Subagent, Status: OutcomeInterrupted})
		}
	}
	return ends
}

// task is a tool call that hands work to a subagent.
type task struct {
	id, agent  string
	background bool
}

// start reports that m has begun work on a task, which may be unknown.
func (m *member) start(t task) {
	if m.run != nil {
		return
	}
	m.Agent, m.Call, m.Background = cmp.Or(t.agent, m.Agent), t.id, t.background
	if above := m.family.members[m.Parent]; above != nil {
		m.Call, m.Background = above.Call, m.Background || above.Background
	}
	m.run = &stint{tools: map[string]string{}, parts: map[string]ActivityKind{}, told: map[string]bool{}}
	m.report(Activity{Kind: ActivityStarted})
}

// report keeps what m did in order, by putting its unfinished text first.
func (m *member) report(activity Activity) {
	m.flush()
	activity.Root, activity.Subagent = m.root, m.Subagent
	m.family.report(activity)
}

// say takes the next piece of a text.
func (m *member) say(part, piece string) {
	if m.run.part != part {
		m.flush()
	}
	m.run.part, m.run.text = part, append(m.run.text, piece...)
}

func (m *member) flush() {
	if run, text := m.run, m.run.text; len(text) > 0 {
		run.text, run.told[run.part] = nil, true
		m.report(Activity{Kind: run.parts[run.part], Text: string(text)})
	}
}

// use reports a tool call, unless it has been.
func (m *member) use(call, tool, status string, input rawjson.Value) {
	if name, known := m.run.tools[call]; known && name == "" {
		return
	}
	m.run.tools[call] = ""
	m.report(Activity{Kind: ActivityTool, Tool: tool, Status: status, Input: json.RawMessage(input)})
}

func (m *member) finish(outcome, reason string) {
	if m.run == nil {
		return
	}
	if outcome != OutcomeFailed {
		reason = ""
	}
	m.report(Activity{Kind: ActivityFinished, Status: outcome, Text: Redact(reason)})
	m.run, m.finished = nil, true
}
