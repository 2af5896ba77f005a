// Package footprint keeps a process that idles all day small.
package footprint

import (
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// headroom makes the collector wait for this much more garbage. A relay keeps
	// little and allocates much, so in a burst it would run all the time.
	headroom = 12 << 20
	// lull is how long after the last message unused memory is handed back, if at
	// least worthReturning bytes were allocated since the last time.
	lull           = time.Second
	worthReturning = 1 << 20
)

// Trimmer lets memory grow while messages flow and gives it back when they stop.
// Left alone, Go would keep a burst's pages for minutes.
type Trimmer struct {
	touched  atomic.Bool // since the last look
	watching atomic.Bool

	// ballast is never written, so it takes no real memory. It only raises the
	// collector's goal, and unlike GOGC does not multiply a large heap.
	ballast   []byte
	allocated uint64 // at the last return
}

// NewTrimmer returns a Trimmer, which does nothing between lulls.
func NewTrimmer() *Trimmer { return &Trimmer{ballast: make([]byte, headroom)} }

// Touch notes traffic.
func (t *Trimmer) Touch() {
	if !t.touched.Load() {
		t.touched.Store(true)
		if !t.watching.Swap(true) {
			time.AfterFunc(lull, t.look)
		}
	}
}

func (t *Trimmer) look() {
	if t.touched.Swap(false) {
		time.AfterFunc(lull, t.look)
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	if total := sample[0].Value.Uint64(); total-t.allocated > worthReturning {
		t.allocated = total
		debug.FreeOSMemory()
	}
	t.watching.Store(false)
	if t.touched.Swap(false) {
		t.Touch() // That message found us still watching.
	}
}
