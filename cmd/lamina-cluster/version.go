package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/lamina/lamina/cmd/internal/cli"
)

// getVersion identifies the build: by release, by commit or, when neither determines the source, by
// the hash of the binary. Stored outputs are reused only within one version.
var getVersion = sync.OnceValue(func() string {
	name := cli.Version()
	if name != "" && !strings.Contains(name, "devel") && !strings.HasSuffix(name, "dirty") {
		return name
	}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "vcs.modified", Value: "false"}) {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("commit %.12s", setting.Value)
			}
		}
	}
	path, _ := os.Executable() // Open then fails.
	binary, err := os.Open(path)
	if err != nil {
		return name
	}
	defer binary.Close()
	sum := sha256.New()
	_, _ = io.Copy(sum, binary) // A short read matches no other build, which is safe.
	return fmt.Sprintf("binary %.6x", sum.Sum(nil))
})
