package subagent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// session is one of the client's, with all the subagents below it.
type session struct {
	*relay.Session
	observe func(Line)

	inTurn bool             // of the agent's; a client shows cards only then
	agents []*agent         // in the order in which they first started
	cards  map[string]*card // this turn's task cards, by tool call
}

// agent is a subagent.
type agent struct {
	relay.Subagent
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
	s.inTurn, s.cards = true, map[string]*card{}
	for _, a := range s.agents {
		if a.card != nil && !a.card.Shown && len(a.card.lines) > 0 {
			s.draw(a.card)
		}
	}
}

// endTurn settles the cards. A client forgets a turn's cards, so the subagents
// that work on get new ones.
func (s *session) endTurn() {
	s.interrupt(func(a *agent) bool { return !a.Background })
	successors := map[*card]*card{}
	for _, a := range s.agents {
		old := a.card
		a.card = nil
		if old != nil {
			old.end(s.Session)
		}
		if a.working {
			successors[old] = cmp.Or(successors[old], newOwnCard(a))
			a.card = successors[old]
		}
	}
	s.inTurn, s.cards = false, nil
}

// card returns the card of one of this turn's tool calls.
func (s *session) card(call string) *card {
	if s.cards[call] == nil {
		s.cards[call] = &card{Card: &present.Card{ID: call}}
	}
	return s.cards[call]
}

func (s *session) find(id string) *agent {
	if i := slices.IndexFunc(s.agents, func(a *agent) bool { return a.Session == id }); i >= 0 {
		return s.agents[i]
	}
	return nil
}

func (s *session) hear(e *relay.Event) {
	a, text := s.find(e.Subagent.Session), strings.TrimSpace(termtext.Clean(e.Text))
	switch {
	case e.Kind == relay.EventStarted:
		s.start(a, e.Subagent)
	case a == nil || !a.working:
	case e.Kind == relay.EventRetry:
		e.Subagent.Label = a.label()
		s.write(a.card, cardLine{text: present.RetryOf(e).String()})
	case e.Kind == relay.EventFinished:
		s.finish(a, e.Status, text)
	case e.Kind == relay.EventCard:
		s.show(a, e.Card)
	case e.Kind == relay.EventTool:
		line := Line{Event: relay.EventTool, Tool: termtext.Line(e.Tool), Detail: present.Detail(e.Tool, rawjson.Value(e.Input), s.Dir)}
		if line != a.lastTool {
			a.lastTool, line.Status = line, e.Status
			s.tell(a, line)
		}
	case text != "" && (e.Kind == relay.EventText || e.Kind == relay.EventReasoning):
		a.lastTool = Line{}
		s.showWords(a, e.Kind, text)
		s.tell(a, Line{Event: e.Kind, Text: text})
	}
}

// start puts a subagent to work. It is new if a is nil.
func (s *session) start(a *agent, who relay.Subagent) {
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
	switch parent := s.find(who.Parent); {
	case parent != nil && parent.card != nil:
		a.card = parent.card
	case who.Call != "" && s.inTurn:
		a.card = s.card(who.Call)
	default:
		a.card = newOwnCard(a)
	}
	s.announce(a)
}

func (s *session) finish(a *agent, outcome, reason string) {
	a.working = false
	s.announce(a)
	s.tell(a, Line{Event: relay.EventFinished, Outcome: outcome, Text: termtext.Brief(reason, present.LongestReason)})
}

// interrupt finishes subagents whose end will never be heard, youngest first.
func (s *session) interrupt(affected func(*agent) bool) {
	for _, a := range slices.Backward(s.agents) {
		if a.working && affected(a) {
			s.finish(a, relay.OutcomeInterrupted, "")
		}
	}
}

func (s *session) tell(a *agent, line Line) {
	line.Agent, line.N, line.Session, line.Parent = a.name, a.n, a.Session, a.Parent
	if s.observe != nil {
		s.observe(line)
	}
	shown := cardLine{text: line.forCard(), said: line.Text, done: line.Outcome == relay.OutcomeCompleted}
	if line.Event != relay.EventText {
		shown.said = ""
	}
	s.write(a.card, shown)
}

func (s *session) write(c *card, line cardLine) {
	c.add(line)
	s.draw(c)
}

// draw sends a card's lines, if the client would show them now.
func (s *session) draw(c *card) {
	if !s.inTurn || !c.Shown && !c.own {
		return
	}
	c.draw(s.Session)
	if !slices.ContainsFunc(s.agents, func(a *agent) bool { return a.working && a.card == c }) {
		c.end(s.Session)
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
