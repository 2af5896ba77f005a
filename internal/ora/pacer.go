package ora

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/rawjson"
)

const (
	// Ora's queue holds 256 items a session, and overflows instead of pushing back.
	burst     = 64
	perSecond = 1000

	// maxMerged bounds the text of one merged chunk.
	maxMerged = 128 << 10
	// maxBacklog is the size at which we push back on the CLI instead.
	maxBacklog = 8 << 20
	// cancelDrain is how long a backlog may delay the answer to a cancel, of the
	// 5 s that Ora allows.
	cancelDrain = 3 * time.Second
)

// Pacer feeds each session's messages to Ora no faster than it can take them,
// in order. Up to that rate it is a plain function call. Beyond it, messages
// wait, and neighbouring pieces of one text are merged while they do.
type Pacer struct {
	toOra func(acp.Message)

	mu      sync.Mutex
	drained *sync.Cond
	lanes   map[string]*lane
	backlog int // bytes
}

// lane is one session's allowance and queue.
type lane struct {
	allowance *rate.Limiter
	queue     []*parcel
	timer     *time.Timer
	// dropAfter is when the queued updates of a cancelled turn stop mattering.
	dropAfter time.Time
}

// parcel is a waiting message. For a chunk of text, it is head, text and tail.
type parcel struct {
	message          acp.Message
	head, text, tail []byte
	merged           bool
	size             int
}

// NewPacer returns a Pacer that writes to toOra.
func NewPacer(toOra func(acp.Message)) *Pacer {
	p := &Pacer{toOra: toOra, lanes: map[string]*lane{}}
	p.drained = sync.NewCond(&p.mu)
	return p
}

// Send passes m on, now or later. It waits only for an update, and only while
// the backlog is full.
func (p *Pacer) Send(m acp.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m.Session() == "" {
		p.toOra(m)
		return
	}
	for m.Kind() == acp.Notification && p.backlog > maxBacklog && p.isBehind(m.Session()) {
		p.drained.Wait()
	}
	l := p.lane(m.Session())
	if len(l.queue) == 0 && l.allowance.Allow() {
		p.deliver(l, m)
		return
	}
	p.backlog += l.add(m)
	if l.timer == nil {
		l.timer = time.AfterFunc(time.Second/perSecond, func() { p.drain(l) })
	}
}

// Cancelled notes that Ora has cancelled a session's turn, and so must have its
// answer soon, even at the price of updates that are still waiting then.
func (p *Pacer) Cancelled(session string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lane(session).dropAfter = time.Now().Add(cancelDrain)
}

// Prompted notes that Ora has begun a turn, to which no earlier cancel applies.
func (p *Pacer) Prompted(session string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lanes[session]; l != nil {
		l.dropAfter = time.Time{}
	}
}

// Abandon drops the updates that are waiting, and passes on the rest at once.
func (p *Pacer) Abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lanes {
		p.flush(l, true)
	}
}

func (p *Pacer) isBehind(session string) bool {
	l := p.lanes[session]
	return l != nil && len(l.queue) > 0
}

func (p *Pacer) lane(session string) *lane {
	if p.lanes[session] == nil {
		// A lane at rest is the same as a new one.
		maps.DeleteFunc(p.lanes, func(_ string, l *lane) bool {
			return l.timer == nil && l.allowance.Tokens() >= burst && time.Since(l.dropAfter) > cancelDrain
		})
		p.lanes[session] = &lane{allowance: rate.NewLimiter(perSecond, burst)}
	}
	return p.lanes[session]
}

func (p *Pacer) drain(l *lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flush(l, !l.dropAfter.IsZero() && time.Now().After(l.dropAfter))
	if len(l.queue) > 0 {
		l.timer.Reset(time.Second / perSecond)
	} else {
		l.timer = nil
	}
}

// flush passes on what the lane's allowance covers, or with dropUpdates
// everything that is not an update.
func (p *Pacer) flush(l *lane, dropUpdates bool) {
	for len(l.queue) > 0 && (dropUpdates || l.allowance.Allow()) {
		next := l.queue[0]
		l.queue[0], l.queue, p.backlog = nil, l.queue[1:], p.backlog-next.size
		if !dropUpdates || next.message.Kind() != acp.Notification {
			p.deliver(l, next.open())
		}
	}
	p.drained.Broadcast()
}

func (p *Pacer) deliver(l *lane, m acp.Message) {
	if m.Kind() == acp.Response && m.Method() == acp.MethodPrompt {
		l.dropAfter = time.Time{}
	}
	p.toOra(m)
}

// add queues m and returns by how much the backlog grew. Two chunks are merged
// if they are the same in every byte but their text, and so of one message.
func (l *lane) add(m acp.Message) int {
	next := pack(m)
	if len(l.queue) > 0 && next.head != nil {
		last := l.queue[len(l.queue)-1]
		if last.size+len(next.text) <= maxMerged && bytes.Equal(last.head, next.head) && bytes.Equal(last.tail, next.tail) {
			last.text, last.size, last.merged = append(last.text, next.text...), last.size+len(next.text), true
			return len(next.text)
		}
	}
	l.queue = append(l.queue, &next)
	return next.size
}

func pack(m acp.Message) parcel {
	packed := parcel{message: m, size: len(m.Bytes())}
	switch m.Update() {
	case acp.UpdateAgentMessage, acp.UpdateAgentThought, acp.UpdateUserMessage:
		raw := rawjson.Value(m.Bytes())
		at, content := raw.Find("params", "update", "content")
		if offset, text := content.Find("text"); text.IsString() && content.Get("type").Text() == "text" {
			start, end := at+offset+1, at+offset+len(text)-1
			packed.head, packed.text, packed.tail = raw[:start], raw[start:end:end], raw[end:]
		}
	}
	return packed
}

func (p *parcel) open() acp.Message {
	if !p.merged {
		return p.message
	}
	quote := []byte(`"`)
	return p.message.With(rawjson.Value(slices.Concat(quote, p.text, quote)), "params", "update", "content", "text")
}
