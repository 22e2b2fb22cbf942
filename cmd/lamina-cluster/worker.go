package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/cmd/internal/cli"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/nn"
)

const (
	// heartbeatInterval also bounds the delay before a job sees that its run was canceled.
	heartbeatInterval = 3 * time.Second
	// stopTimeout is how long a stopping worker gives its jobs to save their checkpoints.
	stopTimeout = 20 * time.Second
	// Rows stay in memory for rowCacheTimeout after their last job, and on disk for blobCacheTimeout.
	rowCacheTimeout  = time.Minute
	blobCacheTimeout = 7 * 24 * time.Hour
)

func newWorkerCommand(console *cli.Console, connection *connectionFlags) *cobra.Command {
	var options lamina.Options
	cmd := &cobra.Command{
		Use:     "worker",
		Short:   "Take jobs from a task queue, one for each core",
		Example: "  lamina-cluster worker --temporal temporal:7233 --store s3://bucket",
		Args:    cli.RequireArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Threads < 0 {
				return cli.Usagef("--threads cannot be negative")
			}
			options.Threads = parallel.ResolveThreadCount(options.Threads)
			if home, err := os.UserCacheDir(); err == nil && !cmd.Flags().Changed("cache") {
				connection.cacheDirectory = filepath.Join(home, "lamina-cluster")
			}
			c, err := connection.connect(cmd.Context(), slog.New(slog.NewTextHandler(console.Err, &slog.HandlerOptions{Level: slog.LevelWarn})))
			if err != nil {
				return err
			}
			defer c.close()
			cli.LimitMemory(options.Memory)
			return c.runWorker(cmd.Context(), options, slog.New(slog.NewTextHandler(console.Err, nil)))
		},
	}
	cmd.Flags().IntVar(&options.Threads, "threads", 0, "run `N` jobs at once (default: one for each core)")
	cmd.Flags().StringVar(&connection.cacheDirectory, "cache", "", "`DIRECTORY` for copies of tables and models (default: the user's cache directory)")
	cmd.Flags().Func("memory", "memory limit, a `SIZE` such as 512MB; more goes to temporary files (default: the machine's)", func(text string) (err error) {
		options.Memory, err = sysmem.ParseSize(text)
		return err
	})
	return cmd
}

// runWorker serves the queue until the context ends.
func (c *cluster) runWorker(ctx context.Context, options lamina.Options, logger *slog.Logger) error {
	// A worker that cannot use the store would only exhaust the jobs' retry attempts.
	if _, err := c.store.put(ctx, []byte(getVersion())); err != nil {
		return err
	}
	running, stopJobs := context.WithCancelCause(context.Background())
	defer stopJobs(nil)
	w := worker.New(c.client, c.queue, worker.Options{
		MaxConcurrentActivityExecutionSize: options.Threads,
		MaxConcurrentActivityTaskPollers:   min(options.Threads, 8),
		MaxHeartbeatThrottleInterval:       heartbeatInterval,
		BackgroundActivityContext:          running,
		WorkerStopTimeout:                  stopTimeout,
		OnFatalError:                       stopJobs,
	})
	a := &activities{store: c.store, version: getVersion(), options: options, logger: logger, tasks: map[blobRef]*cachedTask{}}
	w.RegisterWorkflowWithOptions(runRounds, workflow.RegisterOptions{Name: workflowName})
	w.RegisterActivityWithOptions(a.planRound, activity.RegisterOptions{Name: planActivity})
	w.RegisterActivityWithOptions(a.runJob, activity.RegisterOptions{Name: jobActivity})
	if err := w.Start(); err != nil {
		return err
	}
	logger.Info("ready", "queue", c.queue, "jobs", options.Threads, "version", a.version, "kernel", nn.Kernel())
	for evictionTicks := time.Tick(rowCacheTimeout); ; {
		select {
		case <-evictionTicks:
			c.store.pruneCache(blobCacheTimeout)
			a.mutex.Lock()
			a.evictIdleTasks(rowCacheTimeout)
			a.mutex.Unlock()
		case <-running.Done():
			return context.Cause(running)
		case <-ctx.Done():
			stopJobs(nil)
			w.Stop()
			return nil
		}
	}
}
