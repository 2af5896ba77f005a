package outbox_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
)

// narrow takes only so many bytes without waiting.
type narrow struct {
	bytes.Buffer
	room int
}

func (n *narrow) TryWrite(b []byte) int {
	written, _ := n.Write(b[:min(n.room, len(b))])
	return written
}

func TestMessagesArriveWholeAndInOrderHoweverMuchThePeerTakes(t *testing.T) {
	messages := []string{"a\n", "a longer one\n", "b\n", "c\n"}
	for room := range len(messages[1]) + 1 {
		l, peer := loop.New(), &narrow{room: room}
		out := outbox.New(l, peer)
		for _, message := range messages {
			l.Do(func() { out.Put([]byte(message[:1]), []byte(message[1:])) })
		}
		if err := l.Await(t.Context(), func() bool { return out.Len() == 0 }); err != nil {
			t.Fatal(err)
		}
		if got := peer.String(); got != strings.Join(messages, "") {
			t.Errorf("with room for %d bytes, the peer read %q", room, got)
		}
	}
}

func TestAPeerThatStopsReadingMakesNobodyWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		l := loop.New()
		out := outbox.New(l, w)
		var failure error
		out.OnWritten = func(err error) { failure = err }
		for range 3 {
			l.Do(func() { out.Put([]byte("word")) })
		}
		if out.Len() != 12 {
			t.Errorf("%d bytes wait, want 12", out.Len())
		}

		r.Close()
		synctest.Wait()
		l.Do(func() { out.Put([]byte("late")) })
		if !errors.Is(failure, io.ErrClosedPipe) || out.Len() != 0 {
			t.Errorf("once the peer is gone, the error is %v and %d bytes wait", failure, out.Len())
		}
	})
}

func TestALogThatNobodyReadsKeepsItsFirstMiB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		log := outbox.NewLog(w)
		for range 3 << 10 {
			_, _ = log.Write(make([]byte, 1<<10))
		}
		go func() {
			log.Flush()
			w.Close()
		}()
		if kept, _ := io.ReadAll(r); len(kept) != 1<<20 {
			t.Errorf("%d bytes were kept", len(kept))
		}
	})
}
