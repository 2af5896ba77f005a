package opinion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ora-space/opencode-agent/internal/companion/job"
)

const (
	rescueLimit = 4 * time.Hour
	// recentFor is how long a thread is worth asking about.
	recentFor = 24 * time.Hour
)

func (s *Service) rescue(ctx context.Context, r Request) (Answer, error) {
	var note string
	thread, found := s.latestThread()
	recent := found && thread.State.Final() && time.Since(thread.Ended) <= recentFor
	if recent && !r.resume && !r.fresh {
		if s.Resume == nil {
			note = fmt.Sprintf("This is a new thread, apart from that of %s. To continue the latest one, add --resume.", thread.ID)
		} else {
			question := fmt.Sprintf("The rescue “%s” ended %s. Continue its thread?", s.plain(thread.Title), ago(thread.Ended))
			var err error
			if r.resume, err = s.Resume(ctx, question); err != nil {
				return Answer{}, err
			}
			thread, found = s.latestThread() // The answer may have taken a while.
		}
	}
	data := details{Dir: s.Dir}
	switch {
	case r.resume && !found:
		return Answer{}, errors.New("there is no rescue here to resume: leave out --resume")
	case r.resume && !thread.State.Final():
		return Answer{}, fmt.Errorf("%s is still at work: wait for it with %s, or use --fresh", thread.ID, s.command("result --wait", thread.ID))
	case r.resume:
		earlier := detailsOf(thread)
		data.Dir, data.Session = earlier.Dir, earlier.Session
	}
	answer, err := s.start(ctx, r, job.Spec{Kind: kindRescue, Title: r.text, Timeout: rescueLimit, Input: r.text}, data)
	if !answer.Failed {
		answer.remark(note)
	}
	return answer, err
}

// latestThread returns the newest rescue that has a session, or is about to.
func (s *Service) latestThread() (job.Job, bool) {
	jobs, _ := s.jobs.List(s.scope) // One that cannot be read cannot be resumed.
	for _, j := range jobs {
		if j.Kind == kindRescue && (!j.State.Final() || detailsOf(j).Session != "") {
			return j, true
		}
	}
	return job.Job{}, false
}
