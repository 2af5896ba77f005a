package rawjson

import "unicode/utf8"

const (
	// clipAt is how much of each string a [Clipper] keeps.
	clipAt   = 64 << 10
	clipMark = `\n[cut short: too large to pass on]`
)

// Clipper shrinks a stream of JSON by cutting its long strings short. It never
// holds much more than Limit bytes.
type Clipper struct {
	Limit int

	out    []byte
	quoted bool
	length int // of the current string so far
	escape int // bytes left in the current escape; -1 just after its backslash
	cut    bool
}

// Add takes the next piece of the stream.
func (c *Clipper) Add(piece []byte) {
	for _, b := range piece {
		if len(c.out) > c.Limit {
			return
		}
		switch {
		case b == '"' && c.escape == 0:
			c.quoted = !c.quoted
			c.length = 0
			c.cut = false
		case c.quoted:
			c.inString(b)
		}
		if !c.cut {
			c.out = append(c.out, b)
		}
	}
}

func (c *Clipper) inString(b byte) {
	c.length++
	if c.length > clipAt && !c.cut && c.escape == 0 && utf8.RuneStart(b) {
		c.out = append(c.out, clipMark...)
		c.cut = true
	}
	switch {
	case c.escape < 0 && b == 'u':
		c.escape = 4
	case c.escape < 0:
		c.escape = 0
	case c.escape > 0:
		c.escape--
	case b == '\\':
		c.escape = -1
	}
}

// Result returns what was kept. If that is longer than Limit, it is only the
// beginning: cutting strings was not enough.
func (c *Clipper) Result() Value { return c.out }
