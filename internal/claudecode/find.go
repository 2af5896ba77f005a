package claudecode

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
)

// SessionVariable names the conversation, in what Claude Code starts.
const SessionVariable = "CLAUDE_CODE_SESSION_ID"

// longestFolderName is where Claude Code cuts a name off and adds a hash.
const longestFolderName = 200

// FindTranscript returns the file that typed means, as a path or a session's id.
// Without either it is the calling conversation's, or else the latest in dir.
func FindTranscript(env environ.Env, dir, typed string) (string, error) {
	projects := filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(env.Home(), ".claude")), "projects")
	named := cmp.Or(env.TypedPath(typed), env.Get(SessionVariable))
	if named == "" {
		resolved, _ := filepath.EvalSymlinks(dir)
		for _, folder := range []string{dir, cmp.Or(resolved, dir), workspace.Root(dir)} {
			if path := newest(projects, folderPattern(folder)+"/*.jsonl"); path != "" {
				return path, nil
			}
		}
		return "", fmt.Errorf("%s has no conversation that was held in %s: run this where Claude Code ran, or name a transcript", projects, dir)
	}
	if info, err := os.Stat(named); err == nil && !info.IsDir() {
		return filepath.Abs(named)
	}
	// Only what could be a session's id is safe in a path.
	if isID, _ := regexp.MatchString(`^[\w-]{1,128}$`, named); !isID {
		return "", fmt.Errorf("there is no file %q: name a transcript in %s, or a session's id", named, projects)
	}
	if path := newest(projects, "*/"+strings.ToLower(named)+".jsonl"); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("%s has no conversation with the id %q: check the id, or name the transcript's file", projects, named)
}

// folderPattern matches the name of the folder with dir's transcripts.
func folderPattern(dir string) string {
	var name []byte
	for _, unit := range utf16.Encode([]rune(dir)) {
		if letter := unit | 0x20; (letter < 'a' || letter > 'z') && (unit < '0' || unit > '9') {
			unit = '-'
		}
		name = append(name, byte(unit))
	}
	if len(name) > longestFolderName {
		return string(name[:longestFolderName]) + "*"
	}
	return string(name)
}

// newest returns the match in root that was written last, or "".
func newest(root, pattern string) (path string) {
	names, _ := fs.Glob(os.DirFS(root), pattern)
	var latest time.Time
	for _, name := range names {
		match := filepath.Join(root, name)
		// Older releases keep subagents' transcripts beside their parent's.
		if info, err := os.Stat(match); err == nil && info.ModTime().After(latest) && !strings.HasPrefix(info.Name(), "agent-") {
			path, latest = match, info.ModTime()
		}
	}
	return path
}
