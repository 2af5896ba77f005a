package opencode

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"
)

// narrowInput takes only so many bytes without waiting.
type narrowInput struct {
	bytes.Buffer
	room int
}

func (in *narrowInput) TryWrite(b []byte) int {
	n, _ := in.Write(b[:min(in.room, len(b))])
	return n
}

func (*narrowInput) Close() error { return nil }

func TestLinesArriveWholeAndInOrderHoweverMuchThePipeTakes(t *testing.T) {
	lines := []string{"a\n", "a longer line\n", "b\n", "c\n"}
	for room := range len(lines[1]) + 1 {
		t.Run(fmt.Sprint(room, " bytes"), func(t *testing.T) {
			stdin := &narrowInput{room: room}
			queue := newInputQueue(stdin)
			var want string
			var failed error
			for _, line := range lines {
				want, failed = want+line, errors.Join(failed, queue.add([]byte(line)))
			}
			if waiting := len(want) - stdin.Len(); queue.bytes != waiting || room == len(lines[1]) && waiting != 0 {
				t.Errorf("%d bytes wait, and %d are counted", waiting, queue.bytes)
			}
			var writer sync.WaitGroup
			writer.Go(func() { failed = errors.Join(failed, queue.run()) })
			queue.flush(time.Minute)
			writer.Wait()
			if stdin.String() != want || failed != nil {
				t.Errorf("the CLI read %q, with error %v", stdin.String(), failed)
			}
		})
	}
}
