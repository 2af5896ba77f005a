package footprint

import (
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

var garbage []byte

func forcedCollections() uint64 {
	sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestMemoryIsReturnedOnceAfterTrafficAndNeverDuringIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		touch, before := Trim(), forcedCollections()
		for range 10 {
			garbage = make([]byte, worthReturning)
			touch()
			time.Sleep(lull / 2)
		}
		if n := forcedCollections() - before; n != 0 {
			t.Errorf("memory was returned %d times during traffic", n)
		}
		time.Sleep(time.Hour)
		if n := forcedCollections() - before; n != 1 {
			t.Errorf("memory was returned %d times in an idle hour", n)
		}
	})
}
