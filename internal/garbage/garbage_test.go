package garbage

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

var sink []byte

func TestBoundCollectsOnlyWhereItPays(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, c := range []struct {
		data, garbage int
		collects      bool
	}{{40 << 20, 12 << 20, true}, {40 << 20, 2 << 20, false}, {1 << 20, 12 << 20, false}} {
		synctest.Test(t, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			stop := Bound(c.data)
			sink = make([]byte, c.garbage)
			sink = nil
			time.Sleep(time.Second)
			stop()
			runtime.ReadMemStats(&after)
			if got := after.NumGC > before.NumGC; got != c.collects {
				t.Errorf("%+v: collected is %v", c, got)
			}
		})
	}
}
