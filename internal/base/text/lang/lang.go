// Package lang puts what we say to a person into their language.
package lang

import "fmt"

// Sprintf is [fmt.Sprintf] for words that a person reads.
func Sprintf(format string, args ...any) string { return fmt.Sprintf(format, args...) }

// Errorf is [fmt.Errorf] for words that a person reads.
func Errorf(format string, args ...any) error { return fmt.Errorf(format, args...) }
