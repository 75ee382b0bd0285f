// Package garbage keeps the peak memory of a long job near what it needs.
//
// Go collects garbage once the heap has doubled. With a large table in the heap, the
// short-lived buffers of a fit would pile up to that table's size and more.
package garbage

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// Bound collects garbage whenever there is an eighth as much as the job has bytes of data,
// until stop is called. It does nothing for a small job, or in a heap that is mostly
// another's, where a collection would cost much and save little. It changes no setting.
func Bound(data int) (stop func()) {
	const smallJob, mostlyOthers = 32 << 20, 8
	if data < smallJob {
		return func() {}
	}
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
		for ticks := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			metrics.Read(samples)
			all, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
			if all > live+uint64(data)/8 && live < mostlyOthers*uint64(data) {
				runtime.GC()
			}
		}
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}
