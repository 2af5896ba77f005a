package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func typical(repeats int, work func()) time.Duration {
	var times []time.Duration
	for range repeats {
		times = append(times, timed(work))
	}
	return median(times)
}

// inTurn takes the measurements in turn, round after round, and returns the median
// of each. The first round only warms up.
func inTurn(rounds int, measurements ...func() time.Duration) (medians []time.Duration) {
	times := make([][]time.Duration, len(measurements))
	for range rounds + 1 {
		for i, measure := range measurements {
			times[i] = append(times[i], measure())
		}
	}
	for _, taken := range times {
		medians = append(medians, median(taken[1:]))
	}
	return medians
}

// untilClear is for a target that lies within the noise of one round. The result is the median of
// each round's own ratio, which a drift in the machine's speed leaves alone. It goes on, for up
// to ten times the rounds, until clearly more of them lie on one side of the target, either side.
func untilClear(rounds int, target float64, plugin, direct func() time.Duration) result {
	plugin() // These two only warm up.
	direct()
	var ours, theirs []time.Duration
	var ratios []float64
	var lead float64 // of the rounds above the target over those below
	for n := 0; n < rounds || n < 10*rounds && !beyondChance(lead, n); n++ {
		ours = append(ours, plugin())
		theirs = append(theirs, direct())
		ratios = append(ratios, ratio(ours[n], theirs[n]))
		lead += float64(cmp.Compare(ratios[n], target))
	}
	detail := fmt.Sprintf("%s, %d rounds", beside(median(ours), median(theirs)), len(ratios))
	if !beyondChance(lead, len(ratios)) {
		detail += ", still within noise of the target"
	}
	return result{value: median(ratios), unit: "×", target: target, detail: detail}
}

// beyondChance reports whether one side's lead is over two standard deviations of so many tosses of a coin.
func beyondChance(lead float64, tosses int) bool {
	return math.Abs(lead) > 2*math.Sqrt(float64(tosses))
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

// short rounds to three digits.
func short(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

func beside(plugin, pipe time.Duration) string {
	return fmt.Sprintf("%v through the plugin, %v direct", short(plugin), short(pipe))
}
