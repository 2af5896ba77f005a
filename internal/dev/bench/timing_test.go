package main

import (
	"testing"
	"time"
)

func TestUntilClearGoesOnOnlyWhileInDoubt(t *testing.T) {
	for name, test := range map[string]struct {
		plugin []time.Duration // repeated; the direct side always takes 100
		rounds int
		met    bool
	}{
		"a clear pass": {[]time.Duration{100}, 7, true},
		"a clear miss": {[]time.Duration{110}, 7, false},
		"a near pass":  {[]time.Duration{100, 110, 100, 110, 100}, 70, true},
		"a near miss":  {[]time.Duration{110, 100, 110, 100, 110}, 70, false},
	} {
		calls := 0
		r := untilClear(7, 1.05, func() time.Duration {
			calls++
			return test.plugin[calls%len(test.plugin)]
		}, func() time.Duration { return 100 })
		if rounds := calls - 1; rounds != test.rounds || r.met() != test.met {
			t.Errorf("%s: %d rounds gave %+v", name, rounds, r)
		}
	}
}
