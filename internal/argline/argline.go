// Package argline reads "flags, then free text" as people type it into a chat,
// where no shell has parted the words and an apostrophe is only an apostrophe.
package argline

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"
)

// Split returns the arguments that a shell would have made of line, for flags to
// parse. The free text begins at the first word that is no flag, or after "--",
// and comes last as one argument, exactly as it was typed.
func Split(flags *pflag.FlagSet, line string) []string {
	var args []string
	for rest := trim(line); rest != ""; {
		word, after := nextWord(rest)
		name, isFlag := flagName(word)
		switch {
		case word == "--" && after == "":
			return args
		case word == "--":
			return append(args, "--", after)
		case !isFlag:
			return append(args, "--", rest)
		}
		flag := flags.Lookup(strings.TrimPrefix(name, "--"))
		var value string
		if equals := strings.IndexByte(word, '='); equals >= 0 {
			value, after = nextValue(rest[equals+1:])
			name += "=" + value
		} else if flag != nil && flag.NoOptDefVal == "" && after != "" {
			value, after = nextValue(after)
			name += "=" + value
		}
		args, rest = append(args, name), after
	}
	return args
}

// Words is [Split] for a command without free text, whose flags may come last.
func Words(line string) []string {
	var args []string
	for rest := trim(line); rest != ""; {
		var word string
		word, rest = nextValue(rest)
		if name, isFlag := flagName(word); isFlag && !strings.Contains(word, "=") {
			word = name
		}
		args = append(args, word)
	}
	return args
}

func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

func nextWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], trim(text[end:])
	}
	return text, ""
}

// nextValue is nextWord for a word that may be in quotes.
func nextValue(text string) (value, rest string) {
	opening, size := utf8.DecodeRuneInString(text)
	if closing, quoted := map[rune]string{'"': `"`, '\'': `'`, '`': "`", '“': "”", '‘': "’"}[opening]; quoted {
		if value, rest, closed := strings.Cut(text[size:], closing); closed {
			return value, trim(rest)
		}
	}
	return nextWord(text)
}

// flagName returns a flag's usual spelling. Editors turn two hyphens into a dash.
// Hyphens that no letter follows, as in "- a list" or "-1", begin no flag.
func flagName(word string) (name string, ok bool) {
	word, _, _ = strings.Cut(word, "=")
	for _, dashes := range []string{"--", "—", "–", "-"} {
		letters, found := strings.CutPrefix(word, dashes)
		if first, _ := utf8.DecodeRuneInString(letters); !found || !unicode.IsLetter(first) {
			continue
		}
		if dashes != "-" {
			dashes = "--"
		}
		return dashes + strings.ToLower(letters), true
	}
	return "", false
}
