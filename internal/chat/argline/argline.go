// Package argline reads "flags, then free text" as people type it into a chat,
// where no shell has parted the words and an apostrophe is only an apostrophe.
package argline

import (
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"golang.org/x/text/width"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// NewFlags returns an empty set of flags that reports its errors and prints nothing.
func NewFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// Explain words a mistake in the flags so that it can be translated. Other errors stay as they are.
func Explain(err error) error {
	if lang.Current() == lang.English {
		return err
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return lang.Errorf("there is no flag %q", unknown.GetSpecifiedName())
	}
	if lacking, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return lang.Errorf("--%s needs a value", lacking.GetFlag().Name)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		_, usage := pflag.UnquoteUsage(invalid.GetFlag())
		return lang.Errorf("--%s cannot be %q (%s)", invalid.GetFlag().Name, invalid.GetValue(), usage)
	}
	return err
}

// Split returns the arguments that a shell would have made of line, for flags to
// parse. The free text begins at the first word that is no flag, or after "--",
// and comes last as one argument, exactly as it was typed.
func Split(flags *pflag.FlagSet, line string) []string {
	var args []string
	for rest := trim(line); rest != ""; {
		if word, text := nextWord(rest); word == "--" && text == "" {
			break
		} else if word == "--" {
			return append(args, "--", text)
		}
		flag, after := nextFlag(flags, rest)
		if flag == "" {
			return append(args, "--", rest)
		}
		args = append(args, flag)
		rest = after
	}
	return args
}

// Words is [Split] for a command without free text, whose flags may come last.
func Words(flags *pflag.FlagSet, line string) []string {
	var args []string
	for rest := trim(line); rest != ""; {
		arg, after := nextFlag(flags, rest)
		if arg == "" {
			arg, after = nextValue(rest)
		}
		args = append(args, arg)
		rest = after
	}
	return args
}

// nextFlag returns the flag that text begins with, joined to its value, or "".
func nextFlag(flags *pflag.FlagSet, text string) (flag, rest string) {
	word, rest := nextWord(text)
	name, isFlag := flagName(word)
	if !isFlag {
		return "", text
	}
	if equals := strings.IndexAny(word, "=＝"); equals >= 0 {
		_, size := utf8.DecodeRuneInString(word[equals:])
		rest = text[equals+size:]
	} else if known := flags.Lookup(strings.TrimPrefix(name, "--")); known == nil ||
		known.NoOptDefVal != "" || rest == "" {
		return name, rest
	}
	value, rest := nextValue(rest)
	return name + "=" + value, rest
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

var closingQuotes = map[rune]string{
	'"':  `"`,
	'\'': `'`,
	'`':  "`",
	'“':  "”",
	'‘':  "’",
	'＂':  "＂",
	'＇':  "＇",
	'「':  "」",
	'『':  "』",
}

// nextValue is nextWord for a word that may be in quotes.
func nextValue(text string) (value, rest string) {
	opening, size := utf8.DecodeRuneInString(text)
	if closing, quoted := closingQuotes[opening]; quoted {
		if value, rest, closed := strings.Cut(text[size:], closing); closed {
			return value, trim(rest)
		}
	}
	return nextWord(text)
}

// flagName returns a flag's usual spelling. Editors turn two hyphens into a dash, and
// input methods make them full-width.
// Hyphens that no Latin letter follows, as in "- a list" or "-1", begin no flag.
func flagName(word string) (name string, ok bool) {
	word, _, _ = strings.Cut(width.Fold.String(word), "=")
	for _, dashes := range []string{"--", "——", "—", "–", "-"} {
		letters, found := strings.CutPrefix(word, dashes)
		if first, _ := utf8.DecodeRuneInString(letters); !found || !unicode.Is(unicode.Latin, first) {
			continue
		}
		if dashes != "-" {
			dashes = "--"
		}
		return dashes + strings.ToLower(letters), true
	}
	return "", false
}
