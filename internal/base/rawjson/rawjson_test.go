package rawjson

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var flaws = map[string]string{
	"\"a\xffb\"":             "\"a\uFFFDb\"",
	`"\ud83d"`:               `"\ufffd"`,
	`"\ude00\ud83d\ude00"`:   `"\ufffd\ud83d\ude00"`,
	`{"\uD83Dx":"\\ud83d"}`:  `{"\ufffdx":"\\ud83d"}`,
	`[1e999, -1E+400, 1.0]`:  `[1e308, -1e308, 1.0]`,
	strings.Repeat("9", 400): "1e308",
	nested(maxDepth + 1):     strings.Repeat("[", maxDepth) + "null" + strings.Repeat("]", maxDepth),
	nested(1 << 16):          strings.Repeat("[", maxDepth) + "null" + strings.Repeat("]", maxDepth),
}

func TestRepairChangesOnlyTheFlaw(t *testing.T) {
	for flawed, want := range flaws {
		if verdict := Scan([]byte(flawed), nil); verdict != Flawed {
			t.Errorf("Scan(%.40q) = %v, want Flawed", flawed, verdict)
		}
		if got := string(Repair([]byte(flawed))); got != want {
			t.Errorf("Repair(%.40q) = %.60q, want %.60q", flawed, got, want)
		}
	}
	for _, fine := range []string{nested(maxDepth), `"\ud83d\ude00"`, `1e-999`, `12345678901234567890123`, `"\ufffd"`} {
		if verdict := Scan([]byte(fine), nil); verdict != Portable {
			t.Errorf("Scan(%.40q) = %v, want Portable", fine, verdict)
		}
	}
}

func TestEditsLeaveOtherBytesAlone(t *testing.T) {
	const document = `{ "n" : 1.0, "a":{"b":"<\u00e9>"}, "\u0069d":7, "N":2, "twice":1, "twice":2 }`
	v := Value(document)
	for got, want := range map[string]string{
		string(v.Get("id")):                       `7`,
		string(v.Get("n")):                        `1.0`,
		string(v.Get("twice")):                    `2`,
		v.Get("a", "b").Text():                    `<é>`,
		string(v.Get("a", "b", "c")):              ``,
		string(v.With(Encode("<x>"), "a", "b")):   strings.Replace(document, `"<\u00e9>"`, `"<x>"`, 1),
		string(v.With(Encode(true), "n", "deep")): strings.Replace(document, `1.0`, `{"deep":true}`, 1),
		string(v.With(Encode(3), "new")):          strings.Replace(document, ` }`, ` ,"new":3}`, 1),
		string(Value(`{ }`).With(Encode(3), "a")): `{ "a":3}`,
		string(v.Without("twice")):                `{"n" : 1.0,"a":{"b":"<\u00e9>"},"\u0069d":7,"N":2}`,
		Value(`"ab\u00e9cd"`).Opening(6):          "ab",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if string(v) != document {
		t.Errorf("the original became %s", v)
	}
}

func TestClipperCutsBetweenCharacters(t *testing.T) {
	for _, unit := range []string{"x", "é", `\n`, `\u00e9`, `\"`, `\\`} {
		for offset := range 6 {
			long := `{"a":"` + strings.Repeat("y", offset) + strings.Repeat(unit, clipAt+1) + `","id":5}`
			clipper := Clipper{Limit: 2 * clipAt}
			for piece := range slices.Chunk([]byte(long), 1001) {
				clipper.Add(piece)
			}
			kept := clipper.Result()
			if Scan(kept, nil) != Portable || string(kept.Get("id")) != "5" || !strings.HasSuffix(kept.Get("a").Text(), "too large to pass on]") {
				t.Fatalf("clipping many of %s after %d bytes gave …%s", unit, offset, kept[len(kept)-80:])
			}
		}
	}
}

// agreesWithGo is the property: the scanner accepts what encoding/json does,
// reads the same members, repairs all that it flags, and nothing here panics.
func agreesWithGo(t *testing.T, data []byte) {
	v := Value(bytes.TrimSpace(data))
	v.Get("a", "b")
	v.Opening(9)
	v.Without("a")
	LastObject(data)
	elements := slices.Collect(v.Elements())

	members := map[string]string{}
	verdict := Scan(data, func(key string, value Value) { members[key] = string(value) })
	if verdict == Flawed {
		if repaired := Repair(data); Scan(repaired, nil) != Portable || !json.Valid(repaired) || !utf8.Valid(repaired) {
			t.Fatalf("Repair(%q) = %q", data, repaired)
		}
		return
	}
	// Beyond 10,000 levels Go refuses what we call flawed, which returned above.
	if valid := json.Valid(data); valid != (verdict == Portable) {
		t.Fatalf("Scan(%q) = %v, but json.Valid says %v", data, verdict, valid)
	}
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) == nil && object != nil {
		for key, want := range object {
			if members[key] != string(want) || string(v.Get(key)) != string(want) {
				t.Fatalf("in %q, %q is %q and %q, want %q", data, key, members[key], v.Get(key), want)
			}
		}
		if edited := v.With(Encode(1), "a", "b"); !json.Valid(edited) || string(edited.Get("a", "b")) != "1" {
			t.Fatalf("editing %q gave %q", data, edited)
		}
		if start, end, _ := LastObject(slices.Concat([]byte(`{"junk\`), v)); start != 7 || end != 7+len(v) {
			t.Fatalf("LastObject misses %q", v)
		}
	}
	var array []json.RawMessage
	if json.Unmarshal(data, &array) == nil && !slices.EqualFunc(array, elements, func(a json.RawMessage, b Value) bool { return bytes.Equal(a, b) }) {
		t.Fatalf("the elements of %q are %q", data, elements)
	}
}

var fragments = strings.Fields(`{ } [ ] , : " \ "a" "b" "a": {"a": {"b":1} [1,2] 0 -1.5e3 1e999 01 - . true null "\ud83d" "\\" "\"" \u00 é "eight_or_more!#]^é ` + "\x1f \x7f")

func TestScannerAgreesWithGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		var data []byte
		for range random.IntN(7) {
			data = append(data, fragments[random.IntN(len(fragments))]...)
		}
		agreesWithGo(t, data)
		agreesWithGo(t, slices.Concat([]byte(`{"a":`), data, []byte(`}`)))
	}
}

func FuzzScan(f *testing.F) {
	f.Add([]byte(`{"a":{"b":[1,-2.5e3,"\u00e9\ud83d\ude00",null]},"c":true}`))
	f.Add([]byte(nested(maxDepth + 1)))
	for _, fragment := range fragments {
		f.Add([]byte(fragment))
	}
	f.Fuzz(agreesWithGo)
}
