// Package journal records what a chat's tool calls do to files, and takes that back. Each chat has one folder:
//
//	journals/HASH/calls/TIME.json   a [Call], named by when it began
//	journals/HASH/contents-1.pack   the files before and after each call
//	journals/HASH/undo.json         the [History] of /undo and /redo
//
// It knows nothing of turns. The calls of a turn are those between its prompt and the next.
package journal

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

// Journals are removed when they have not been written to for some time, or to make room.
const (
	KeptFor  = 30 * 24 * time.Hour
	MaxBytes = 1 << 30
)

// longestCall is how long a call without an end is taken to have run. It may have been killed.
const longestCall = time.Hour

// Call is what one tool call has done.
type Call struct {
	Job   Job       `json:"job,omitzero"`
	Began time.Time `json:"began"`
	// Since is when the files were looked at before it, which may be a little earlier.
	Since time.Time `json:"since"`
	// Ended is zero while the call runs, and after a kill. An edit's changes then have no After.
	Ended time.Time `json:"ended,omitzero"`
	// Root is the top of the tree that was looked at for a command. It is "" for any other call.
	Root    workspace.Path `json:"root,omitempty"`
	Changes []Change       `json:"changes,omitempty"`
	// Heads has what was checked out before the call: in the workspace's repository, and in any other
	// where the call has changed that.
	Heads []Head `json:"heads,omitempty"`
	// Gap says why Changes may not be all, or is "".
	Gap string `json:"gap,omitempty"`
}

// Job names one that a chat has begun. It is zero for the chat's own calls.
type Job struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Began is in Unix milliseconds.
	Began int64 `json:"began"`
}

// Head is that of the repository at Root.
type Head struct {
	Root workspace.Path `json:"root"`
	checkpoint.Head
}

// Change is one that was seen during a call.
type Change struct {
	checkpoint.Change
	Evidence Evidence `json:"evidence"`
}

// Evidence says how sure it is that a call has made a change, and not somebody else meanwhile.
type Evidence int

// The kinds of evidence, weakest first.
const (
	// Meanwhile means only that the file changed while the call ran.
	Meanwhile Evidence = iota
	// Brief means that the command was over too soon for anybody else to be likely.
	Brief
	// Named means that the command names the file.
	Named
	// Edited means that the file was the target of an editing tool which succeeded.
	Edited
)

func (c Call) end() time.Time {
	if c.Ended.IsZero() {
		return c.Began.Add(longestCall)
	}
	return c.Ended
}

// Journal is one chat's.
type Journal struct{ folder string }

// Open returns the journal of a session. It touches no file.
func Open(stateDir, session string) Journal {
	return Journal{filepath.Join(stateDir, "journals", fmt.Sprintf("%.12x", sha256.Sum256([]byte(session))))}
}

// Prune keeps all journals within [KeptFor] and [MaxBytes].
func Prune(stateDir string) {
	state.PruneToSize(filepath.Join(stateDir, "journals"), KeptFor, MaxBytes)
}

func (j Journal) callFile(name string) state.File[Call] {
	return state.File[Call]{Path: filepath.Join(j.folder, "calls", name), Format: 1}
}

func (j Journal) save(c Call) error {
	now := time.Now()
	_ = os.Chtimes(j.folder, now, now) // Prune goes by this time. A folder that is yet to be made gets it too.
	return j.callFile(fmt.Sprint(c.Began.UnixNano(), ".json")).Save(c)
}

// BeginJob makes a job a turn of the chat's, even if it changes nothing. Gap is that of [Call].
func (j Journal) BeginJob(job Job, gap string) error {
	now := time.Now()
	return j.save(Call{Job: job, Began: now, Since: now, Ended: now, Gap: gap})
}

// Calls returns those that began between two times, oldest first.
func (j Journal) Calls(from, to time.Time) (calls []Call, err error) {
	entries, _ := os.ReadDir(filepath.Join(j.folder, "calls")) // There need be none.
	for _, entry := range entries {
		nanoseconds, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ".json"), 10, 64)
		if began := time.Unix(0, nanoseconds); err != nil || began.Before(from) || began.After(to) {
			continue
		}
		call, err := j.callFile(entry.Name()).Load()
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// others returns the calls of all other chats and jobs that ran between two times. Job is the asker's own.
func (j Journal) others(job Job, from, to time.Time) (others []Call) {
	all := filepath.Dir(j.folder)
	entries, _ := os.ReadDir(all)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.ModTime().Before(from.Add(-longestCall)) {
			continue
		}
		other := Journal{filepath.Join(all, entry.Name())}
		calls, _ := other.Calls(from.Add(-longestCall), to) // Its own chat hears of the damage.
		for _, call := range calls {
			if (other != j || call.Job != job) && call.end().After(from) {
				others = append(others, call)
			}
		}
	}
	return others
}
