// Command lamina-cluster runs Lamina's searches, ensembles and bulk predictions on many
// machines. Temporal schedules and retries the jobs, and a blob store holds their data.
//
// It is a module of its own, so that neither dependency reaches the library. See docs/cluster.md.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/lamina/lamina/cmd/internal/cli"
)

func main() {
	console, connection := cli.NewConsole(), &connectionFlags{}
	root := &cobra.Command{
		Use:   "lamina-cluster",
		Short: "Run Lamina's searches, ensembles and bulk predictions on many machines",
		Long: `Run Lamina's searches, ensembles and bulk predictions on many machines, through Temporal.

The namespace, TLS and an API key come from Temporal's own environment variables, such as
TEMPORAL_NAMESPACE and TEMPORAL_API_KEY, and the store's credentials from its SDK's.`,
		Example: `  temporal server start-dev --db-filename temporal.db &
  lamina-cluster worker --store store/ &
  lamina-cluster tune houses.csv --target price --store store/`,
	}
	connection.register(root)
	root.AddCommand(newWorkerCommand(console, connection), newTrainCommand(console, connection), newTuneCommand(console, connection), newPredictCommand(console, connection),
		newAttachCommand(console, connection), newStatusCommand(console, connection), newCancelCommand(console, connection))
	os.Exit(cli.Execute(root, console))
}

// connectionFlags holds the addresses of a cluster's services.
type connectionFlags struct{ temporal, queue, store, cacheDirectory string }

func (l *connectionFlags) register(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&l.temporal, "temporal", "", "`ADDR` of the Temporal server (default: $TEMPORAL_ADDRESS, or "+client.DefaultHostPort+")")
	flags.StringVar(&l.store, "store", "", "`URL` of the store that all machines share: s3://, gs://, file:// or a directory (default: $LAMINA_STORE)")
	flags.StringVar(&l.queue, "queue", "lamina", "`NAME` of the task queue")
}

func (l *connectionFlags) dialTemporal(ctx context.Context, logger *slog.Logger) (client.Client, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, err
	}
	options.HostPort = cmp.Or(l.temporal, options.HostPort, client.DefaultHostPort)
	options.Logger = log.NewStructuredLogger(logger)
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s (give --temporal, or run 'temporal server start-dev'): %w", options.HostPort, err)
	}
	return c, nil
}

// cluster is an open connection to both services.
type cluster struct {
	client client.Client
	store  *store
	queue  string
}

func (l *connectionFlags) connect(ctx context.Context, logger *slog.Logger) (*cluster, error) {
	address := cmp.Or(l.store, os.Getenv("LAMINA_STORE"))
	if address == "" {
		return nil, cli.Usagef("--store is missing: name a bucket or a directory that every machine can reach, such as s3://bucket")
	}
	s, err := openStore(ctx, address, l.cacheDirectory)
	if err != nil {
		return nil, err
	}
	c, err := l.dialTemporal(ctx, logger)
	if err != nil {
		s.bucket.Close()
		return nil, err
	}
	return &cluster{c, s, l.queue}, nil
}

func (c *cluster) close() {
	c.client.Close()
	c.store.bucket.Close()
}

// newDiscardLogger returns the logger of the commands that report errors themselves.
func newDiscardLogger() *slog.Logger { return slog.New(slog.DiscardHandler) }
