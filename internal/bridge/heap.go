package bridge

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

// heap lets memory grow while messages flow and gives it back when they stop.
// Left alone, Go would keep a burst's pages for minutes, in a process that
// idles all day.
type heap struct {
	touched  atomic.Bool // since the last look
	watching atomic.Bool

	// ballast is never written, so it takes no real memory. It only raises the
	// collector's goal, and unlike GOGC does not multiply a large heap.
	ballast   []byte
	allocated uint64 // at the last return
}

// touch notes traffic.
func (h *heap) touch() {
	if !h.touched.Load() {
		h.touched.Store(true)
		if !h.watching.Swap(true) {
			time.AfterFunc(lull, h.look)
		}
	}
}

func (h *heap) look() {
	if h.touched.Swap(false) {
		time.AfterFunc(lull, h.look)
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	if total := sample[0].Value.Uint64(); total-h.allocated > worthReturning {
		h.allocated = total
		debug.FreeOSMemory()
	}
	h.watching.Store(false)
	if h.touched.Swap(false) {
		h.touch() // That message found us still watching.
	}
}
