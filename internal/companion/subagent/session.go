package subagent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// session is one of the client's, with all the subagents below it.
type session struct {
	stage *Stage
	id    string
	turns int

	agents []*agent         // in the order in which they first started
	cards  map[string]*card // this turn's task cards, by tool call
	wait   wait
	// gaveUp is why the turn was cancelled here, if it was.
	gaveUp error
}

// agent is a subagent.
type agent struct {
	opencode.Subagent
	name string
	n    int
	// card is nil unless it is at work, or has lines that are still to be shown.
	card     *card
	working  bool
	lastTool Line // until it says something
}

func (a *agent) label() string { return fmt.Sprintf("%s %d", a.name, a.n) }

// beginTurn shows what background subagents have done since the last turn.
func (s *session) beginTurn() {
	if s.turns++; s.turns > 1 {
		return
	}
	for _, a := range s.agents {
		if a.card != nil && !a.card.shown && len(a.card.lines) > 0 {
			s.draw(a.card)
		}
	}
}

// endTurn settles the cards, and returns the answer that the client is to get.
func (s *session) endTurn(answer acp.Message) acp.Message {
	if s.turns = max(s.turns-1, 0); s.turns > 0 {
		return answer
	}
	if s.gaveUp != nil {
		answer = answer.Fail(s.gaveUp)
	}
	s.turns++ // The last lines are still part of the turn.
	s.interrupt(func(a *agent) bool { return !a.Background })
	s.endWait(answer.Err() == nil && !s.wait.waiting)
	s.turns--

	// A client forgets a turn's cards, so those who work on get new ones.
	successors := map[*card]*card{}
	for _, a := range s.agents {
		old := a.card
		if old != nil && old.own && old.shown && !old.ended {
			s.stage.post(old.end(s.id))
		}
		if a.card = nil; a.working {
			successors[old] = cmp.Or(successors[old], newOwnCard(a))
			a.card = successors[old]
		}
	}
	s.wait, s.gaveUp = wait{}, nil
	clear(s.cards)
	return answer
}

// relay passes on an update of a tool call, with its lines if it has any.
func (s *session) relay(m acp.Message) {
	update := rawjson.Value(m.Body()).Get("update")
	id, announces := update.Get("toolCallId").Text(), m.Update() == acp.UpdateToolCall
	if announces && s.turns > 0 && update.Get("kind").Text() == "think" {
		s.card(id)
	}
	if c := s.cards[id]; c != nil {
		m = c.merge(m)
	}
	s.stage.post(m)
}

func (s *session) card(call string) *card {
	if s.cards[call] == nil {
		s.cards[call] = &card{id: call}
	}
	return s.cards[call]
}

func (s *session) hear(activity opencode.Activity, dir string) {
	var a *agent
	if i := slices.IndexFunc(s.agents, func(a *agent) bool { return a.Session == activity.Subagent.Session }); i >= 0 {
		a = s.agents[i]
	}
	switch text := strings.TrimSpace(termtext.Clean(activity.Text)); {
	case activity.Kind == opencode.ActivityWarning:
		s.warn(activity.Subagent.Call, text)
	case activity.Subagent.Session == "":
		s.retry(activity, nil)
	case activity.Kind == opencode.ActivityStarted:
		s.start(a, activity.Subagent)
	case a == nil || !a.working:
	case activity.Kind == opencode.ActivityRetry:
		s.retry(activity, a)
	case activity.Kind == opencode.ActivityFinished:
		s.finish(a, activity.Status, text)
	case activity.Kind == opencode.ActivityTool:
		line := Line{Event: EventTool, Tool: termtext.Line(activity.Tool), Detail: Detail(activity.Tool, rawjson.Value(activity.Input), dir)}
		if line != a.lastTool {
			a.lastTool, line.Status = line, activity.Status
			s.tell(a, line)
		}
	case text != "":
		a.lastTool = Line{}
		s.tell(a, Line{Event: string(activity.Kind), Text: text})
	}
}

// start puts a subagent to work. It is new if a is nil.
func (s *session) start(a *agent, who opencode.Subagent) {
	if a == nil {
		a = &agent{name: displayName(who.Agent), n: 1}
		for _, other := range s.agents {
			if other.Parent == who.Parent && other.name == a.name {
				a.n++
			}
		}
		s.agents = append(s.agents, a)
	}
	a.Subagent, a.working, a.lastTool = who, true, Line{}
	switch i := slices.IndexFunc(s.agents, func(parent *agent) bool { return parent.Session == who.Parent }); {
	case i >= 0 && s.agents[i].card != nil:
		a.card = s.agents[i].card
	case who.Call != "" && s.turns > 0:
		a.card = s.card(who.Call)
	default:
		a.card = newOwnCard(a)
	}
}

func (s *session) finish(a *agent, outcome, reason string) {
	a.working = false
	s.tell(a, Line{Event: EventFinished, Outcome: outcome, Text: termtext.Brief(reason, longestReason)})
}

// interrupt finishes subagents whose end will never be heard, youngest first.
func (s *session) interrupt(affected func(*agent) bool) {
	for _, a := range slices.Backward(s.agents) {
		if a.working && affected(a) {
			s.finish(a, opencode.OutcomeInterrupted, "")
		}
	}
}

func (s *session) tell(a *agent, line Line) {
	line.Agent, line.N, line.Session, line.Parent = a.name, a.n, a.Session, a.Parent
	if observe := s.stage.OnLine; observe != nil {
		s.stage.then(func(*acp.Link) { observe(line) })
	}
	a.card.add(line.String())
	s.draw(a.card)
}

// warn puts text on the card of a task.
func (s *session) warn(call, text string) {
	if observe := s.stage.OnWarning; observe != nil {
		s.stage.then(func(*acp.Link) { observe(text) })
	}
	if c := s.cards[call]; c != nil {
		c.add(text)
		s.draw(c)
	}
}

// draw sends a card's lines, if the client would show them now.
func (s *session) draw(c *card) {
	if s.turns == 0 || !c.shown && !c.own {
		return
	}
	s.stage.post(c.update(s.id))
	if c.own && !c.ended && !slices.ContainsFunc(s.agents, func(a *agent) bool { return a.working && a.card == c }) {
		s.stage.post(c.end(s.id))
	}
}

// displayName makes "Code Reviewer" of "code-reviewer".
func displayName(agent string) string {
	words := strings.FieldsFunc(termtext.Line(agent), func(r rune) bool { return r == '_' || r == '-' || r == ' ' })
	for i, word := range words {
		letters := []rune(word)
		letters[0] = unicode.ToTitle(letters[0])
		words[i] = string(letters)
	}
	return cmp.Or(strings.Join(words, " "), "Subagent")
}
