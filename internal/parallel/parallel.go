// Package parallel runs short tasks on several cores.
package parallel

import "runtime"

// ResolveThreadCount returns requested, or GOMAXPROCS if requested is not positive.
func ResolveThreadCount(requested int) int {
	if requested > 0 {
		return requested
	}
	return runtime.GOMAXPROCS(0)
}
