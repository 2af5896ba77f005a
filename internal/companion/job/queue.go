package job

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

const (
	maxJobsVariable = "ORA_OPENCODE_MAX_JOBS"
	// defaultMaxJobs is low because a job may need an OpenCode of its own, of up to 500 MB.
	defaultMaxJobs = "3"
	// maxQueued bounds the jobs that wait, each with a small process.
	maxQueued = 100
)

// maxJobs returns how many jobs may run at once.
func (s *Store) maxJobs() (int, error) {
	text := cmp.Or(strings.TrimSpace(s.env.Get(maxJobsVariable)), defaultMaxJobs)
	maxJobs, err := strconv.Atoi(text)
	if err != nil || maxJobs < 1 {
		return 0, lang.Errorf("%s is %q: set it to a whole number from 1 up, or unset it", maxJobsVariable, text)
	}
	return maxJobs, nil
}

func (s *Store) queue() state.File[[]string] {
	return state.File[[]string]{Path: filepath.Join(s.dir, "queue.json"), Format: 1}
}

// busy reports whether a job takes up its place in the queue.
func (s *Store) busy(id string) bool {
	f, err := s.folder(id)
	if err != nil {
		return false
	}
	if f.locked() {
		return true
	}
	job, _ := f.record().LoadShared() // Without a record, no worker is starting.
	return f.hasWorker(job)
}

// enqueue puts id last. Jobs never remove themselves, since a killed one could not:
// readers skip those that have ended, and this drops them.
func (s *Store) enqueue(id string) error {
	return s.queue().Update(func(queue *[]string) error {
		*queue = slices.DeleteFunc(*queue, func(other string) bool { return other == id || !s.busy(other) })
		if len(*queue) >= maxQueued {
			return lang.Errorf(
				"%d jobs are unfinished, which is the most there can be: wait for some, or cancel them", len(*queue))
		}
		*queue = append(*queue, id)
		return nil
	})
}

// awaitTurn returns once there is a place for id and all who are ahead of it.
func (s *Store) awaitTurn(ctx context.Context, id string) error {
	maxJobs, err := s.maxJobs()
	if err != nil {
		return err
	}
	queue, err := s.queue().LoadShared()
	if err != nil {
		return err
	}
	ahead := queue[:max(slices.Index(queue, id), 0)]
	// Only the nearest are watched: while they fill the places, the rest cannot
	// matter. So a wait costs the same however long the queue is.
	for len(ahead) >= maxJobs {
		nearest := len(ahead) - maxJobs
		if gone := slices.IndexFunc(ahead[nearest:], func(other string) bool { return !s.busy(other) }); gone >= 0 {
			ahead = slices.Delete(ahead, nearest+gone, nearest+gone+1)
		} else if err := pause(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}
