package record

import (
	"context"
	"errors"
	"os"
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

func addUnread(id string) func(*Record) error {
	return func(r *Record) error {
		r.Unread = append(r.Unread, id)
		return nil
	}
}

func TestAnUpdateInOneChatHoldsUpNoOther(t *testing.T) {
	dir := t.TempDir()
	other := Open(dir, "ses_other")
	testenv.Check(t, other.Update(addUnread("calm-jade-owl")))
	testenv.Check(t, Open(dir, "ses_slow").Update(func(*Record) error {
		if r, err := other.Load(testenv.Context(t)); len(r.Unread) != 1 {
			t.Errorf("the other chat's record is %+v, %v", r, err)
		}
		return nil
	}))
}

func TestAHeldRecordEndsAWaitWithItsContextOrAtTheTimeLimit(t *testing.T) {
	s := Open(t.TempDir(), "ses_chat")
	testenv.Check(t, s.Update(addUnread("calm-jade-owl")))
	holder := flock.New(filepath.Join(s.folder(), ".lock"))
	testenv.Check(t, holder.Lock())

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if _, err := s.Load(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("a load whose context ends gave %v after %v", err, time.Since(began))
		}
		if err := s.Update(addUnread("elegant-blue-tiger")); !errors.Is(err, state.ErrLocked) {
			t.Errorf("an update gave %v", err)
		}
	})

	testenv.Check(t, holder.Close())
	if r, err := s.Load(t.Context()); err != nil || !slices.Equal(r.Unread, []string{"calm-jade-owl"}) {
		t.Errorf("once the lock is free, the record is %+v, %v", r, err)
	}
}

func TestADamagedOldFileStaysAndTheRestIsMoved(t *testing.T) {
	s := Open(t.TempDir(), "ses_chat")
	mode := filepath.Join(s.stateDir, "modes", s.hash()+".json")
	annotations := filepath.Join(s.stateDir, "annotations", s.hash()+".json")
	testenv.Check(t, state.WriteFile(mode, []byte(`{"format":1,"data":{"agent":"plan"}}`)))
	testenv.Check(t, state.WriteFile(annotations, []byte("damaged")))

	r, err := s.Load(t.Context())
	if r.Mode != "plan" || err == nil || !strings.Contains(err.Error(), annotations) {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := os.Stat(mode); err == nil {
		t.Error("the old mode is still there, and would undo the next choice")
	}
	if kept, _ := os.ReadFile(annotations); string(kept) != "damaged" {
		t.Errorf("the damaged file now has %q", kept)
	}
}

func TestOnlyAChatThatIsLongOutOfUseIsPruned(t *testing.T) {
	dir := t.TempDir()
	unused := Open(dir, "ses_unused")
	used := Open(dir, "ses_used")
	longAgo := time.Now().Add(-keptFor - time.Hour)
	for _, s := range []Store{unused, used} {
		testenv.Check(t, s.Update(addUnread("calm-jade-owl")))
		testenv.Check(t, os.Chtimes(s.folder(), longAgo, longAgo))
	}
	used.TurnLock()

	Prune(dir)
	if unused.file.Exists() || !used.file.Exists() {
		t.Errorf("the unused chat is kept: %t; the used one: %t", unused.file.Exists(), used.file.Exists())
	}
}
