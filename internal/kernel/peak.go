package kernel

import (
	"time"
	"unsafe"
)

// peakLoop is a loop of multiply-adds that touch no memory.
type peakLoop struct{ rounds int }

// peakChainCount is how many independent multiply-adds a round has.
const peakChainCount = 12

// MeasurePeak measures the most operations a second that one core can
// do, in a format: the best of many short bursts within the given
// time. It returns 0 for the reference backend and for a format the backend lacks.
func (k *Backend) MeasurePeak(format Format, within time.Duration) float64 {
	if k.code == nil || !k.Supports(format) {
		return 0
	}
	const calls = 16
	p := peakLoop{rounds: workPerCall / peakChainCount}
	operations := float64(calls * p.rounds * peakChainCount * k.Lanes * 2 * (1 + boolToInt(format != Float32)))
	best := 0.0
	for begin := time.Now(); best == 0 || time.Since(begin) < within; {
		start := time.Now()
		for range calls {
			call(k.code.peak[format], unsafe.Pointer(&p))
		}
		if elapsed := time.Since(start); elapsed > 0 {
			best = max(best, operations/elapsed.Seconds())
		}
	}
	return best
}
