// Package session works on the sessions that OpenCode stores, in the same way
// for both generations: it finds the latest, deletes, sets aside and imports them.
package session

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Listed is an entry of session/list.
type Listed struct {
	ID      string   `json:"sessionId"`
	Title   string   `json:"title"`
	Updated string   `json:"updatedAt"`
	Folders []string `json:"additionalDirectories"`
}

// A Page is a result of session/list, newest first.
type Page struct {
	Sessions []Listed `json:"sessions"`
	Next     string   `json:"nextCursor"`
}

// List returns a page of the sessions in dir. The cursor is "" for the first.
func List(ctx context.Context, p *opencode.Process, dir, cursor string) (page Page, err error) {
	params := struct {
		Cwd    string `json:"cwd"`
		Cursor string `json:"cursor,omitempty"`
	}{dir, cursor}
	err = p.Call(ctx, acp.MethodSessionList, params, &page)
	return page, err
}

// Latest returns the id of the session in dir that was used last, leaving out
// subagents' and those set aside. It is "" if there is none.
func Latest(ctx context.Context, p *opencode.Process, dir string) (string, error) {
	incomplete := p.AwaitMigration(ctx)
	latest, err := latestListed(ctx, p, dir)
	// A session that was used since the copying began is newer than any that is still missing.
	used, _ := time.Parse(time.RFC3339, latest.Updated)
	if err == nil && incomplete != nil && used.Before(p.MigrationBegan()) {
		return "", lang.Errorf("%w: name a session with --session, or start a new one", incomplete)
	}
	return latest.ID, err
}

func latestListed(ctx context.Context, p *opencode.Process, dir string) (Listed, error) {
	var subagents []string
	if p.Generation.Database.ListsSubagents {
		var err error
		if subagents, err = db.Subagents(p.Launcher.DatabaseEnv(p.CLI)); err != nil {
			p.Launcher.Log.Warn("cannot tell subagents' sessions from the user's", "error", err)
		}
	}
	for cursor := ""; ; {
		page, err := List(ctx, p, dir, cursor)
		if err != nil {
			return Listed{}, lang.Errorf("OpenCode could not list the sessions in %s: %w", dir, err)
		}
		for _, session := range page.Sessions {
			if !slices.Contains(subagents, session.ID) && !isAside(p.Launcher, session) {
				return session, nil
			}
		}
		if page.Next == "" {
			return Listed{}, nil
		}
		cursor = page.Next
	}
}

// Delete removes a session in dir from OpenCode's history.
func Delete(ctx context.Context, p *opencode.Process, dir, id string) error {
	err := p.DeleteSession(ctx, dir, id)
	if err == nil {
		PutBack(p.Launcher, id)
	}
	return err
}

// SetAside keeps a session from being any process's [Latest] until it is put
// back or deleted. If we are killed before that, it stays aside.
func SetAside(l *opencode.Launcher, id string) {
	if err := state.WriteFile(asideFile(l, id), nil); err != nil {
		l.Log.Warn("a job's session may be taken for the user's latest", "error", err)
	}
}

// PutBack undoes [SetAside], if that was called.
func PutBack(l *opencode.Launcher, id string) { _ = os.Remove(asideFile(l, id)) }

func asideFile(l *opencode.Launcher, id string) string {
	return filepath.Join(l.StateDir, "aside", fmt.Sprintf("%.12x", sha256.Sum256([]byte(id))))
}

func isAside(l *opencode.Launcher, session Listed) bool {
	_, probed := session.ProbedAt()
	_, err := os.Stat(asideFile(l, session.ID))
	return probed || err == nil
}

const probeMarkPrefix = product.Name + "-probe-"

// Marked returns the params of session/new for a throwaway session. They name a further folder, which
// need not exist, so that the session can be told from the user's and from other probes' without its id.
func Marked(dir string, asked time.Time) schema.OpenSession {
	params := schema.InDir(dir, "")
	mark, _ := filepath.Abs(fmt.Sprint("/", probeMarkPrefix, asked.UnixNano()))
	params.Folders = []string{mark}
	return params
}

// ProbedAt returns the time in the session's mark, if it is [Marked] and is
// as the probe left it. OpenCode's own --continue can make it the user's.
func (s Listed) ProbedAt() (asked time.Time, ok bool) {
	// An unused session's title ends with the time of its creation, which is also its last update.
	if len(s.Folders) != 1 || !strings.HasSuffix(s.Title, " "+s.Updated) {
		return time.Time{}, false
	}
	digits, marked := strings.CutPrefix(filepath.Base(s.Folders[0]), probeMarkPrefix)
	nanoseconds, err := strconv.ParseInt(digits, 10, 64)
	return time.Unix(0, nanoseconds), marked && err == nil
}
