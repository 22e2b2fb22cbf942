// Command lamina trains, inspects and deploys feed-forward neural networks.
package main

import (
	"os"

	"github.com/lamina/lamina/cmd/internal/cli"
)

func main() { os.Exit(cli.Main()) }
