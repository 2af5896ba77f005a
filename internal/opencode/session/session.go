// Package session works on the sessions that OpenCode stores, in the same way
// for both generations: it finds the latest, deletes, sets aside and imports them.
package session

import (
	"context"
	"fmt"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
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
	subagents, err := p.Generation.Database.ListedSubagents(p.Launcher.Env)
	if err != nil {
		p.Launcher.Log.Warn("cannot tell subagents' sessions from the user's", "error", err)
	}
	for cursor := ""; ; {
		page, err := List(ctx, p, dir, cursor)
		if err != nil {
			return "", fmt.Errorf("OpenCode could not list the sessions in %s: %w", dir, err)
		}
		for _, session := range page.Sessions {
			if subagents[session.ID] == "" && !isAside(p.Launcher, session) {
				return session.ID, nil
			}
		}
		if page.Next == "" {
			return "", nil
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
