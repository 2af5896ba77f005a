package annotate

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// place is a span of a response, which is named by its number.
type place struct {
	response int
	span     Range
}

// strayMarkers matches what a parser cannot tell for markup in an excerpt: half
// a link, or the markers of lines that were run together.
var strayMarkers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\]\([^)\s]*\)?|\[[ xX]\]|!?\[|(?:^|\s)(?:[-+>]|#{1,6}|\d{1,3}[.)])(\s)`)
})

// readings returns the keys that a quotation may stand for, the most literal first.
func readings(quotation string) []string {
	var keys []string
	for _, text := range []string{
		quotation, flatten(quotation).Text, strayMarkers().ReplaceAllString(quotation, "$1"),
	} {
		if key := fold(text).key; key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// find returns the place of a quotation in the newest response that contains it.
// There it prefers the very characters: in code, *p is not p.
func (rs Responses) find(quotation string) (place, bool) {
	keys := readings(quotation)
	verbatim := strings.TrimSpace(quotation)
	for _, response := range slices.Backward(rs) {
		text := response.Shown().Text
		for span := range occurrences(text, verbatim) {
			if isWholeWords(text, span) {
				return place{response.Number, span}, true
			}
		}
		for _, key := range keys {
			if span, found := response.folded().locate(text, key); found {
				return place{response.Number, span}, true
			}
		}
	}
	return place{}, false
}

// locate prefers the first place where key is whole words already.
func (f folded) locate(text, key string) (span Range, found bool) {
	for match := range occurrences(f.key, key) {
		exact := f.source(text, match.Start, match.End)
		if isWholeWords(text, exact) {
			return exact, true
		}
		if !found {
			span = snap(text, exact)
			found = true
		}
	}
	return span, found
}

func occurrences(text, part string) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for end := 0; part != ""; {
			at := strings.Index(text[end:], part)
			end += at + len(part)
			if at < 0 || !yield(Range{end - len(part), end}) {
				return
			}
		}
	}
}

func (rs Responses) passage(at place) string {
	return rs[at.response-1].Shown().Text[at.span.Start:at.span.End]
}

// nearest returns the passage of about a quotation's length that shares the most
// runs of three bytes with it, if any shares one.
func (rs Responses) nearest(quotation string) (near place, found bool) {
	const run = 3
	key := fold(quotation).key
	width := len(key) - run + 1
	most := 0
	for _, response := range slices.Backward(rs) {
		missing := map[string]int{} // from the window; negative if it has too many
		for at := range width {
			missing[key[at:at+run]]++
		}
		text := response.folded()
		shared := 0
		bestEnd := 0
		count := func(at, change int) {
			if n, wanted := missing[text.key[at:at+run]]; wanted {
				missing[text.key[at:at+run]] = n - change
				shared += max(n, 0) - max(n-change, 0)
			}
		}
		for at := 0; at+run <= len(text.key) && width > 0; at++ {
			if at >= width {
				count(at-width, -1)
			}
			count(at, 1)
			if shared > most {
				most = shared
				bestEnd = at + run
			}
		}
		if bestEnd > 0 {
			// A little more on each side shows how the passage really goes.
			const context = 12
			shown := response.Shown().Text
			span := text.source(shown, max(0, bestEnd-len(key)-context), min(len(text.key), bestEnd+context))
			near = place{response.Number, snap(shown, span)}
			found = true
		}
	}
	return near, found
}

// folded is text with all left out or evened out that a quotation may get wrong:
// letter case, the shape of quotes and dashes, white space and inline markers.
type folded struct {
	key string
	// origin gives, for each byte of key, the offset of the character it came from.
	origin []int32
}

// markupChars are characters that are markup in one copy of a text and absent from another.
const markupChars = "*_`~\\" + Bullet + cellWall + unchecked + checked

func fold(text string) folded {
	var key []byte
	var origin []int32
	last := rune(0)
	gap := false
	for at, r := range text {
		switch {
		case unicode.IsSpace(r):
			gap = true
		case strings.ContainsRune(markupChars, r), r >= utf8.RuneSelf &&
			unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		default:
			if gap && last != 0 && !StandsAlone(last) && !StandsAlone(r) {
				key = append(key, ' ')
			}
			key = appendFolded(key, r)
			last = r
			gap = false
			for len(origin) < len(key) {
				origin = append(origin, int32(at))
			}
		}
	}
	return folded{string(key), origin}
}

func appendFolded(key []byte, r rune) []byte {
	switch {
	case unicode.Is(unicode.Quotation_Mark, r):
		return append(key, '"') // People turn a quotation's inner quotes into single ones.
	case r < utf8.RuneSelf:
		return append(key, byte(unicode.ToLower(r)))
	case unicode.Is(unicode.Dash, r):
		return append(key, '-')
	case unicode.ToLower(r) == 'ß':
		return append(key, "ss"...)
	}
	for _, part := range norm.NFKD.String(string(r)) {
		key = utf8.AppendRune(key, unicode.ToLower(unicode.ToUpper(part)))
	}
	return key
}

// StandsAlone reports whether r is of a script that puts no spaces between its
// words, so that each character has to count as one.
func StandsAlone(r rune) bool {
	const firstThai = 0xE00
	isWidePunctuation := 0x3001 <= r && r <= 0x303F || 0xFF01 <= r && r <= 0xFF65 || r == 'ー'
	return r >= firstThai && (isWidePunctuation ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao,
			unicode.Khmer, unicode.Myanmar))
}

// source returns where in text the bytes start to end of the key came from.
func (f folded) source(text string, start, end int) Range {
	if f.key[start] == ' ' && start+1 < end {
		start++
	}
	if f.key[end-1] == ' ' && start+1 < end {
		end--
	}
	last := int(f.origin[end-1])
	_, size := utf8.DecodeRuneInString(text[last:])
	return Range{int(f.origin[start]), last + size}
}

// snap widens span to whole words.
func snap(text string, span Range) Range {
	for splitsWord(text, span.Start) {
		_, size := utf8.DecodeLastRuneInString(text[:span.Start])
		span.Start -= size
	}
	for splitsWord(text, span.End) {
		_, size := utf8.DecodeRuneInString(text[span.End:])
		span.End += size
	}
	return span
}

func isWholeWords(text string, span Range) bool {
	return !splitsWord(text, span.Start) && !splitsWord(text, span.End)
}

func splitsWord(text string, at int) bool {
	before, beforeSize := utf8.DecodeLastRuneInString(text[:at])
	after, afterSize := utf8.DecodeRuneInString(text[at:])
	const joiner = '\u200d'
	// These are within a word only between two of its characters: don't, 1.5, go.mod.
	const bridges = "'’."
	switch {
	case beforeSize == 0 || afterSize == 0:
		return false
	case unicode.IsMark(after) || after == joiner || before == joiner:
		return true
	case strings.ContainsRune(bridges, after):
		after, _ = utf8.DecodeRuneInString(text[at+afterSize:])
	case strings.ContainsRune(bridges, before):
		before, _ = utf8.DecodeLastRuneInString(text[:at-beforeSize])
	}
	return inWord(before) && inWord(after)
}

func inWord(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) && !StandsAlone(r)
}
