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
	quiet *time.Timer // fires a lull after the last message

	// ballast is never written, so it takes no real memory. It only raises the
	// collector's goal, and unlike GOGC does not multiply a large heap.
	ballast   []byte
	allocated atomic.Uint64 // at the last return
}

// NewTrimmer returns a Trimmer, which does nothing between lulls.
func NewTrimmer() *Trimmer {
	t := &Trimmer{ballast: make([]byte, headroom)}
	t.quiet = time.AfterFunc(lull, t.trim)
	t.quiet.Stop()
	return t
}

// Touch notes traffic.
func (t *Trimmer) Touch() { t.quiet.Reset(lull) }

func (t *Trimmer) trim() {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	if total := sample[0].Value.Uint64(); total-t.allocated.Load() > worthReturning {
		t.allocated.Store(total)
		debug.FreeOSMemory()
	}
}
