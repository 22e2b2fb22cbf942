// Package duration formats the durations that Parquet files and workbooks store.
package duration

import (
	"bytes"
	"fmt"
	"strconv"
)

// Append appends a number of ticks as [-]H:MM:SS[.fraction]. TicksPerSecond is a power of ten.
func Append(dst []byte, ticks, ticksPerSecond int64) []byte {
	magnitude, unit := uint64(ticks), uint64(ticksPerSecond)
	if ticks < 0 {
		dst, magnitude = append(dst, '-'), -magnitude
	}
	seconds := magnitude / unit
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if fraction := magnitude % unit; fraction != 0 {
		point := len(dst)
		dst = strconv.AppendUint(dst, unit+fraction, 10) // the leading 1 keeps the zeros after it
		dst[point] = '.'
		dst = bytes.TrimRight(dst, "0")
	}
	return dst
}
