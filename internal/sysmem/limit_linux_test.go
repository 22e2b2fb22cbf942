package sysmem

import (
	"testing"
	"testing/fstest"
)

func TestCgroupLimit(t *testing.T) {
	for name, test := range map[string]struct {
		files    map[string]string
		expected int64
	}{
		"no groups": {nil, 9000},
		"a parent's limit": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "500\n"}, 500},
		"memory.high below memory.max": {map[string]string{
			"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "800\n", "sys/fs/cgroup/a/memory.high": "300\n"}, 300},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "700\n"}, 700},
	} {
		root := fstest.MapFS{}
		for path, text := range test.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if actual := cgroupLimit(root, 9000); actual != test.expected {
			t.Errorf("%s: got %d, expected %d", name, actual, test.expected)
		}
	}
}
