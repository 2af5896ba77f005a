package delegate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

const (
	// cardWait is how long a call may be ahead of its card.
	cardWait = 10 * time.Second

	// A settling is some round trips through OpenCode, with pauses between them,
	// in which it sends what it was about to. It stretches under load.
	settlePause  = 75 * time.Millisecond
	settleRounds = 4
	// The lack of a card is weaker evidence than a card, and takes longer.
	silenceRounds = 6 * settleRounds
)

var (
	errTwinCall = errors.New("another chat in this folder made the same call at the same moment, so it was not carried out: call it again")
	errNoCaller = errors.New("it is not certain which chat this call came from, so it was not carried out. " +
		"Call it again; a subagent should leave it to the main conversation")
)

// attributor tells which chat made an MCP call that names none, from the tool cards
// that the chats show. A call and its card travel apart, and either may be first.
// A subagent's call has no card, but its task has. Rather than guess, the attributor
// turns a call away.
//
// Its state is at the connection's ordering point. The hooks are there already,
// and the calls go there through loop.
type attributor struct {
	loop    *loop.Loop
	turns   []*turn // under way
	calls   []*call // unanswered, oldest first
	awaited map[string]func(chat.Session)
	changes int
}

// turn is what a chat shows in its present turn. Between turns it is zero.
type turn struct {
	chat.Session
	cards map[string]card // in progress, by id
}

// card is a call of one of our tools, or else of a subagent.
type card struct{ tool, arguments string }

// call is one that has reached our server.
type call struct {
	card
	attributor *attributor
	dir        string
	roundTrip  func(context.Context) error
	number     int    // unique
	owner      string // once it is known
}

func newAttributor() *attributor {
	return &attributor{awaited: map[string]func(chat.Session){}}
}

func (a *attributor) change(edit func()) {
	a.loop.Do(func() {
		edit()
		a.changes++
	})
}

func (a *attributor) turnBegan(t *turn, session chat.Session) {
	*t = turn{session, map[string]card{}}
	a.turns = append(a.turns, t)
	a.changes++
}

func (a *attributor) turnEnded(t *turn) {
	*t = turn{}
	a.turns = slices.DeleteFunc(a.turns, func(other *turn) bool { return other == t })
	a.changes++
	if len(a.turns) == 0 {
		clear(a.awaited) // No model got those answers.
	}
}

// see takes a card's update. If that shows an awaited answer, it returns what is to
// be done about it. Only V1 has cards for MCP calls; V2 shows the script that makes one.
func (a *attributor) see(t *turn, update schema.ToolCall) (claim func()) {
	shown, known := t.cards[update.ID]
	if tool, ours := strings.CutPrefix(update.Title, ServerName+"_"); ours && !known {
		shown, known = card{tool: tool}, true
	}
	if t.cards == nil || !known && update.Kind != schema.KindSubagent {
		return nil
	}
	a.changes++
	if update.Status == schema.StatusInProgress && shown.tool != "" {
		shown.arguments = canonical(update.Input)
	}
	t.cards[update.ID] = shown
	if update.Ended() {
		delete(t.cards, update.ID)
	}
	if update.Ended() && shown.tool == delegateTool {
		return a.claim(t.Session, update.Content)
	}
	return nil
}

// await calls found with the chat whose card shows an answer that holds text.
func (a *attributor) await(text string, found func(chat.Session)) {
	a.change(func() { a.awaited[text] = found })
}

func (a *attributor) claim(session chat.Session, answer []json.RawMessage) func() {
	for text, found := range a.awaited {
		if slices.ContainsFunc(answer, func(item json.RawMessage) bool { return bytes.Contains(item, []byte(text)) }) {
			delete(a.awaited, text)
			return func() { found(session) }
		}
	}
	return nil
}

// canonical spells equal arguments alike.
func canonical(arguments json.RawMessage) string {
	members := schema.Read[map[string]any](arguments)
	if len(members) == 0 {
		return "{}"
	}
	return string(rawjson.Encode(members))
}

