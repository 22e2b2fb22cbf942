//go:build !purego

package kernel

// Go needs NEON on every arm64 CPU, so there is nothing to detect.
func listAssemblyBackends() []*Backend { return []*Backend{{Name: "neon", Lanes: 4, code: &neonCode}} }
