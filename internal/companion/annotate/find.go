package annotate

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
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
	for _, text := range []string{quotation, flatten(quotation).Text, strayMarkers().ReplaceAllString(quotation, "$1")} {
		if key := fold(text).key; key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// find returns the place of a quotation in the newest response that contains it.
// There it prefers the very characters: in code, *p is not p.
func (rs Responses) find(quotation string) (place, bool) {
	keys, verbatim := readings(quotation), strings.TrimSpace(quotation)
	for _, response := range slices.Backward(rs) {
		for span := range occurrences(response.Text, verbatim) {
			if isWholeWords(response.Text, span) {
				return place{response.Number, span}, true
			}
		}
		for _, key := range keys {
			if span, found := response.folded().locate(response.Text, key); found {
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
			span, found = snap(text, exact), true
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
	return rs[at.response-1].Text[at.span.Start:at.span.End]
}

// nearest returns the passage of about a quotation's length that shares the most
// runs of three bytes with it, if any shares one.
func (rs Responses) nearest(quotation string) (near place, found bool) {
	const run = 3
	key := fold(quotation).key
	width, most := len(key)-run+1, 0
	for _, response := range slices.Backward(rs) {
		missing := map[string]int{} // from the window; negative if it has too many
		for at := range width {
			missing[key[at:at+run]]++
		}
		text, shared, bestEnd := response.folded(), 0, 0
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
				most, bestEnd = shared, at+run
			}
		}
		if bestEnd > 0 {
			// A little more on each side shows how the passage really goes.
			const context = 12
			span := text.source(response.Text, max(0, bestEnd-len(key)-context), min(len(text.key), bestEnd+context))
			near, found = place{response.Number, snap(response.Text, span)}, true
		}
	}
	return near, found
}