// arrive notes a call from dir, until it leaves.
func (a *attributor) arrive(dir, tool string, arguments json.RawMessage, roundTrip func(context.Context) error) *call {
	c := &call{card: card{tool, canonical(arguments)}, attributor: a, dir: dir, roundTrip: roundTrip}
	a.change(func() { a.calls, c.number = append(a.calls, c), a.changes })
	return c
}

func (c *call) leave() {
	a := c.attributor
	a.change(func() { a.calls = slices.DeleteFunc(a.calls, func(other *call) bool { return other == c }) })
}

// evidence is what speaks about a call at one moment.
type evidence struct {
	suspects []chat.Session
	// carded is set if each call like this one has a card.
	carded bool
	// contested is set if several chats in the folder are in a turn.
	contested bool
	// younger is set if a call like this one came first, and has no owner yet.
	younger bool
	changes int // of the attributor by then
}

func (c *call) weigh() evidence {
	a := c.attributor
	var e evidence
	var calls []call
	var turns []turn
	// Comparing folders reads the disk, so it is done on a copy.
	a.loop.Do(func() {
		e.changes = a.changes
		for _, other := range a.calls {
			calls = append(calls, *other)
		}
		for _, t := range a.turns {
			turns = append(turns, turn{t.Session, maps.Clone(t.cards)})
		}
	})
	unowned, owned := 0, map[string]int{}
	for _, other := range calls {
		switch {
		case other.card != c.card || !sameFolder(other.dir, c.dir):
		case other.owner != "":
			owned[other.owner]++
		default:
			e.younger = e.younger || other.number == c.number && unowned > 0
			unowned++
		}
	}

	var withSubagents []chat.Session
	busy, cards := 0, 0
	for _, t := range turns {
		if !sameFolder(t.Dir, c.dir) {
			continue
		}
		busy++
		if spare := count(t.cards, c.card) - owned[t.ID]; spare > 0 {
			e.suspects, cards = append(e.suspects, t.Session), cards+spare
		} else if count(t.cards, card{}) > 0 {
			withSubagents = append(withSubagents, t.Session)
		}
	}
	if e.contested, e.carded = busy > 1, cards >= unowned; !e.carded {
		e.suspects = append(e.suspects, withSubagents...)
	}
	return e
}

func count(cards map[string]card, like card) (n int) {
	for _, c := range cards {
		if c == like {
			n++
		}
	}
	return n
}

func sameFolder(a, b string) bool {
	if a == b {
		return true
	}
	first, err := os.Stat(a)
	second, other := os.Stat(b)
	return cmp.Or(err, other) == nil && os.SameFile(first, second)
}

// chat returns the chat that made the call. Of the same call from several chats
// at once, all but the first are turned away; their cards then end, and the one
// that is left names the first's chat.
//
// A new delegation can wait for its owner, so it leaves nothing to timing. If a card
// will show who got its answer, the chat has only a Dir: use [attributor.await].
func (c *call) chat(ctx context.Context) (chat.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, cardWait)
	defer cancel()
	for rounds := 0; ; {
		e := c.weigh()
		needed := silenceRounds
		if e.carded {
			needed = settleRounds
		}
		switch {
		case e.contested && e.carded && c.tool == delegateTool:
			return chat.Session{Dir: c.dir}, nil
		case e.contested && rounds < needed:
			if c.roundTrip(ctx) != nil {
				return chat.Session{}, errNoCaller
			}
			rounds++
			time.Sleep(settlePause)
			continue
		case len(e.suspects) == 1 && (e.carded || !e.younger || !e.contested):
			c.attributor.change(func() { c.owner = e.suspects[0].ID })
			return e.suspects[0], nil
		case e.younger:
			return chat.Session{}, errTwinCall
		}
		if c.attributor.loop.Await(ctx, func() bool { return c.attributor.changes != e.changes }) != nil {
			return chat.Session{}, errNoCaller
		}
	}
}
