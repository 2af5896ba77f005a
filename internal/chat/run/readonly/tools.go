package readonly

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

const (
	// longestAnswer, in bytes, keeps one call from filling a small model's context.
	longestAnswer = 24 << 10
	longestLine   = 1000
	largestFile   = 8 << 20
	searchLimit   = time.Minute
)

var errWithheld = errors.New("that may hold secrets, and is withheld: do without it")

// toolbox is the tools of a model that works in dir.
type toolbox struct {
	dir string
	// mirror is where OpenCode runs in dir's place, or nil.
	mirror *config.Mirror
	// policy fails until the rules are known.
	policy func() (*secrets.Policy, error)
}

// files is the workspace as one call sees it.
type files struct {
	*secrets.Policy
	toolbox
}

// resolve returns where a path of the model's leads, from the root.
func (f files) resolve(typed string) (string, error) { return f.Resolve(f.dir, f.mirror.Source(typed)) }

type readInput struct {
	Path   string `json:"path" jsonschema:"The file's path."`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line to read, counted from 1."`
	Limit  int    `json:"limit,omitempty" jsonschema:"How many lines to read."`
}

type grepInput struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression, in RE2 syntax."`
	Path    string `json:"path,omitempty" jsonschema:"A folder or file. Dependencies are skipped unless named."`
	Include string `json:"include,omitempty" jsonschema:"Only files that match this, such as *.{ts,tsx}."`
}

type globInput struct {
	Pattern string `json:"pattern" jsonschema:"Such as *.go or src/**/test_*.py."`
	Path    string `json:"path,omitempty" jsonschema:"The folder to look in."`
}

func read(ctx context.Context, f files, in readInput) (string, error) {
	name, err := f.resolve(in.Path)
	if err != nil {
		return "", err
	}
	if verdict, err := f.Judge(ctx, name); verdict == secrets.Withheld {
		return "", cmp.Or(err, errWithheld)
	}
	text, err := f.text(name)
	if err != nil {
		return "", err
	}
	if !utf8.ValidString(text) {
		var ok bool
		if text, ok = f.Decode(ctx, name, text); !ok {
			return "", errors.New("that file is not UTF-8, and git's attributes declare no encoding for it")
		}
	}
	if secret.HoldsKey(text) {
		return "", errWithheld
	}
	var answer listing
	first := max(in.Offset, 1)
	for number, line := range numbered(text) {
		if number >= first && (in.Limit > 0 && number-first >= in.Limit || !answer.add("%d: %s", number, line)) {
			return fmt.Sprintf("%s(There is more: go on with offset %d.)", answer.String(), number), nil
		}
	}
	return cmp.Or(answer.String(), "(There are no lines there.)"), nil
}

func grep(ctx context.Context, f files, in grepInput) (string, error) {
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", err
	}
	var answer listing
	err = f.walk(ctx, in.Path, in.Include, func(name string) bool {
		text, _ := f.text(name) // Skip binary and unreadable files.
		holdsKey := sync.OnceValue(func() bool { return secret.HoldsKey(text) })
		for number, line := range numbered(text) {
			if pattern.MatchString(line) && !holdsKey() && !answer.add("%s:%d: %s", f.shown(name), number, line) {
				return false
			}
		}
		return true
	})
	return answer.matches(), err
}

func glob(ctx context.Context, f files, in globInput) (string, error) {
	var answer listing
	err := f.walk(ctx, in.Path, in.Pattern, func(name string) bool { return answer.add("%s", f.shown(name)) })
	return answer.matches(), err
}

// walk visits the regular files from start that match a pattern and are not withheld, while visit returns true.
func (f files) walk(ctx context.Context, start, pattern string, visit func(name string) bool) error {
	start, err := f.resolve(start)
	if err != nil {
		return err
	}
	pattern = strings.TrimPrefix(cmp.Or(pattern, "*"), "./")
	if !doublestar.ValidatePattern(pattern) {
		return doublestar.ErrBadPattern
	}
	within, err := f.JudgeFolder(ctx, start)
	if within == secrets.Withheld {
		return cmp.Or(err, errWithheld)
	}
	return fs.WalkDir(os.DirFS(f.Root), start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || ctx.Err() != nil: // What cannot be read is passed over.
			return ctx.Err()
		case entry.IsDir():
			if verdict, _ := f.JudgeFolder(ctx, name); verdict < within {
				return fs.SkipDir
			}
		case entry.Type().IsRegular() && doublestar.MatchUnvalidated("**/"+pattern, name):
			if verdict, _ := f.Judge(ctx, name); verdict != secrets.Withheld && !visit(name) {
				return fs.SkipAll
			}
		}
		return nil
	})
}

func (f files) text(name string) (string, error) {
	file := filepath.Join(f.Root, name)
	switch info, err := os.Lstat(file); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("that is no file: list a folder with glob")
	case info.Size() > largestFile:
		return "", errors.New("that file is too large to read")
	}
	content, err := os.ReadFile(file)
	if bytes.IndexByte(content, 0) >= 0 {
		return "", errors.New("that file is not text")
	}
	return string(content), err
}

// shown returns a path that the model can give back.
func (f files) shown(name string) string {
	if filepath.Clean(f.dir) == f.Root {
		return name
	}
	return filepath.Join(f.Root, name)
}

func numbered(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if !yield(number, strings.TrimRight(line, "\r\n")) {
				return
			}
		}
	}
}

// listing is an answer of bounded size.
type listing struct {
	strings.Builder
	full bool
}

// add adds a line, if there is room.
func (l *listing) add(format string, args ...any) bool {
	l.full = l.Len() >= longestAnswer
	if !l.full {
		l.WriteString(termtext.Shorten(fmt.Sprintf(format, args...), longestLine) + "\n")
	}
	return !l.full
}

func (l *listing) matches() string {
	if l.full {
		return l.String() + "(There are more: narrow the search.)"
	}
	return cmp.Or(l.String(), "(Nothing matches.)")
}
