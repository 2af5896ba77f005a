package annotate

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
)

// mostStaged is the limit of one session.
const mostStaged = 100

// Store holds the annotations that are staged in one session, oldest first. Any
// number of processes may use it at once.
type Store struct {
	session string
	// The file exists only while something is staged.
	file state.File[staged]
}

type staged struct {
	Session     string       `json:"session"`
	Annotations []Annotation `json:"annotations"`
}

// NewStore returns a session's Store. It touches no file.
func NewStore(stateDir, session string) Store {
	// Hashed, because ids may differ only in letter case, which some file systems ignore.
	name := fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(session)))
	return Store{session, state.File[staged]{Path: filepath.Join(stateDir, "annotations", name), Format: 1}}
}

// List returns what is staged.
func (s Store) List() ([]Annotation, error) {
	if !s.file.Exists() {
		return nil, nil
	}
	content, err := s.file.LoadOrZero()
	return content.Annotations, err
}

// Add stages all of annotations, or none. One that is staged already stays one.
func (s Store) Add(annotations ...Annotation) error {
	return s.update(func(list []Annotation) ([]Annotation, error) {
		for _, a := range annotations {
			list = append(slices.DeleteFunc(list, a.repeats), a)
		}
		if len(list) > mostStaged {
			return nil, lang.Errorf("at most %s can be staged: send some first", wording.Count(mostStaged, "annotation"))
		}
		return list, nil
	})
}

// Remove takes annotations out, and leaves any that were staged meanwhile.
func (s Store) Remove(annotations ...Annotation) error {
	if len(annotations) == 0 {
		return nil
	}
	return s.update(func(list []Annotation) ([]Annotation, error) {
		return slices.DeleteFunc(list, func(a Annotation) bool { return slices.ContainsFunc(annotations, a.repeats) }), nil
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

func (s Store) update(change func([]Annotation) ([]Annotation, error)) error {
	return s.file.Update(func(content *staged) (err error) {
		content.Session = s.session
		if content.Annotations, err = change(content.Annotations); err == nil && len(content.Annotations) == 0 {
			return state.ErrRemove
		}
		return err
	})
}

func (a Annotation) repeats(b Annotation) bool {
	return a.Message == b.Message && a.Range == b.Range && a.Comment == b.Comment
}
