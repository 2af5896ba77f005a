package live

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// longestDetail is in characters.
const longestDetail = 200

// calledTool matches a call in the code that the tool "execute" runs.
var calledTool = regexp.MustCompile(`\btools(\.\w+|\["[^"]+"\])+\(`)

// Detail returns the most telling argument of a tool call, on one short line.
// A path inside the workspace dir is given from there.
func Detail(tool string, input rawjson.Value, dir string) string {
	called := calledTool.FindAllString(input.Get("code").Opening(32*longestDetail), -1)
	if tool == "execute" && called != nil {
		names := strings.NewReplacer("tools.", "", `tools["`, "", `"]["`, ".", `["`, ".", `"]`, "", "(", "")
		return termtext.Brief(names.Replace(strings.Join(slices.Compact(called), ", ")), longestDetail)
	}
	for _, key := range detailKeys(tool) {
		detail := input.Get(key).Opening(32 * longestDetail)
		if key == "filePath" || key == "path" {
			if relative, err := filepath.Rel(dir, detail); err == nil && dir != "" && filepath.IsLocal(relative) {
				detail = relative
			}
		}
		if detail = termtext.Brief(detail, longestDetail); detail != "" {
			return detail
		}
	}
	return ""
}

func detailKeys(tool string) []string {
	switch strings.ToLower(tool) {
	case "read", "write", "edit":
		return []string{"filePath", "path"}
	case "bash", "shell":
		return []string{"description", "command"}
	case "skill":
		return []string{"name", "id"}
	case "glob", "grep":
		return []string{"pattern", "include", "path"}
	case "task", "subagent":
		return []string{"description", "subagent_type", "agent", "prompt"}
	}
	return []string{"description", "name", "filePath", "path", "pattern", "query", "url", "prompt", "command", "code"}
}
