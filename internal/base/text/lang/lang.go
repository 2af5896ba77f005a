// Package lang puts what we say to a person into their language, which is one for the whole process.
//
// A message is an English format, by which a test finds it and gettext looks it up in zh-CN.po.
// An error stays English, for logs and for programs, until it is shown through [Text] or [Sprintf].
package lang

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leonelquinteros/gotext"
)

// Language is one that we speak.
type Language string

// The languages, as the setting names them.
const (
	English Language = "en"
	Chinese Language = "zh-CN"
)

var current atomic.Value

// Current is English until [Set] is called.
func Current() Language {
	language, _ := current.Load().(Language)
	return cmp.Or(language, English)
}

// Set changes the language.
func Set(language Language) { current.Store(language) }

//go:embed zh-CN.po
var chinesePo []byte

var chinese = sync.OnceValue(func() map[string]*gotext.Translation {
	po := gotext.NewPo()
	po.Parse(chinesePo)
	return po.GetDomain().GetTranslations()
})

// Translate returns a message that has been marked with [Mark].
func Translate(message string) string {
	if Current() == English {
		return message
	}
	if translation := chinese()[message]; translation != nil && message != "" {
		return translation.Get()
	}
	return message
}

// Mark returns a message as it is, for a table that is made before the language is known.
func Mark(message string) string { return message }

// Sprintf is [fmt.Sprintf] for words that a person reads.
func Sprintf(format string, args ...any) string {
	if Current() == English {
		return fmt.Sprintf(format, args...)
	}
	return translated(format, args)
}

func translated(format string, args []any) string {
	args = slices.Clone(args)
	for i, arg := range args {
		if err, ok := arg.(error); ok {
			args[i] = errors.New(Text(err))
		}
	}
	return fmt.Errorf(Translate(format), args...).Error() // Only Errorf knows %w.
}

// Errorf is [fmt.Errorf] for words that a person may come to read.
func Errorf(format string, args ...any) error {
	return &message{fmt.Errorf(format, args...), format, args}
}

type message struct {
	english error
	format  string
	args    []any
}

func (m *message) Error() string { return m.english.Error() }
func (m *message) Unwrap() error { return m.english }

// Worded is an error type whose text is that of an error from [Errorf].
type Worded interface{ Words() error }

// Text returns an error in the user's language. What others have worded stays as it is.
func Text(err error) string {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // Each layer has words of its own.
	case *message:
		return translated(err.format, err.args)
	case Worded:
		return Text(err.Words())
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	}
	text := err.Error()
	for _, cause := range causes {
		if cause != nil {
			text = strings.Replace(text, cause.Error(), Text(cause), 1)
		}
	}
	return text
}
