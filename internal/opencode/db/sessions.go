package db

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/db/sqlite"
)

// Parents returns the parent of each of V2's subagent sessions.
func Parents(env environ.Env) (map[string]string, error) {
	rows, err := sqlite.Select(Path(env), "session_v2", "id", "parent_id")
	parents := map[string]string{}
	for _, row := range rows {
		if row[1] != nil {
			parents[fmt.Sprint(row[0])] = fmt.Sprint(row[1])
		}
	}
	return parents, err
}

// IsWorking reports whether root or a session below it has a job or is
// replying. What began before since is left over from a process that died.
func IsWorking(env environ.Env, root string, since time.Time, longestReply time.Duration) (bool, error) {
	jobs, jobsErr := sqlite.Select(Path(env), "job", "session_id", "time_created")
	sessions, err := sqlite.Select(Path(env), "session_v2", "id", "time_suspended", "parent_id")
	if err = errors.Join(jobsErr, err); err != nil {
		return false, err
	}
	parents := map[string]string{}
	for _, row := range sessions {
		id, _ := row[0].(string)
		parents[id], _ = row[2].(string)
	}
	anyBegan := func(rows []sqlite.Row, after int64) bool {
		for _, row := range rows {
			session, _ := row[0].(string)
			if began, _ := row[1].(int64); began >= after && descends(session, root, parents) {
				return true
			}
		}
		return false
	}
	return anyBegan(jobs, since.UnixMilli()) || anyBegan(sessions, max(since.UnixMilli(), time.Now().Add(-longestReply).UnixMilli())), nil
}

// IsReplying reports whether V2 is replying in a session.
func IsReplying(env environ.Env, session string) bool {
	sessions, _ := sqlite.Select(Path(env), "session_v2", "id", "time_suspended") // The watcher logs a failure.
	return slices.ContainsFunc(sessions, func(row sqlite.Row) bool { return row[0] == session && row[1] != nil })
}

func descends(session, root string, parents map[string]string) bool {
	for steps := len(parents); session != root && session != "" && steps > 0; steps-- {
		session = parents[session]
	}
	return session == root
}
