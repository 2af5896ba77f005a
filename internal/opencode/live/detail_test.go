package live_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

func TestDetail(t *testing.T) {
	dir := t.TempDir()
	beside := filepath.Join(dir+"2", "b.go")
	for _, c := range []struct {
		tool  string
		input map[string]any
		want  string
	}{
		{"read", map[string]any{"filePath": filepath.Join(dir, "a.go")}, "a.go"},
		{"edit", map[string]any{"path": beside, "description": "no"}, beside},
		{"shell", map[string]any{"description": " ", "command": "npm\ntest"}, "npm test"},
		{"bash", map[string]any{"description": "Run the tests", "command": "npm test"}, "Run the tests"},
		{"grep", map[string]any{"path": "src", "pattern": "a.b"}, "a.b"},
		{"webfetch", map[string]any{"name": 7, "url": strings.Repeat("é", 300)}, strings.Repeat("é", 199) + "…"},
		{"todowrite", map[string]any{"todos": []string{"x"}}, ""},
	} {
		if got := live.Detail(c.tool, rawjson.Encode(c.input), dir); got != c.want {
			t.Errorf("the detail of %s %v is %q, want %q", c.tool, c.input, got, c.want)
		}
	}
}
