package contract_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

var promise = flag.Bool("promise", false, "add what the programs offer today to testdata/promised")

// wantPromised checks that every line of testdata/promised/NAME.txt is on offer.
func wantPromised(t *testing.T, name string, offered []string) {
	t.Helper()
	file := filepath.Join("testdata", "promised", name+".txt")
	promised := strings.FieldsFunc(read(t, file), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			t.Errorf("%s promises what is gone or changed: %s", file, line)
		}
	}
	if *promise {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, offered))))
		testenv.Check(t, os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	}
}

var index = regexp.MustCompile(`\[\d+\]`)

// shape lists the keys of a JSON text with their types, each after the label, as
// in "status .jobs[].id string".
func shape(t *testing.T, label, text string) (lines []string) {
	t.Helper()
	for path, value := range values(t, text) {
		lines = append(lines, label+" "+index.ReplaceAllString(path, "[]")+" "+typeOf(value))
	}
	return lines
}

// wantAll checks that today's JSON text has every value of the release's, in the
// same place.
func wantAll(t *testing.T, what, today, release string) {
	t.Helper()
	have, want := values(t, today), values(t, release)
	for _, path := range slices.Sorted(maps.Keys(want)) {
		kind := typeOf(want[path])
		exact := kind != "object" && kind != "array"
		if typeOf(have[path]) != kind || exact && have[path] != want[path] {
			t.Errorf("%s: %s is %#v, and in the release %#v", what, path, have[path], want[path])
		}
	}
}

// values returns every value inside a JSON text, by a path such as .jobs[0].id.
func values(t *testing.T, text string) map[string]any {
	t.Helper()
	found := map[string]any{}
	var visit func(path string, value any)
	visit = func(path string, value any) {
		found[path] = value
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				visit(path+"."+key, member)
			}
		case []any:
			for i, element := range value {
				visit(fmt.Sprintf("%s[%d]", path, i), element)
			}
		}
	}
	visit("", decode[any](t, text))
	delete(found, "")
	return found
}

func typeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "boolean"
	}
	return "null"
}
