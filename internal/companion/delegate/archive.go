package delegate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	resultSuffix = ".md"
	// headBytes is more than all that stands before a result's answer.
	headBytes = 16 << 10
	// gitLimit is for the walk to the first commit of a very long history.
	gitLimit = 5 * time.Second
)

// plainName matches what may name a file of ours: a chat's id, or a commit's.
var plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w-]{0,127}$`) })

// archive holds the results, where the opencode-background-agents plugin kept
// its own. It finds a file by reading folders, so an id that someone asks for
// never becomes a path.
type archive struct{ launcher *opencode.Launcher }

// A resultFile is the path of a result.
type resultFile string

func (f resultFile) id() string   { return typedID(filepath.Base(string(f))) }
func (f resultFile) chat() string { return filepath.Base(filepath.Dir(string(f))) }

// read parses the first limit bytes of the file.
func (f resultFile) read(limit int64) (Delegation, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return Delegation{}, err
	}
	defer file.Close()
	text, unread := io.ReadAll(io.LimitReader(file, limit))
	d, err := parseResult(string(text))
	if err = errors.Join(unread, err); err != nil {
		return d, fmt.Errorf("%s cannot be read (%w): mend it, save it as UTF-8, or delete it", f, err)
	}
	d.ID, d.Chat, d.File = f.id(), f.chat(), string(f)
	return d, nil
}

func (a archive) root() string {
	return filepath.Join(a.launcher.Env.DataHome(), "opencode", "delegations")
}

// save files a delegation that worked in dir. Its id and chat have been checked.
func (a archive) save(d Delegation, dir string) error {
	path := filepath.Join(a.root(), a.projects(dir)[0], d.Chat, d.ID+resultSuffix)
	return state.WriteFile(path, []byte(d.Markdown()))
}

// files returns the results in scope. A chat's may be in several projects: a
// repository changes its name with its first commit.
func (a archive) files(scope Scope) []resultFile {
	projects := namesIn(a.root())
	if scope.Chat == "" && scope.Dir != "" {
		projects = a.projects(scope.Dir)
	}
	var files []resultFile
	for _, project := range projects {
		for _, chat := range namesIn(a.root(), project) {
			if scope.Chat != "" && chat != scope.Chat {
				continue
			}
			for _, name := range namesIn(a.root(), project, chat) {
				if strings.EqualFold(filepath.Ext(name), resultSuffix) && name[0] != '.' {
					files = append(files, resultFile(filepath.Join(a.root(), project, chat, name)))
				}
			}
		}
	}
	return files
}

func (a archive) find(scope Scope, id string) (resultFile, bool) {
	for _, file := range a.files(scope) {
		if file.id() == id {
			return file, true
		}
	}
	return "", false
}

func namesIn(path ...string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(path...)) // What is no folder holds nothing.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// projects returns the names that dir's project may have had, the present first.
// A repository goes by its first commit, which its clones and worktrees share.
// The old plugin may have chosen any of its roots.
func (a archive) projects(dir string) []string {
	names := a.rootCommits(dir)
	for _, path := range []string{workspace.Root(dir), dir} {
		sum := sha256.Sum256([]byte(path))
		names = append(names, hex.EncodeToString(sum[:8]))
	}
	return slices.Compact(names)
}

// rootCommits returns the oldest first: a stash or an orphan branch adds others.
func (a archive) rootCommits(dir string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), gitLimit)
	defer cancel()
	output, _, exit, err := proctree.Output(ctx, a.launcher.Spawner, proctree.Command{
		Path: "git", Args: []string{"rev-list", "--max-parents=0", "--all", "--date-order", "--reverse"},
		Dir: dir, Env: a.launcher.Env.Without("GIT_DIR").Without("GIT_WORK_TREE"),
	})
	if err != nil || exit.Code != 0 {
		return nil
	}
	return slices.DeleteFunc(strings.Fields(string(output)), func(commit string) bool { return !plainName().MatchString(commit) })
}
