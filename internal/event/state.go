package event

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

const (
	// ReplyLag covers the time from the end of background work to the start of the model's reply to
	// it, which OpenCode does not announce.
	ReplyLag = 3 * time.Second
	// StopLag is the same after work that was stopped, to which there may be no reply.
	StopLag = 300 * time.Millisecond
)

// State is all that is known of one session of the client's, and of the subagents below it. Only
// [State.Apply] changes it.
type State struct {
	ID, Dir string
	// Title is the one that the client has been given.
	Title string
	// IsNew is set if the client has made the session, and not loaded it.
	IsNew bool
	// Root is the session itself, and Subagents are the rest, oldest first.
	Root      *Agent
	Subagents []*Agent
	// Turn is nil between turns.
	Turn *Turn
	// Grants outlive OpenCode's process.
	Grants []Grant

	now    func() time.Time
	agents map[string]*Agent
	work   map[string]bool
	paid   schema.Bill // since it was last taken
	// awakeUntil leaves the model time to begin its reply to work that has just ended.
	awakeUntil time.Time
}

// Turn is what has happened since the client's prompt.
type Turn struct {
	Workflow bool
	// Usage counts all requests to models, those of subagents too.
	Usage schema.Usage
	// Asked is set once the model has been, and UsedTool once it has called a tool.
	Asked, UsedTool bool
	// Answered is set once it has said more than white space, and Said once there has been a [Message].
	Answered, Said bool
	// Chunks counts the pieces of text that ACP is known to send.
	Chunks int
	// Detached is set once a subagent of this turn has gone to the background.
	Detached bool
	// End is the latest end of the session's own work, or nil.
	End *Ended
}

// NewState returns the state of a session in the workspace dir.
func NewState(id, dir string, now func() time.Time) *State {
	s := &State{ID: id, Dir: dir, Root: newAgent(id, nil), now: now, work: map[string]bool{}}
	s.agents = map[string]*Agent{"": s.Root, id: s.Root}
	return s
}

// Agent returns the session itself or one of its subagents, or nil.
func (s *State) Agent(session string) *Agent { return s.agents[session] }

// Work returns the ids of the [Work] that is not over.
func (s *State) Work() []string { return slices.Sorted(maps.Keys(s.work)) }

// IsOfTurn reports whether a is the session itself, or a subagent that the present turn has set to work.
func (s *State) IsOfTurn(a *Agent) bool { return a == s.Root || a != nil && a.turn == s.Turn }

// OfTurn returns the session itself, and the subagents that work for the present turn.
func (s *State) OfTurn() []*Agent {
	agents := []*Agent{s.Root}
	for _, a := range s.Subagents {
		if a.Working && s.IsOfTurn(a) {
			agents = append(agents, a)
		}
	}
	return agents
}

// Unanswered reports whether the model or one of the turn's subagents is at work, or is about to
// reply to a subagent's report.
func (s *State) Unanswered() bool {
	awaitsReport := func(a *Agent) bool { return s.now().Before(a.reportDue) }
	return s.Root.Working || len(s.OfTurn()) > 1 || awaitsReport(s.Root) ||
		slices.ContainsFunc(s.Subagents, awaitsReport)
}

// Busy reports whether anything in the session needs OpenCode's process.
func (s *State) Busy() bool {
	return len(s.work) > 0 || s.now().Before(s.awakeUntil) || s.Unanswered() ||
		slices.ContainsFunc(s.Subagents, func(a *Agent) bool { return a.Working })
}

// Apply takes in an event, and completes it. It returns what a view is to show: nothing for an event
// that tells nothing new, and more than one where something else ends with it.
func (s *State) Apply(e Event) []Event {
	head := e.Head()
	if found, ok := e.(*Found); ok {
		s.adopt(found)
	}
	a := s.agents[head.Session]
	head.Agent = a
	if a == nil || a.IsSubagent() && !a.Working && !countsAtRest(e) {
		return nil
	}

	turn := cmp.Or(s.Turn, &Turn{})
	switch e := e.(type) {
	case *Opened:
		s.IsNew = !e.Resumed
		if s.Dir != e.Dir { // Work in the background reads it.
			s.Dir = e.Dir
		}
		if s.Turn == nil {
			a.forgetCalls()
			clear(a.uses)
		}
	case *TurnStarted:
		s.Turn = &Turn{Workflow: e.Workflow}
		a.speech = speech{}
		if !a.Working {
			a.forgetCalls()
		}
	case *TurnEnded:
		return slices.Concat(a.speech.flush(), s.endTurn(), []Event{e})
	case *Started:
		return s.start(a, e)
	case *Ended:
		return s.end(a, e)
	case *Work:
		s.noteWork(e)
	case *StepStarted:
		turn.Asked = turn.Asked || !a.IsSubagent()
		a.beginStep(e.Model)
	case *StepEnded:
		e.Model = a.lastModel
		s.pay(a, e.Usage)
		a.endStep(e)
	case *Activity:
		if e.Chunk {
			turn.Chunks++
		}
		return a.note(e)
	case *Text:
		shown := a.say(e)
		turn.Answered = turn.Answered || a.IsAnswering()
		return shown
	case *Call:
		turn.UsedTool = turn.UsedTool || !a.IsSubagent()
		shown := a.speech.flush()
		a.speech.unclosed.Reset()
		return append(shown, s.call(a, e)...)
	case *Retry:
		clear(a.Calls)
		return append(a.flush(), e)
	case *Compaction:
		s.pay(a, e.Usage)
	case *Title:
		return s.retitle(e)
	case *PermissionAsked:
		e.Card = a.cardID(e.Call.ID)
		e.Stale = a.refused[e.Call.ID]
	case *PermissionAnswered:
		s.Grants = append(s.Grants, e.Grants...)
	case *Message:
		turn.Said = true
	case *Found, *Pause, *RetryEnded, *Notice, *Progress:
	}
	return []Event{e}
}

