package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// A table reads a TOML table key by key and collects its mistakes, each naming
// the file, the key and the mend. Decoding into a struct would ignore letter
// case, which Ora does not, and stop at the first mistake.
type table struct {
	prefix   string // the file's name and the keys that lead here
	values   map[string]any
	known    []string
	children []*table
	faults   []error
	// unreadable says why the file could not be read or parsed. It hides the faults.
	unreadable error
}

func parseTOML(file string, content []byte) *table {
	root := &table{prefix: file + ": "}
	root.unreadable = toml.Unmarshal(content, &root.values)
	if syntax, ok := errors.AsType[toml.ParseError](root.unreadable); ok {
		place := fmt.Sprintf("%s: line %d", file, syntax.Position.Line)
		if syntax.LastKey != "" {
			place += ", at " + syntax.LastKey
		}
		root.unreadable = fmt.Errorf(
			`%s: %s; write each key once, as key = "text" in straight quotes, and save as UTF-8`, place, syntax.Message)
	}
	return root
}

func (p project) readTOML(name string) *table {
	content, err := p.readText(name)
	if err != nil {
		return &table{unreadable: err}
	}
	return parseTOML(p.path(name), content)
}

func (t *table) faultf(key, format string, args ...any) {
	t.faults = append(t.faults, fmt.Errorf("%s%s %s", t.prefix, key, fmt.Sprintf(format, args...)))
}

// require records a mistake if key is absent.
func (t *table) require(key, example string) {
	if t.values[key] == nil {
		t.faultf(key, "is missing: add a line such as %s = %s", key, example)
	}
}

// lookUp returns key's value, if it is present and has the right type.
func lookUp[T any](t *table, key, mend string) (T, bool) {
	t.known = append(t.known, key)
	value, ok := t.values[key].(T)
	if !ok && t.values[key] != nil {
		t.faultf(key, "has the wrong type: %s", mend)
	}
	return value, ok
}

// A rule is what a text must be, in words that complete "use ...".
type rule struct {
	wanted string
	holds  func(string) bool
}

func oneOf(choices ...string) rule {
	return rule{`"` + strings.Join(choices, `" or "`) + `"`, func(s string) bool { return slices.Contains(choices, s) }}
}

// text returns the string at key, or "" if there is none.
func (t *table) text(key string, r rule) string {
	value, ok := lookUp[string](t, key, "write it in double quotes")
	if ok && !r.holds(value) {
		t.faultf(key, "cannot be %.80q: use %s", value, r.wanted)
	}
	return value
}

func (t *table) requiredText(key, example string, r rule) string {
	t.require(key, strconv.Quote(example))
	return t.text(key, r)
}

// number returns the integer at key, or 0 if there is none.
func (t *table) number(key string, choices ...int64) int64 {
	value, ok := lookUp[int64](t, key, "write a whole number, without quotes")
	if ok && !slices.Contains(choices, value) {
		t.faultf(key, "cannot be %d: use %s", value,
			strings.ReplaceAll(strings.Trim(fmt.Sprint(choices), "[]"), " ", " or "))
	}
	return value
}

// child returns the table at key, or nil if there is none.
func (t *table) child(key string) *table {
	values, ok := lookUp[map[string]any](t, key, "make it a table, headed ["+key+"]")
	if !ok {
		return nil
	}
	child := &table{prefix: t.prefix + key + ".", values: values}
	t.children = append(t.children, child)
	return child
}

// refuseUnknown makes a mistake of every key that nobody has read.
func (t *table) refuseUnknown() {
	for _, key := range slices.Sorted(maps.Keys(t.values)) {
		if !slices.Contains(t.known, key) {
			t.faultf(toml.Key{key}.String(), "is not a known key: remove it, or rename it to one of %s",
				strings.Join(t.known, ", "))
		}
	}
	for _, child := range t.children {
		child.refuseUnknown()
	}
}

// err returns every mistake found so far.
func (t *table) err() error {
	faults := slices.Clone(t.faults)
	for _, child := range t.children {
		faults = append(faults, child.err())
	}
	return cmp.Or(t.unreadable, errors.Join(faults...))
}

func encodeTOML(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(value)
	return text.Bytes(), err
}
