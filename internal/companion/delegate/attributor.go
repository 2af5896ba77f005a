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
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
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
type attributor struct {
	mu      sync.Mutex
	turns   map[string]*turn // by chat
	calls   []*call          // unanswered, oldest first
	awaited map[string]func(chat.Session)
	changed chan struct{} // closed and replaced at each change
}

// turn is a chat with prompts open.
type turn struct {
	chat.Session
	prompts int
	cards   map[string]*card // in progress, by id
}

// card is a call of one of our tools, or else of a subagent.
type card struct{ tool, arguments string }

// call is one that has reached our server.
type call struct {
	card
	attributor *attributor
	dir        string
	roundTrip  func(context.Context) error
	owner      string // once it is known
}

func newAttributor() *attributor {
	return &attributor{turns: map[string]*turn{}, awaited: map[string]func(chat.Session){}, changed: make(chan struct{})}
}

func (a *attributor) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *attributor) turnBegan(session chat.Session) {
	if session.ID == "" {
		return
	}
	a.change(func() {
		if a.turns[session.ID] == nil {
			a.turns[session.ID] = &turn{Session: session, cards: map[string]*card{}}
		}
		a.turns[session.ID].prompts++
	})
}

func (a *attributor) turnEnded(session string) {
	a.change(func() {
		if t := a.turns[session]; t != nil {
			if t.prompts--; t.prompts == 0 {
				delete(a.turns, session)
			}
		}
		if len(a.turns) == 0 {
			clear(a.awaited) // No model got those answers.
		}
	})
}

// see takes a tool_call or a tool_call_update.
func (a *attributor) see(session string, update rawjson.Value) {
	var claim func()
	a.change(func() {
		t, id := a.turns[session], update.Get("toolCallId").Text()
		if t == nil {
			return
		}
		if tool, ours := calledTool(update); t.cards[id] == nil && (ours || update.Get("kind").Text() == "think") {
			t.cards[id] = &card{tool: tool}
		}
		shown := t.cards[id]
		switch status := update.Get("status").Text(); {
		case shown == nil:
		case status == "completed" || status == "failed":
			delete(t.cards, id)
			if shown.tool == delegateTool {
				claim = a.claim(t.Session, update.Get("content"))
			}
		case status == "in_progress" && shown.tool != "":
			shown.arguments = canonical(update.Get("rawInput"))
		}
	})
	// This holds up the chat's later cards, so no call of its can miss the work.
	if claim != nil {
		claim()
	}
}

// await calls found with the chat whose card shows an answer that holds text.
func (a *attributor) await(text string, found func(chat.Session)) {
	a.change(func() { a.awaited[text] = found })
}

func (a *attributor) claim(session chat.Session, answer rawjson.Value) func() {
	for text, found := range a.awaited {
		if bytes.Contains(answer, []byte(text)) {
			delete(a.awaited, text)
			return func() { found(session) }
		}
	}
	return nil
}

// canonical spells equal arguments alike.
func canonical(arguments rawjson.Value) string {
	members := map[string]any{}
	if !arguments.IsNull() {
		_ = json.Unmarshal(arguments, &members) // Anything but an object has none.
	}
	return string(rawjson.Encode(members))
}

// arrive notes a call from dir, until it leaves.
func (a *attributor) arrive(dir, tool string, arguments rawjson.Value, roundTrip func(context.Context) error) *call {
	c := &call{card: card{tool, canonical(arguments)}, attributor: a, dir: dir, roundTrip: roundTrip}
	a.change(func() { a.calls = append(a.calls, c) })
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
	changed <-chan struct{}
}

func (c *call) weigh() evidence {
	a := c.attributor
	a.mu.Lock()
	defer a.mu.Unlock()
	e := evidence{changed: a.changed}
	unowned, owned := 0, map[string]int{}
	for _, other := range a.calls {
		switch {
		case other.card != c.card || !sameFolder(other.dir, c.dir):
		case other.owner != "":
			owned[other.owner]++
		default:
			e.younger = e.younger || other == c && unowned > 0
			unowned++
		}
	}

	var withSubagents []chat.Session
	busy, cards := 0, 0
	for _, t := range a.turns {
		if !sameFolder(t.Dir, c.dir) {
			continue
		}
		busy++
		shown := slices.Collect(maps.Values(t.cards))
		if spare := count(shown, c.card) - owned[t.ID]; spare > 0 {
			e.suspects, cards = append(e.suspects, t.Session), cards+spare
		} else if count(shown, card{}) > 0 {
			withSubagents = append(withSubagents, t.Session)
		}
	}
	if e.contested, e.carded = busy > 1, cards >= unowned; !e.carded {
		e.suspects = append(e.suspects, withSubagents...)
	}
	return e
}

func count(cards []*card, like card) (n int) {
	for _, c := range cards {
		if *c == like {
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
func (c *call) chat(ctx context.Context) (chat.Session, error) { return c.deduce(ctx, false) }

// sureChat is like chat for a call whose answer can wait for an owner. Wherever
// a card will show who got that answer, it leaves nothing to timing and returns
// no chat: use [attributor.await].
func (c *call) sureChat(ctx context.Context) (chat.Session, error) { return c.deduce(ctx, true) }

func (c *call) deduce(ctx context.Context, canAwait bool) (chat.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, cardWait)
	defer cancel()
	for rounds := 0; ; {
		e := c.weigh()
		needed := silenceRounds
		if e.carded {
			needed = settleRounds
		}
		var pause <-chan time.Time
		switch {
		case e.contested && e.carded && canAwait:
			return chat.Session{}, nil
		case e.contested && rounds < needed:
			if c.roundTrip(ctx) != nil {
				return chat.Session{}, errNoCaller
			}
			rounds, pause, e.changed = rounds+1, time.After(settlePause), nil
		case len(e.suspects) == 1 && (e.carded || !e.younger || !e.contested):
			c.attributor.change(func() { c.owner = e.suspects[0].ID })
			return e.suspects[0], nil
		case e.younger:
			return chat.Session{}, errTwinCall
		}
		select {
		case <-pause:
		case <-e.changed:
		case <-ctx.Done():
			return chat.Session{}, errNoCaller
		}
	}
}
