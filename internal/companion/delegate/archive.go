package delegate

import (
	"cmp"
	"context"
	"crypto/sha256"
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
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/workspace"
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
		return d, lang.Errorf("%s cannot be read (%w): mend it, save it as UTF-8, or delete it", f, err)
	}
	d.ID = f.id()
	d.Chat = f.chat()
	d.File = string(f)
	return d, nil
}

// root holds the results, where the opencode-background-agents plugin kept its own. A file is
// found by reading folders, so an id that someone asks for never becomes a path.
func (s service) root() string {
	return filepath.Join(s.launcher.Env.DataHome(), "opencode", "delegations")
}

// finish writes a job's result, unless the worker wrote it just before dying. Its id and chat have been checked.
func (s service) finish(j *job.Job, output string) error {
	chat := j.Scope.Conversation
	if _, filed := s.find(Scope{Chat: chat}, j.ID); filed {
		return nil
	}
	path := filepath.Join(s.root(), s.projects(detailsOf(*j).Dir)[0], chat, j.ID+resultSuffix)
	return state.WriteFile(path, []byte(fromJob(*j, output).Markdown()))
}

// files returns the results in scope. A chat's may be in several projects: a
// repository changes its name with its first commit.
func (s service) files(scope Scope) []resultFile {
	projects := namesIn(s.root())
	if scope.Chat == "" && scope.Dir != "" {
		projects = s.projects(scope.Dir)
	}
	var files []resultFile
	for _, project := range projects {
		for _, chat := range namesIn(s.root(), project) {
			if scope.Chat != "" && chat != scope.Chat {
				continue
			}
			for _, name := range namesIn(s.root(), project, chat) {
				if strings.EqualFold(filepath.Ext(name), resultSuffix) && name[0] != '.' {
					files = append(files, resultFile(filepath.Join(s.root(), project, chat, name)))
				}
			}
		}
	}
	return files
}

func (s service) find(scope Scope, id string) (resultFile, bool) {
	for _, file := range s.files(scope) {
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
func (s service) projects(dir string) []string {
	names := s.rootCommits(dir)
	for _, path := range []string{workspace.Root(dir), dir} {
		names = append(names, fmt.Sprintf("%.8x", sha256.Sum256([]byte(path))))
	}
	return slices.Compact(names)
}

// rootCommits returns the oldest first: a stash or an orphan branch adds others.
func (s service) rootCommits(dir string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), gitLimit)
	defer cancel()
	r, err := s.launcher.Git(ctx, dir)
	if err != nil {
		return nil
	}
	output, _ := r.Run(ctx, "rev-list", "--max-parents=0", "--all", "--date-order", "--reverse") // There may be none.
	return slices.DeleteFunc(strings.Fields(output), func(commit string) bool {
		return !plainName().MatchString(commit)
	})
}

const (
	longestTitle   = 60
	longestSummary = 150
	longestError   = 1000

	// These are as in the files of the opencode-background-agents plugin.
	timeLayout    = "2006-01-02T15:04:05.000Z"
	noValue       = "N/A"
	timeoutMarker = "[TIMEOUT REACHED]"
)

var errNoResult = lang.Errorf("it lacks the **Status:** line and the --- rule of a delegation's result")

// Markdown returns the delegation as its file holds it.
func (d Delegation) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n\n%s\n\n", d.Title, cmp.Or(d.Summary, "(No answer)"))
	label := func(name, value string) {
		fmt.Fprintf(&text, "**%s:** %s\n", name, cmp.Or(termtext.Line(value), noValue))
	}
	label("ID", d.ID)
	label("Agent", d.Agent)
	label("Status", string(d.Status))
	label("Session", d.Session)
	label("Started", timeText(d.Started))
	label("Completed", timeText(d.Completed))
	if d.Error != "" {
		label("Error", d.Error)
	}
	if d.StopReason != "" {
		label("Stopped", d.StopReason)
	}
	fmt.Fprintf(&text, "\n---\n\n%s\n", d.Answer)
	return text.String()
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(timeLayout)
}

// labelsAndRule matches the end of a result's head. A rule alone would not do:
// the old plugin's summaries may hold one.
var labelsAndRule = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)((?:^[ \t]*\*\*\w+:\*\*.*\n\s*)+)^---[ \t]*$`)
})

// parseResult reads what [Delegation.Markdown] or the old plugin wrote. The id
// and the chat are not in it: the file's place says those.
func parseResult(text string) (Delegation, error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for _, found := range labelsAndRule().FindAllStringSubmatchIndex(text, 4) {
		labels := map[string]string{}
		for line := range strings.Lines(text[found[2]:found[3]]) {
			name, value, ok := strings.Cut(strings.Trim(line, "* \t"), ":**")
			if ok && strings.TrimSpace(value) != noValue {
				labels[strings.ToLower(name)] = termtext.Line(value)
			}
		}
		if labels["status"] == "" {
			continue
		}
		title, summary, _ := strings.Cut(strings.TrimSpace(text[:found[0]]), "\n")
		d := Delegation{
			Title: termtext.Line(strings.TrimLeft(title, "#")), Summary: termtext.Line(summary),
			Agent:   labels["agent"],
			Status:  Status(strings.ToLower(labels["status"])),
			Session: labels["session"],
			Error:   labels["error"],
			Answer:  strings.Trim(text[found[1]:], "\n"), StopReason: labels["stopped"],
		}
		d.Partial = d.isPartial()
		d.Started, _ = time.Parse(time.RFC3339, labels["started"]) // A result can do without its times.
		d.Completed, _ = time.Parse(time.RFC3339, labels["completed"])
		return d, nil
	}
	return Delegation{}, errNoResult
}

// describe returns the heading that an answer opens with, if any, and the first
// words after that.
func describe(answer string) (title, summary string) {
	answer = strings.TrimSpace(answer)
	if first, rest, _ := strings.Cut(answer, "\n"); strings.HasPrefix(strings.TrimLeft(first, "#"), " ") {
		title = opening(first, longestTitle)
		answer = rest
	}
	return title, opening(answer, longestSummary)
}

// bold leaves alone the stars of src/**/*.go and of **kwargs.
var bold = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|\s)\*\*([^\s*/][^*]*)\*\*\B`) })

// opening returns the first words of Markdown on one line. It drops the marks
// that begin a line, so the outcome is never a heading, a rule or a label.
func opening(markdown string, limit int) string {
	var words string
	for line := range strings.Lines(markdown) {
		if len(words) > 4*limit {
			break
		}
		line = termtext.Line(bold().ReplaceAllString(line, "$1$2"))
		if !strings.HasPrefix(line, "```") {
			words += " " + strings.TrimLeft(line, "#>*-=~ ")
		}
	}
	return termtext.Brief(words, limit)
}
