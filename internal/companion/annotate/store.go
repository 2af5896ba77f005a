package annotate

import (
	"context"
	"encoding/json"
	"slices"
	"sort"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// mostStaged is the limit of one session.
const mostStaged = 100

// Store holds the annotations that are staged in one session, oldest first. Any
// number of processes may use it at once.
type Store struct{ record record.Store }

// NewStore returns a session's Store. It touches no file.
func NewStore(stateDir, session string) Store { return Store{record.Open(stateDir, session)} }

// List returns what is staged.
func (s Store) List() ([]Annotation, error) {
	stored, err := s.record.Load(context.Background())
	return stagedIn(&stored), err
}

func stagedIn(r *record.Record) []Annotation { return schema.Read[[]Annotation](r.Annotations) }

func stage(r *record.Record, list []Annotation) {
	r.Annotations = nil
	if len(list) > 0 {
		r.Annotations = json.RawMessage(rawjson.Encode(list))
	}
}

func unstage(r *record.Record, annotations []Annotation) {
	stage(r, slices.DeleteFunc(stagedIn(r), func(a Annotation) bool {
		return slices.ContainsFunc(annotations, a.repeats)
	}))
}

// Add stages all of annotations, or none. One that is staged already stays one.
func (s Store) Add(annotations ...Annotation) error {
	return s.record.Update(func(r *record.Record) error {
		list := stagedIn(r)
		for _, a := range annotations {
			list = append(slices.DeleteFunc(list, a.repeats), a)
		}
		if len(list) > mostStaged {
			return lang.Errorf("at most %s can be staged: send some first", wording.Count(mostStaged, "annotation"))
		}
		stage(r, list)
		return nil
	})
}

// Remove takes annotations out, and leaves any that were staged meanwhile.
func (s Store) Remove(annotations ...Annotation) error {
	if len(annotations) == 0 {
		return nil
	}
	return s.record.Update(func(r *record.Record) error {
		unstage(r, annotations)
		return nil
	})
}

// Prune removes what responses have made stale, and returns both kinds.
func (s Store) Prune(responses Responses) (fresh, stale []Annotation, err error) {
	list, err := s.List()
	if err != nil {
		return nil, nil, err
	}
	for _, a := range list {
		if responses.Outdate(a) {
			stale = append(stale, a)
		} else {
			fresh = append(fresh, a)
		}
	}
	return fresh, stale, s.Remove(stale...)
}

func (a Annotation) repeats(b Annotation) bool {
	return a.Message == b.Message && a.Range == b.Range && a.Comment == b.Comment
}

// WithReports adds to a session's history the reviews that its chat has shown, as responses.
func (s Store) WithReports(history []opencode.Utterance) []opencode.Utterance {
	stored, _ := s.record.Load(context.Background()) // Staging says why it cannot be read.
	for _, report := range stored.Reports {
		at := sort.Search(len(history), func(i int) bool { return history[i].Created.After(report.Created) })
		if report.Text != "" {
			history = slices.Insert(history, at, report)
		}
	}
	return history
}
