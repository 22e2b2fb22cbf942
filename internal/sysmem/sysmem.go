// Package sysmem reports how much memory the process may use, and reads and
// writes sizes such as "512MB".
package sysmem

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
)

// defaultLimit applies when the system does not report its memory size.
const defaultLimit = 4 << 30

var limit = sync.OnceValue(func() int64 {
	if bytes := systemLimit(); bytes > 0 {
		return bytes
	}
	return defaultLimit
})

// Limit returns the bytes of memory in the machine, or the container's limit
// if that is lower.
func Limit() int64 { return limit() }

// prefixes are the units above a byte, each 1024 times the last.
const prefixes = "KMGT"

// ParseSize reads a positive size such as "512MB", "1.5 GiB" or "2g". Units are
// powers of 1024, as container limits are; a bare number counts bytes.
func ParseSize(text string) (int64, error) {
	digits := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B"), "I")
	unit := 1.0
	for i := range len(prefixes) {
		if rest, ok := strings.CutSuffix(digits, prefixes[i:i+1]); ok {
			digits, unit = rest, math.Pow(1024, float64(i+1))
			break
		}
	}
	count, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if bytes := count * unit; err == nil && bytes >= 1 && bytes < 1<<62 {
		return int64(bytes), nil
	}
	return 0, fmt.Errorf("%q is not a size; write one such as 512MB or 4GB", text)
}

// FormatSize writes a size for people, such as "512 MB" or "1.5 GB".
func FormatSize(bytes int64) string {
	size, unit := float64(bytes), ""
	for i := 0; size >= 1024 && i < len(prefixes); i++ {
		size, unit = size/1024, prefixes[i:i+1]
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + " " + unit + "B"
}
