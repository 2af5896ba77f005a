package db

import (
	"errors"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/db/sqlite"
)

// sessions is what we keep of V2's sessions: nothing, for most of them.
type sessions struct {
	parents map[string]string // of subagents
	replies []work
}

// work is a job or a reply that goes on in a session.
type work struct {
	session string
	began   int64 // in Unix milliseconds
}

func readSessions(env environ.Env) (sessions, error) {
	return sqlite.Fold(Path(env), "session_v2", []string{"id", "parent_id", "time_suspended"}, func(s *sessions, row sqlite.Row) {
		if s.parents == nil {
			s.parents = map[string]string{}
		}
		if parent := row.Text(1); parent != "" {
			s.parents[row.Text(0)] = parent
		}
		if began, replying := row[2].(int64); replying {
			s.replies = append(s.replies, work{row.Text(0), began})
		}
	})
}

// Parents returns the parent of each of V2's subagent sessions.
func Parents(env environ.Env) (map[string]string, error) {
	s, err := readSessions(env)
	return s.parents, err
}

// IsReplying reports whether V2 is known to be replying in a session.
func IsReplying(env environ.Env, session string) bool {
	s, _ := readSessions(env)
	return slices.ContainsFunc(s.replies, func(w work) bool { return w.session == session })
}

// IsWorking reports whether root or a session below it has a job or is replying.
// What began before since is left over from a process that died, and a reply
// older than longestReply is taken to be stuck.
func IsWorking(env environ.Env, root string, since time.Time, longestReply time.Duration) (bool, error) {
	jobs, jobsErr := sqlite.Fold(Path(env), "job", []string{"session_id", "time_created"}, func(jobs *[]work, row sqlite.Row) {
		began, _ := row[1].(int64)
		*jobs = append(*jobs, work{row.Text(0), began})
	})
	s, err := readSessions(env)
	if err := errors.Join(jobsErr, err); err != nil {
		return false, err
	}
	replies := slices.DeleteFunc(s.replies, func(w work) bool { return time.Since(time.UnixMilli(w.began)) > longestReply })
	return slices.ContainsFunc(append(jobs, replies...), func(w work) bool {
		return w.began >= since.UnixMilli() && slices.Contains(Lineage(s.parents, w.session), root)
	}), nil
}

// Lineage returns a session and those above it, nearest first.
func Lineage(parents map[string]string, session string) (lineage []string) {
	for session != "" && !slices.Contains(lineage, session) { // A damaged table may hold a circle.
		lineage = append(lineage, session)
		session = parents[session]
	}
	return lineage
}
