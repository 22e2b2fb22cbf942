package sysmem

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func systemLimit() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return cgroupLimit(os.DirFS("/"), int64(info.Totalram)*int64(info.Unit))
}

// cgroupLimit lowers limit to that of the process's control group and of each
// group above it, in either version of the hierarchy.
func cgroupLimit(root fs.FS, limit int64) int64 {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // no file, no groups
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // id:controllers:path
		if len(fields) != 3 {
			continue
		}
		// Above memory.high a process is not killed, but is throttled almost to a halt.
		mount, files := "sys/fs/cgroup", []string{"memory.max", "memory.high"}
		if strings.Contains(fields[1], "memory") {
			mount, files = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}
		} else if fields[1] != "" {
			continue
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			for _, file := range files {
				text, _ := fs.ReadFile(root, path.Join(mount, group, file)) // absent or "max": no limit here
				if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && bytes > 0 {
					limit = min(limit, bytes)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
