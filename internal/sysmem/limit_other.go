//go:build !linux && !darwin && !windows

package sysmem

func systemLimit() int64 { return 0 }
