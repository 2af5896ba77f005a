// Package footprint keeps a process that idles all day small.
package footprint

import (
	"runtime"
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

// Trim lets memory grow while messages flow and gives it back when they stop.
// Left alone, Go would keep a burst's pages for minutes. Call touch for each message.
func Trim() (touch func()) {
	// The ballast is never written, so it takes no real memory. It only raises the
	// collector's goal, and unlike GOGC does not multiply a large heap.
	ballast := make([]byte, headroom)
	var allocated atomic.Uint64 // at the last return
	quiet := time.AfterFunc(lull, func() {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		if total := sample[0].Value.Uint64(); total-allocated.Load() > worthReturning {
			allocated.Store(total)
			debug.FreeOSMemory()
		}
		runtime.KeepAlive(ballast)
	})
	quiet.Stop()
	return func() { quiet.Reset(lull) }
}
