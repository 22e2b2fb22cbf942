package sysmem

import "golang.org/x/sys/unix"

func systemLimit() int64 {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return 0
	}
	return int64(bytes)
}
