package rawjson

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
)

// Value is the text of one JSON value, or nil for one that is absent. Its
// methods do not validate, and read a truncated object as far as it goes.
type Value []byte

// Encode returns v as compact JSON, with <, > and & left as they are. A Value
// or json.RawMessage is returned untouched. Encode panics on a type that JSON
// cannot hold.
func Encode(v any) Value {
	switch v := v.(type) {
	case Value:
		return v
	case json.RawMessage:
		return Value(v)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return len(v) > 0 && v[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return len(v) > 0 && v[0] == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return len(v) > 1 && v[0] == '"' }

// IsNumber reports whether v is a number.
func (v Value) IsNumber() bool { return len(v) > 0 && (v[0] == '-' || '0' <= v[0] && v[0] <= '9') }

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return len(v) == 0 || v[0] == 'n' }

// Text returns the string that v holds, or "" if it holds something else.
func (v Value) Text() string {
	if !v.IsString() {
		return ""
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	var text string
	_ = json.Unmarshal(v, &text) // A broken string reads as "".
	return text
}

// Opening returns the string that v holds, as far as its first n bytes of JSON
// go, without decoding the rest.
func (v Value) Opening(n int) string {
	if !v.IsString() || len(v) <= n {
		return v.Text()
	}
	// The cut may fall inside an escape, which is six bytes at most.
	for end := n; end > max(n-6, 1); end-- {
		if text := append(v[:end:end], '"').Text(); text != "" && !escaped(v, end) {
			return text
		}
	}
	return ""
}

// Elements yields the elements of an array, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for at := 0; v.IsArray() && at < len(v) && (at == 0 || v[at] == ','); {
			start := skipSpace(v, at+1)
			end := skipValue(v, start)
			if end == start || !yield(v[start:end:end]) {
				return
			}
			at = skipSpace(v, end)
		}
	}
}

// Get follows keys through nested objects.
func (v Value) Get(keys ...string) Value {
	_, found := v.Find(keys...)
	return found
}

// Find is [Value.Get], and also returns the offset in v of what it found.
func (v Value) Find(keys ...string) (offset int, found Value) {
	for _, key := range keys {
		m, ok := v.member(key)
		if !ok {
			return 0, nil
		}
		offset += m.value
		v = v[m.value:m.end:m.end]
	}
	return offset, v
}

// With returns a copy of v that has value under keys. Objects on the way are
// created as needed, in place of anything that is not one.
func (v Value) With(value Value, keys ...string) Value {
	if len(keys) == 0 {
		return value
	}
	if !v.IsObject() {
		v = Value("{}")
	}
	if m, ok := v.member(keys[0]); ok {
		return slices.Concat(v[:m.value], v[m.value:m.end].With(value, keys[1:]...), v[m.end:])
	}
	closer := len(v) - 1
	var comma Value
	if skipSpace(v, 1) < closer {
		comma = Value(",")
	}
	return slices.Concat(v[:closer], comma, Encode(keys[0]), Value(":"),
		Value(nil).With(value, keys[1:]...), v[closer:])
}

// Without returns a copy of the object v that has no member named key.
func (v Value) Without(key string) Value {
	out := append(make(Value, 0, len(v)), '{')
	for m, ok := v.memberAt(1); ok; m, ok = v.memberAt(m.end) {
		if !v.named(m, key) {
			out = append(append(out, v[m.key:m.end]...), ',')
		}
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

type span struct{ key, keyEnd, value, end int }

func (v Value) member(key string) (last span, found bool) {
	if !v.IsObject() {
		return last, false
	}
	for m, ok := v.memberAt(1); ok; m, ok = v.memberAt(m.end) {
		if v.named(m, key) {
			last = m
			found = true
		}
	}
	return last, found
}

func (v Value) named(m span, key string) bool {
	name := v[m.key+1 : m.keyEnd-1]
	return string(name) == key || bytes.IndexByte(name, '\\') >= 0 && v[m.key:m.keyEnd].Text() == key
}

func (v Value) memberAt(at int) (m span, ok bool) {
	at = skipSpace(v, at)
	if at < len(v) && v[at] == ',' {
		at = skipSpace(v, at+1)
	}
	if at >= len(v) || v[at] != '"' {
		return m, false
	}
	m.key = at
	m.keyEnd = skipString(v, at)
	at = skipSpace(v, m.keyEnd)
	if at >= len(v) || v[at] != ':' {
		return m, false
	}
	m.value = skipSpace(v, at+1)
	m.end = skipValue(v, m.value)
	return m, m.end > m.value
}

func skipSpace(data []byte, at int) int {
	for at < len(data) && isSpace(data[at]) {
		at++
	}
	return at
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipString(data []byte, at int) int {
	for {
		quote := bytes.IndexByte(data[at+1:], '"')
		if quote < 0 {
			return len(data)
		}
		at += quote + 1
		if !escaped(data, at) {
			return at + 1
		}
	}
}

// escaped reports whether an odd number of backslashes comes before data[at].
func escaped(data []byte, at int) bool {
	start := at
	for start > 0 && data[start-1] == '\\' {
		start--
	}
	return (at-start)%2 == 1
}

func skipValue(data []byte, at int) int {
	for depth := 0; at < len(data); {
		switch c := data[at]; {
		case c == '"':
			at = skipString(data, at)
		case c == '{' || c == '[':
			at++
			depth++
		case depth == 0 && (c == '}' || c == ']' || c == ',' || isSpace(c)):
			return at
		case c == '}' || c == ']':
			at++
			depth--
		default:
			at++
			continue
		}
		if depth == 0 {
			break
		}
	}
	return at
}

// LastObject finds what may be the last object in data by matching braces from
// the end, where whatever came before it cannot confuse the count.
func LastObject(data []byte) (start, end int, ok bool) {
	end = bytes.LastIndexByte(data, '}') + 1
	depth := 0
	quoted := false
	for start = end - 1; start >= 0; start-- {
		switch c := data[start]; {
		case c == '"' && (!quoted || !escaped(data, start)):
			quoted = !quoted
		case quoted:
		case c == '}':
			depth++
		case c == '{':
			depth--
			if depth == 0 {
				return start, end, true
			}
		}
	}
	return 0, 0, false
}
