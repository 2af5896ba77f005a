package loop_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
)

func TestEffectsRunInOrderAfterTheirHandler(t *testing.T) {
	var order []int
	l := loop.New()
	l.Do(func() {
		l.Then(func() {
			l.Then(func() { order = append(order, 4) })
			order = append(order, 2)
		})
		l.Then(func() { order = append(order, 3) })
		order = append(order, 1)
	})
	if !slices.Equal(order, []int{1, 2, 3, 4}) {
		t.Errorf("they ran in the order %v", order)
	}
}

func TestAwaitEndsWithItsConditionOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, fired := loop.New(), 0
		l.Do(func() {
			l.After(time.Second, func() { fired++ })
			l.After(2*time.Second, func() { fired++ }).Stop()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := l.Await(ctx, func() bool { return fired == 1 }); err != nil {
			t.Errorf("waiting for the first timer: %v", err)
		}
		if err := l.Await(ctx, func() bool { return fired == 2 }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("waiting for the stopped timer: %v", err)
		}
	})
}
