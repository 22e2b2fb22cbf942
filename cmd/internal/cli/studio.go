package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/cmd/internal/studio"
	"github.com/lamina/lamina/cmd/internal/studio/site"
	"github.com/lamina/lamina/internal/loopback"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newStudio) }

func newStudio(console *Console) *cobra.Command {
	var address, exportDirectory string
	options := studio.Options{MaxUpload: 256 << 20, FormatCommand: formatTrainCommand, FormatFlags: console.formatFlags}
	cmd := &cobra.Command{
		Use:   "studio",
		Short: "Watch networks learn, and train on your own data, in a browser",
		Long: "Serves a playground of small networks, and a page that trains on a table that you drop on it. It works offline, and only for this machine. " +
			"With --export, it writes the playground as a static site that any web host can serve.",
		Example: `  lamina studio
  lamina studio --addr 127.0.0.1:9000 --max-upload 1GB
  lamina studio --export site`,
		Args: RequireArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("export") {
				return serveStudio(cmd.Context(), console, address, options)
			}
			if exportDirectory == "" {
				return Usagef("--export needs a directory")
			}
			for _, name := range []string{"addr", "max-upload", "threads"} {
				if cmd.Flags().Changed(name) {
					return Usagef("--%s does not apply to --export, which starts no server", name)
				}
			}
			onCompile := func() { console.Logf("Compiling the engine to WebAssembly...") }
			if err := site.Export(cmd.Context(), exportDirectory, onCompile); err != nil {
				return err
			}
			console.Logf("Wrote the playground to %s. Copy it to any static web host.", exportDirectory)
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "addr", "127.0.0.1:8081", "loopback `HOST:PORT` to listen on; port 0 takes a free one")
	cmd.Flags().StringVar(&exportDirectory, "export", "", "write the playground to `DIRECTORY` as a static site, and exit")
	addFuncFlag(cmd, "max-upload", "SIZE", "largest file to accept (default 256MB)", func(text string) (err error) {
		options.MaxUpload, err = sysmem.ParseSize(text)
		return err
	})
	addThreadsFlag(cmd, &options.Threads)
	return cmd
}

func serveStudio(ctx context.Context, console *Console, address string, options studio.Options) error {
	if !loopback.IsHost(address) {
		return Usagef("--addr %q is not a loopback address such as 127.0.0.1:8081; the studio has no login, so reach it from elsewhere with ssh -L", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	server := &http.Server{Handler: studio.New(options), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	console.Logf("The studio is at http://%s/ (Ctrl-C ends it).", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// formatTrainCommand returns the train command for the settings that the studio's page can choose.
func formatTrainCommand(file string, o table.Options, c lamina.Config) string {
	if strings.HasPrefix(file, "-") {
		file = "./" + file
	}
	words := []string{"lamina", "train", quoteShellArg(file)}
	addFlag := func(name, value string) {
		if value != "" {
			words = append(words, name, quoteShellArg(value))
		}
	}
	addFlag("--separator", o.Separator)
	addFlag("--encoding", o.Encoding)
	addFlag("--sheet", o.Sheet)
	if o.Header != nil {
		words = append(words, "--header="+strconv.FormatBool(*o.Header))
	}
	if o.Quotes != nil {
		words = append(words, "--quotes="+strconv.FormatBool(*o.Quotes))
	}
	for name := range c.Types {
		if _, rest, _ := strings.Cut(name, "="); strings.Contains(rest, ",") { // --type would read two pairs.
			return strings.Join(words, " ") + " --config " + quoteShellArg(strings.TrimSuffix(file, path.Ext(file))+".yaml") + " -o model.lamina"
		}
	}
	addFlag("--target", formatListValue(c.Targets))
	addFlag("--task", c.Task)
	addFlag("--drop", formatListValue(c.Drop))
	for _, name := range slices.Sorted(maps.Keys(c.Types)) {
		addFlag("--type", name+"="+string(c.Types[name]))
	}
	addFlag("--preset", string(c.Preset))
	if c.Hidden != nil {
		addFlag("--hidden", c.Hidden.String())
	}
	if c.Epochs != nil {
		addFlag("--epochs", strconv.Itoa(*c.Epochs))
	}
	addFlag("-o", "model.lamina")
	return strings.Join(words, " ")
}

// formatListValue is the inverse of addListFlag's parsing.
func formatListValue(names []string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll([][]string{names}) // A Builder takes any write.
	return strings.TrimSuffix(text.String(), "\n")
}
