package opencode

import (
	"context"
	"fmt"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/db/sqlite"
)

// sessionRules is what a generation's session/list leaves unsaid.
type sessionRules interface {
	// listedSubagents returns the listed sessions that are subagents', with their parents.
	listedSubagents(env environ.Env) (map[string]string, error)
}

// sessionPage is a result of session/list.
type sessionPage struct {
	Sessions []listedSession `json:"sessions"`
	Next     string          `json:"nextCursor"`
}

type listedSession struct {
	ID      string   `json:"sessionId"`
	Title   string   `json:"title"`
	Updated string   `json:"updatedAt"`
	Folders []string `json:"additionalDirectories"`
}

// LatestSession returns the id of the session in dir that was used last, leaving
// out subagents' and those set aside. It is "" if there is none.
func (p *Process) LatestSession(ctx context.Context, dir string) (string, error) {
	subagents, err := p.gen.listedSubagents(p.launcher.Env)
	if err != nil {
		p.launcher.Log.Warn("cannot tell subagents' sessions from the user's", "error", err)
	}
	for params := map[string]string{"cwd": dir}; ; {
		var newestFirst sessionPage
		if err := p.Call(ctx, acp.MethodSessionList, params, &newestFirst); err != nil {
			return "", fmt.Errorf("OpenCode could not list the sessions in %s: %w", dir, err)
		}
		for _, session := range newestFirst.Sessions {
			if subagents[session.ID] == "" && !p.launcher.isAside(session) {
				return session.ID, nil
			}
		}
		if params["cursor"] = newestFirst.Next; newestFirst.Next == "" {
			return "", nil
		}
	}
}

// DeleteSession removes a session in dir from OpenCode's history.
func (p *Process) DeleteSession(ctx context.Context, dir, session string) (err error) {
	if p.Offers("delete") {
		err = p.Call(ctx, acp.MethodSessionDelete, schema.SessionRef{SessionID: session}, nil)
	} else {
		err = p.gen.deleteSession(ctx, dir, session)
	}
	if err == nil {
		p.PutBack(session)
	}
	return err
}

func (*v1) listedSubagents(environ.Env) (map[string]string, error) { return nil, nil }

func (*v2) listedSubagents(env environ.Env) (map[string]string, error) { return v2Parents(env) }

// v2Parents returns the parent of each subagent's session.
func v2Parents(env environ.Env) (map[string]string, error) {
	rows, err := sqlite.Select(userDatabase(env), "session_v2", "id", "parent_id")
	parents := map[string]string{}
	for _, row := range rows {
		if row[1] != nil {
			parents[fmt.Sprint(row[0])] = fmt.Sprint(row[1])
		}
	}
	return parents, err
}
