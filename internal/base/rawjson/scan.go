// Package rawjson checks, reads and edits JSON in place, without decoding it.
//
// A relay needs what encoding/json does not give: keys matched exactly, every
// byte outside an edit left alone, and a verdict on the JSON that Go accepts
// but stricter parsers refuse. Where a key is repeated the last one counts, as
// in most parsers. Everything here takes time in proportion to its input and
// is safe on any bytes.
package rawjson

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth leaves room for one envelope under the 127 levels that Rust's
// serde_json reads.
const maxDepth = 126

// Verdict is what [Scan] makes of a text.
type Verdict int

const (
	// Invalid is not JSON.
	Invalid Verdict = iota
	// Flawed is JSON that a strict parser refuses: it holds invalid UTF-8, half
	// a surrogate pair, a number beyond float64, or very deep nesting.
	Flawed
	// Portable is JSON that every parser reads.
	Portable
)

// Scan checks that data is one JSON value. If it is an object, Scan reports
// each of its members on the way.
func Scan(data []byte, member func(key string, value Value)) Verdict {
	s := scanner{data: data, member: member}
	switch {
	case !s.document():
		return Invalid
	case s.flawed || !utf8.Valid(data):
		return Flawed
	}
	return Portable
}

// Repair makes [Flawed] JSON [Portable]. Broken characters become U+FFFD, huge
// numbers ±1e308, and whatever is nested too deeply becomes null.
func Repair(data []byte) []byte {
	s := scanner{data: data, repaired: make([]byte, 0, len(data))}
	s.document()
	return bytes.ToValidUTF8(append(s.repaired, data[s.copied:]...), []byte("\uFFFD"))
}

type scanner struct {
	data   []byte
	at     int
	member func(key string, value Value)
	flawed bool

	// repaired is data[:copied] without its flaws, or nil if nobody asked.
	repaired []byte
	copied   int
}

// flaw notes that the text from start up to here should be replacement.
func (s *scanner) flaw(start int, replacement string) {
	s.flawed = true
	if s.repaired != nil {
		s.repaired = append(append(s.repaired, s.data[s.copied:start]...), replacement...)
		s.copied = s.at
	}
}

func (s *scanner) document() bool {
	ok := s.value(0)
	return ok && skipSpace(s.data, s.at) == len(s.data)
}

// next moves to the next byte that is not white space and returns it, or 0.
func (s *scanner) next() byte {
	s.at = skipSpace(s.data, s.at)
	if s.at < len(s.data) {
		return s.data[s.at]
	}
	return 0
}

func (s *scanner) take(token byte) bool {
	if s.next() != token {
		return false
	}
	s.at++
	return true
}

func (s *scanner) value(depth int) bool {
	switch first := s.next(); {
	case first == '"':
		return s.text()
	case (first == '{' || first == '[') && depth == maxDepth:
		// Nothing down here is passed on, so matching brackets is check enough.
		start := s.at
		s.at = skipValue(s.data, start)
		s.flaw(start, "null")
		return true
	case first == '{':
		return s.list('}', func() bool { return s.pair(depth + 1) })
	case first == '[':
		return s.list(']', func() bool { return s.value(depth + 1) })
	}
	return s.number() || s.word("true") || s.word("false") || s.word("null")
}

func (s *scanner) list(closer byte, item func() bool) bool {
	s.at++
	if s.take(closer) {
		return true
	}
	for item() {
		if !s.take(',') {
			return s.take(closer)
		}
	}
	return false
}

func (s *scanner) pair(depth int) bool {
	if s.next() != '"' {
		return false
	}
	start := s.at
	if !s.text() {
		return false
	}
	key := Value(s.data[start:s.at])
	if !s.take(':') {
		return false
	}
	start = skipSpace(s.data, s.at)
	if !s.value(depth) {
		return false
	}
	if depth == 1 && s.member != nil {
		s.member(key.Text(), s.data[start:s.at:s.at])
	}
	return true
}

func (s *scanner) text() bool {
	for s.at++; ; {
		s.at += plainRun(s.data[s.at:])
		if s.at == len(s.data) {
			return false
		}
		if s.data[s.at] == '"' {
			s.at++
			return true
		}
		if !s.escape() {
			return false
		}
	}
}

// plainRun counts the leading bytes that stand for themselves in a string.
func plainRun(data []byte) (n int) {
	// Eight at a time: subtracting borrows, and so sets a high bit that was
	// clear, first at the byte that is less than what is subtracted.
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; len(data)-n >= 8; n += 8 {
		word := binary.LittleEndian.Uint64(data[n:])
		quotes := word ^ (ones * '"')
		slashes := word ^ (ones * '\\')
		if found := ((quotes - ones) | (slashes - ones) | (word - ones*' ')) &^ word & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(data) && data[n] != '"' && data[n] != '\\' && data[n] >= ' ' {
		n++
	}
	return n
}

func (s *scanner) escape() bool {
	start := s.at
	rest := s.data[start:]
	if len(rest) > 1 && rest[0] == '\\' && strings.IndexByte(`"\/bfnrt`, rest[1]) >= 0 {
		s.at += 2
		return true
	}
	unit, ok := codeUnit(rest)
	if !ok {
		return false
	}
	s.at += 6
	if utf16.IsSurrogate(unit) {
		if second, _ := codeUnit(rest[6:]); utf16.DecodeRune(unit, second) != utf8.RuneError {
			s.at += 6
		} else {
			s.flaw(start, `\ufffd`)
		}
	}
	return true
}

// codeUnit reads a leading \uXXXX.
func codeUnit(data []byte) (rune, bool) {
	if len(data) < 6 || data[0] != '\\' || data[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(data[2:6]), 16, 16)
	return rune(unit), err == nil
}

func (s *scanner) number() bool {
	start := s.at
	negative := s.word("-")
	whole := s.word("0") || s.digits()
	valid := whole && (!s.word(".") || s.digits())
	exponent := valid && (s.word("e") || s.word("E"))
	if exponent {
		_ = s.word("+") || s.word("-")
		valid = s.digits()
	}
	if !valid {
		s.at = start
		return false
	}
	if exponent || s.at-start > 300 {
		// Parsers disagree in the last digits below the largest float64.
		if n, _ := strconv.ParseFloat(string(s.data[start:s.at]), 64); math.Abs(n) > 1e308 {
			if negative {
				start++
			}
			s.flaw(start, "1e308")
		}
	}
	return true
}

func (s *scanner) digits() bool {
	start := s.at
	for s.at < len(s.data) && '0' <= s.data[s.at] && s.data[s.at] <= '9' {
		s.at++
	}
	return s.at > start
}

func (s *scanner) word(word string) bool {
	if end := s.at + len(word); end <= len(s.data) && string(s.data[s.at:end]) == word {
		s.at = end
		return true
	}
	return false
}