func (s *State) pay(a *Agent, usage schema.Usage) {
	if s.Turn != nil {
		s.Turn.Usage = s.Turn.Usage.Plus(usage)
	}
	if usage.Total > 0 {
		s.paid = s.paid.Plus(schema.Bill{a.lastModel: usage})
	}
}

// TakeBill returns what has been paid since it was last called.
func (s *State) TakeBill() schema.Bill {
	paid := s.paid
	s.paid = nil
	return paid
}

// countsAtRest reports whether an event counts for a subagent that is not known to be at work.
func countsAtRest(e Event) bool {
	_, starts := e.(*Started)
	_, asks := e.(*PermissionAsked)
	_, answers := e.(*PermissionAnswered)
	return starts || asks || answers
}

func (s *State) adopt(e *Found) {
	parent := s.agents[e.Parent]
	if s.agents[e.Session] == nil && parent != nil {
		s.agents[e.Session] = newAgent(e.Session, parent)
		s.Subagents = append(s.Subagents, s.agents[e.Session])
	}
	if a := s.agents[e.Session]; a != nil && e.Kind != "" {
		a.Kind = e.Kind
	}
}

func (s *State) start(a *Agent, e *Started) []Event {
	if a.Working {
		return nil
	}
	a.Working = true
	parent := a.Parent
	if parent == nil {
		return []Event{e}
	}

	if a.N == 0 {
		a.Name = displayName(a.Kind)
		for _, other := range s.Subagents {
			if other.Parent == parent && other.Name == a.Name {
				a.N++
			}
		}
	}
	// A subagent that the report of its own subagent has woken has no call, and is still in the background.
	a.background = e.Background || parent.background || a.background && e.Call == ""
	a.call = e.Call
	a.turn = s.Turn
	if parent.IsSubagent() && parent.Working {
		a.turn = parent.turn
	}
	if a.background && a.turn != nil {
		a.turn.Detached = true
	}
	if e.Call != "" {
		e.Call = parent.cardID(e.Call)
	}
	e.Background = a.background
	clear(a.saidParts)
	a.lastWords = ""
	return []Event{e}
}

func (s *State) end(a *Agent, e *Ended) []Event {
	if !a.Working {
		return nil
	}
	shown := append(a.flush(), e)
	a.Working = false
	a.Model = ""
	a.ended = e
	clear(a.Calls)
	if !a.IsSubagent() {
		cmp.Or(s.Turn, &Turn{}).End = e
		return shown
	}

	a.forgetCalls()
	if a.background {
		a.Parent.reportDue = s.now().Add(ReplyLag)
		if e.Outcome == Interrupted {
			a.Parent.reportDue = s.now().Add(StopLag)
		}
		shown = append(shown, a.endDetachedCall()...)
	}
	return shown
}

// endTurn stops the subagents whose end will never be heard, youngest first. It also ends the calls
// of those that work on, because a client forgets a turn's cards.
func (s *State) endTurn() (shown []Event) {
	for _, a := range slices.Backward(s.Subagents) {
		switch {
		case !a.Working:
		case a.background:
			shown = append(shown, a.endDetachedCall()...)
		case a.turn == s.Turn:
			shown = append(shown, s.Apply(&Ended{Header: Header{Session: a.Session}, Outcome: Interrupted})...)
		}
	}
	s.Turn = nil
	return shown
}

func (s *State) noteWork(e *Work) {
	if !e.Over {
		s.work[e.ID] = true
		return
	}
	if s.work[e.ID] && e.ReplyFollows && !s.Root.Working {
		s.awakeUntil = s.now().Add(ReplyLag)
	}
	delete(s.work, e.ID)
}

// placeholder matches OpenCode's title for a session that has none.
var placeholder = regexp.MustCompile(`^(New|Child) session - \d{4}-\d\d-\d\dT`)

// IsPlaceholder reports whether a title only stands for the lack of one. Ora would keep it for good.
func IsPlaceholder(title string) bool { return placeholder.MatchString(title) }

// retitle passes on each real title once. A guess is only for a new session that has none.
func (s *State) retitle(e *Title) []Event {
	if e.Agent.IsSubagent() || e.Title == s.Title || IsPlaceholder(e.Title) || e.Guess && (!s.IsNew || s.Title != "") {
		return nil
	}
	s.Title = e.Title
	return []Event{e}
}
