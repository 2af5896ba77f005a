package ora

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

const (
	// Ora's queue holds 256 items a session, and overflows instead of pushing back.
	// So a session gets a burst of messages at once, and then one each interval.
	burst    = 64
	interval = time.Millisecond
	// maxMerged bounds the chunks that are merged into one.
	maxMerged = 512 << 10
	// cancelDrain is how long a backlog may delay the answer to a cancel, of the
	// 5 s that Ora allows.
	cancelDrain = 3 * time.Second
)

// pacer feeds each session's messages into Ora's outbox, in order, no faster than
// Ora can take them. Beyond that rate, or while Ora is not reading, they wait, and
// neighbouring pieces of one text are merged.
type pacer struct {
	loop *loop.Loop
	out  *outbox.Outbox

	lanes   map[string]*lane
	behind  []*lane // those with a queue
	backlog int     // bytes
	ticking bool
}

// lane is one session's allowance and queue. It may outlive the session.
type lane struct {
	// rested is when the whole burst is allowed again.
	rested time.Time
	queue  []*batch
	// dropAfter is when the queued updates of a cancelled turn stop mattering.
	dropAfter time.Time
}

// batch is a waiting message, and the text of the chunks merged into it.
type batch struct {
	message acp.Message
	more    [][]byte
	size    int // of all those messages
}

func newPacer(l *loop.Loop, out *outbox.Outbox) *pacer {
	p := &pacer{loop: l, out: out, lanes: map[string]*lane{}}
	out.OnWritten = func(error) { p.release() } // If Ora has closed its end, the input is about to end too.
	return p
}

func (p *pacer) send(m acp.Message) {
	if m.Session() == "" {
		p.write(&batch{message: m})
		return
	}
	l := p.lane(m.Session())
	if len(l.queue) == 0 && !p.out.Writing() && l.allow(p.loop.Now()) {
		l.leaving(m)
		p.write(&batch{message: m})
		return
	}
	if len(l.queue) == 0 {
		p.behind = append(p.behind, l)
	}
	l.add(m)
	p.backlog += len(m.Bytes())
	p.tick()
}

// observe takes a message of Ora's. After a cancel Ora must have the turn's answer
// soon, even at the price of the updates that still wait then.
func (p *pacer) observe(m acp.Message) {
	switch m.Method() {
	case acp.MethodCancel:
		p.lane(m.Session()).dropAfter = p.loop.Now().Add(cancelDrain)
	case acp.MethodPrompt:
		p.lane(m.Session()).dropAfter = time.Time{}
	}
}

func (p *pacer) lane(session string) *lane {
	l := p.lanes[session]
	if l == nil {
		now := p.loop.Now()
		// A lane at rest is the same as a new one.
		maps.DeleteFunc(p.lanes, func(_ string, l *lane) bool {
			return len(l.queue) == 0 && now.After(l.rested) && now.Sub(l.dropAfter) > cancelDrain
		})
		l = &lane{}
		p.lanes[session] = l
	}
	return l
}

// tick schedules a release if messages wait. During a write, its end does that instead.
func (p *pacer) tick() {
	if len(p.behind) > 0 && !p.ticking && !p.out.Writing() {
		p.ticking = true
		p.loop.After(interval, func() {
			p.ticking = false
			p.release()
		})
	}
}

// release passes on what the lanes' allowances cover.
func (p *pacer) release() {
	if p.out.Writing() {
		return
	}
	now := p.loop.Now()
	p.behind = slices.DeleteFunc(p.behind, func(l *lane) bool {
		dropUpdates := !l.dropAfter.IsZero() && now.After(l.dropAfter)
		for len(l.queue) > 0 && (dropUpdates || l.allow(now)) {
			p.pop(l, dropUpdates)
		}
		return len(l.queue) == 0
	})
	p.tick()
}

func (p *pacer) abandon() {
	for _, l := range p.behind {
		for len(l.queue) > 0 {
			p.pop(l, true)
		}
	}
	p.behind = nil
}

// pop writes a lane's first message. A turn that loses updates is reported as cancelled.
func (p *pacer) pop(l *lane, dropUpdates bool) {
	next := l.queue[0]
	l.queue[0] = nil
	l.queue = l.queue[1:]
	p.backlog -= next.size
	if dropUpdates && endsTurn(next.message) && next.message.Err() == nil {
		next.message = next.message.With(schema.StopCancelled, "result", "stopReason")
	}
	if !dropUpdates || next.message.Kind() != acp.Notification {
		l.leaving(next.message)
		p.write(next)
	}
}

// write cannot fail: the guard has seen to the size.
func (p *pacer) write(b *batch) {
	raw := b.message.Bytes()
	if len(b.more) == 0 {
		_ = putFrame(p.out, []byte(relayOpen), raw, []byte(relayClose))
		return
	}
	_, end, _ := b.message.TextSpan()
	_ = putFrame(p.out,
		slices.Concat([][]byte{[]byte(relayOpen), raw[:end]}, b.more, [][]byte{raw[end:], []byte(relayClose)})...)
}

// allow spends the allowance for one message, if there is any.
func (l *lane) allow(now time.Time) bool {
	if l.rested.Before(now) {
		l.rested = now
	}
	if l.rested.Sub(now) > (burst-1)*interval {
		return false
	}
	l.rested = l.rested.Add(interval)
	return true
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
			last.more = append(last.more, text)
			last.size += size
			return
		}
	}
	l.queue = append(l.queue, &batch{message: m, size: size})
}

// continuation returns the text of next if the two are chunks that are the same
// in every other byte, and so of one message.
func continuation(first, next *acp.Message) (text []byte, ok bool) {
	start, end, isText := first.TextSpan()
	nextStart, nextEnd, nextIsText := next.TextSpan()
	a := first.Bytes()
	b := next.Bytes()
	return b[nextStart:nextEnd], isText && nextIsText && bytes.Equal(a[:start], b[:nextStart]) &&
		bytes.Equal(a[end:], b[nextEnd:])
}
