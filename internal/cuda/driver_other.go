//go:build !(linux && (amd64 || arm64))

package cuda

import (
	"fmt"
	"runtime"
)

func loadDriver(string) (*driver, error) {
	return nil, fmt.Errorf("training on a GPU needs Linux on amd64 or arm64, and this is %s/%s", runtime.GOOS, runtime.GOARCH)
}
