package ora

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ora-space/opencode-agent/acp"
)

const (
	// Ora's queue holds 256 items a session, and overflows instead of pushing back.
	burst     = 64
	perSecond = 1000

	// maxMerged bounds the chunks that are merged into one.
	maxMerged = 256 << 10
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
	toOra    func(acp.Message)
	flushing sync.Mutex

	mu      sync.Mutex
	drained *sync.Cond
	lanes   map[string]*lane
	backlog int // bytes
}

// lane is one session's allowance and queue.
type lane struct {
	allowance *rate.Limiter
	queue     []*parcel
	timer     *time.Timer // set while anything is queued or being flushed
	// dropAfter is when the queued updates of a cancelled turn stop mattering.
	dropAfter time.Time
}

// parcel is a waiting message, and the text of the chunks merged into it.
type parcel struct {
	message acp.Message
	more    [][]byte
	size    int // of all those messages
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
	if l.timer == nil && l.allowance.Allow() {
		l.leaving(m)
		p.toOra(m)
		return
	}
	l.add(m)
	p.backlog += len(m.Bytes())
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
	lanes := slices.Collect(maps.Values(p.lanes))
	p.mu.Unlock()
	for _, l := range lanes {
		p.flush(l, true)
	}
}

func (p *Pacer) isBehind(session string) bool {
	l := p.lanes[session]
	return l != nil && len(l.queue) > 0
}

func (p *Pacer) lane(session string) *lane {
	l := p.lanes[session]
	if l == nil {
		// A lane at rest is the same as a new one.
		maps.DeleteFunc(p.lanes, func(_ string, l *lane) bool {
			return l.timer == nil && l.allowance.Tokens() >= burst && time.Since(l.dropAfter) > cancelDrain
		})
		l = &lane{allowance: rate.NewLimiter(perSecond, burst)}
		p.lanes[session] = l
	}
	return l
}

// drain passes on what the lane's allowance covers, and comes back for the rest.
func (p *Pacer) drain(l *lane) {
	p.flush(l, false)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(l.queue) > 0 {
		l.timer.Reset(time.Second / perSecond)
	} else {
		l.timer = nil
	}
}

// flush writes without the main lock, so that the CLI can be read meanwhile.
func (p *Pacer) flush(l *lane, abandon bool) {
	p.flushing.Lock()
	defer p.flushing.Unlock()
	for _, due := range p.take(l, abandon) {
		p.toOra(due.open())
	}
}

// take removes what is due from the queue. When updates no longer matter, that
// is everything else, and a turn that has lost some must not pass for whole.
func (p *Pacer) take(l *lane, abandon bool) (due []*parcel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	dropUpdates := abandon || !l.dropAfter.IsZero() && time.Now().After(l.dropAfter)
	for len(l.queue) > 0 && (dropUpdates || len(due) < burst && l.allowance.Allow()) {
		next := l.queue[0]
		l.queue[0], l.queue, p.backlog = nil, l.queue[1:], p.backlog-next.size
		if dropUpdates && endsTurn(next.message) && next.message.Err() == nil {
			next.message = next.message.With("cancelled", "result", "stopReason")
		}
		if !dropUpdates || next.message.Kind() != acp.Notification {
			due = append(due, next)
			l.leaving(next.message)
		}
	}
	p.drained.Broadcast()
	return due
}

// leaving ends the effect of a cancel with its turn.
func (l *lane) leaving(m acp.Message) {
	if endsTurn(m) {
		l.dropAfter = time.Time{}
	}
}

func endsTurn(m acp.Message) bool { return m.Kind() == acp.Response && m.Method() == acp.MethodPrompt }

func (l *lane) add(m acp.Message) {
	size := len(m.Bytes())
	if len(l.queue) > 0 {
		last := l.queue[len(l.queue)-1]
		if text, ok := continuation(&last.message, &m); ok && last.size+size <= maxMerged {
			last.more, last.size = append(last.more, text), last.size+size
			return
		}
	}
	l.queue = append(l.queue, &parcel{message: m, size: size})
}

// continuation returns the text of next if the two are chunks that are the same
// in every other byte, and so of one message.
func continuation(first, next *acp.Message) (text []byte, ok bool) {
	start, end, isText := first.TextSpan()
	nextStart, nextEnd, nextIsText := next.TextSpan()
	a, b := first.Bytes(), next.Bytes()
	return b[nextStart:nextEnd], isText && nextIsText && bytes.Equal(a[:start], b[:nextStart]) && bytes.Equal(a[end:], b[nextEnd:])
}

func (p *parcel) open() acp.Message {
	if len(p.more) == 0 {
		return p.message
	}
	_, end, _ := p.message.TextSpan()
	raw := p.message.Bytes()
	merged, _ := acp.Parse(bytes.Join(slices.Concat([][]byte{raw[:end]}, p.more, [][]byte{raw[end:]}), nil)) // Whole texts make a whole text.
	return merged
}
