package annotate

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// The limits of one command. Each quotation mark may cost a search.
const (
	longestCommand = 64 << 10
	mostQuotes     = 400
)

// quotes are the marks that can enclose a span. Which way one faces says nothing:
// editors guess it, and languages disagree.
const quotes = `"“”„‟«»「」『』＂`

var errUsage = lang.Errorf("put the words that you mean in double quotes, then your comment, as in %s. "+
	"There are also `/annotate undo`, `clear` and `send`", example)

const example = "`/annotate \"retry three times\" Once is enough`"

// pair is a quotation from a response, and the comment on it.
type pair struct {
	quotation, comment string
	place              place
	found              bool
}

// pairParser reads `"span" comment "span" comment`. Spans and comments may hold
// quotes of their own, so it takes the responses to tell where each ends.
type pairParser struct {
	text      string
	marks     []Range // the quotation marks in text
	responses Responses
	// asides are quotations that were left in a comment, and might have been spans.
	asides []string
}

func newPairParser(text string) (*pairParser, error) {
	p := &pairParser{text: text}
	for at, r := range text {
		if strings.ContainsRune(quotes, r) {
			p.marks = append(p.marks, Range{at, at + utf8.RuneLen(r)})
		}
	}
	switch {
	case len(text) > longestCommand || len(p.marks) > mostQuotes:
		return nil, lang.Errorf("one message can hold %d KiB and %d quotation marks: split it up",
			longestCommand>>10, mostQuotes)
	case len(p.marks) < 2 || !isLeadIn(text[:p.marks[0].Start]):
		return nil, errUsage
	}
	return p, nil
}

// isLeadIn reports whether text may stand before a span on its line: a list
// marker, or the command's name once more.
func isLeadIn(text string) bool {
	text = strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("-*.)0123456789"+Bullet, r)
	})
	return text == "" || strings.EqualFold(text, "/"+commandName)
}

func (p *pairParser) pairs(responses Responses) []pair {
	p.responses = responses
	current, closing := p.quotation(0)
	var pairs []pair
	commentStart := p.marks[closing].End
	for opening := closing + 1; opening+1 < len(p.marks); opening++ {
		comment := p.text[commentStart:p.marks[opening].Start]
		apart := false
		if withinCode(comment, p.text[p.marks[opening].Start:]) {
			continue
		}
		if end := strings.LastIndexByte(comment, '\n'); end >= 0 && isLeadIn(comment[end:]) {
			comment = comment[:end]
			apart = true
		} else if last, _ := utf8.DecodeLastRuneInString(comment); !unicode.IsSpace(last) && !StandsAlone(last) {
			continue // An inch, or code such as f("x").
		}
		next, closing := p.quotation(opening)
		if apart || p.beginsPair(tidy(comment), next, closing) {
			current.comment = tidy(comment)
			pairs = append(pairs, current)
			current = next
			commentStart = p.marks[closing].End
		}
		opening = closing
	}
	current.comment = tidy(p.text[commentStart:])
	return append(pairs, current)
}

// withinCode reports whether Markdown code begins in before and ends in after.
func withinCode(before, after string) bool {
	encloses := func(marker string) bool {
		return strings.Count(before, marker)%2 == 1 && strings.Contains(after, marker)
	}
	if encloses("```") {
		return true
	}
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after, _, _ = strings.Cut(after, "\n")
	return encloses("`")
}

// beginsPair decides about a quotation in the middle of a line. It begins a pair
// if words stand on both sides, and it is from a response or begins a sentence.
func (p *pairParser) beginsPair(before string, next pair, closing int) bool {
	after, _, _ := strings.Cut(p.text[p.marks[closing].End:], "\n")
	if before == "" ||
		!strings.ContainsFunc(after, func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number) }) {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(before)
	if next.found && !p.isFragment(next) || strings.ContainsRune(".;!?。；！？", last) {
		return true
	}
	p.asides = append(p.asides, next.quotation)
	return false
}

// isFragment reports whether q was found only within a word, as "id" is in
// "valid". Nearly any short name is.
func (p *pairParser) isFragment(q pair) bool {
	key := fold(q.quotation).key
	return !strings.Contains(key, " ") && len(fold(p.responses.passage(q.place)).key) > len(key)
}

// quotation reads the longest one from a response that begins at a mark, and
// returns its closing mark too.
func (p *pairParser) quotation(opening int) (longest pair, closing int) {
	upTo := func(closing int) pair {
		q := pair{quotation: p.text[p.marks[opening].End:p.marks[closing].Start]}
		q.place, q.found = p.responses.find(q.quotation)
		return q
	}
	closing = opening + 1
	// An empty quotation may be the start of ""quoted" words".
	for longest = upTo(closing); (longest.found || longest.quotation == "") && closing+1 < len(p.marks); closing++ {
		longer := upTo(closing + 1)
		// Go on past a quotation that ends inside an inner one, even if the longer one is not
		// found: the user has then misquoted, and the error should show all of it.
		if unfinished := (closing-opening)%2 == 0 && p.opensQuote(closing-1); !longer.found && !unfinished {
			break
		}
		longest = longer
	}
	return longest, closing
}

func (p *pairParser) opensQuote(mark int) bool {
	before, _ := utf8.DecodeLastRuneInString(p.text[:p.marks[mark].Start])
	return !inWord(before)
}

// tidy takes away what people put between a span and its comment.
func tidy(comment string) string {
	comment = strings.TrimSpace(termtext.Clean(comment))
	for _, separator := range []string{": ", "：", ", ", "- ", "– ", "— ", "-> ", "=> ", "→ "} {
		if rest, found := strings.CutPrefix(comment+" ", separator); found {
			return strings.TrimSpace(rest)
		}
	}
	return comment
}
