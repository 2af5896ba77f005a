package delegate

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestAStartInOneChatHoldsUpNoOther(t *testing.T) {
	s := markStore(t.TempDir())
	testenv.Check(t, s.enter("ses_other", "calm-jade-owl", func() error { return nil }))
	testenv.Check(t, s.enter("ses_slow", "elegant-blue-tiger", func() error {
		loaded := make(chan marks, 1)
		go func() {
			owed, _ := s.load(t.Context(), "ses_other")
			loaded <- owed
		}()
		select {
		case owed := <-loaded:
			if len(owed.Unread) != 1 {
				t.Errorf("the other chat's marks are %+v", owed)
			}
		case <-testenv.Context(t).Done():
			t.Error("the other chat had to wait")
		}
		return nil
	}))
}

func TestHeldMarksEndAWaitWithItsContextOrAtTheTimeLimit(t *testing.T) {
	s := markStore(t.TempDir())
	start := func() error { return nil }
	testenv.Check(t, s.enter("ses_chat", "calm-jade-owl", start))
	holder := flock.New(filepath.Join(string(s), "ses_chat", ".lock"))
	testenv.Check(t, holder.Lock())

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if _, err := s.load(ctx, "ses_chat"); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("a load whose context ends gave %v after %v", err, time.Since(began))
		}
		if _, err := s.load(t.Context(), "ses_chat"); !errors.Is(err, state.ErrLocked) || !strings.Contains(err.Error(), "marks.json") {
			t.Errorf("a load gave %v", err)
		}
		if err := s.enter("ses_chat", "elegant-blue-tiger", start); !errors.Is(err, state.ErrLocked) {
			t.Errorf("an update gave %v", err)
		}
	})

	testenv.Check(t, holder.Close())
	if owed, err := s.load(t.Context(), "ses_chat"); err != nil || !slices.Equal(owed.Unread, []string{"calm-jade-owl"}) {
		t.Errorf("once the lock is free, the marks are %+v, %v", owed, err)
	}
}
