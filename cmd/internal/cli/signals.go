package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// newSignalContext returns a context that SIGINT, SIGTERM and SIGHUP cancel. It also turns SIGPIPE
// into a write error, so that a closed standard output or error does not kill a command.
func newSignalContext() (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it.
		signals = append(signals, syscall.SIGHUP)
		// A closing terminal can send it twice, and the second must not interrupt the checkpoint.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.
	return ctx, stop
}

// isBrokenPipe reports whether a write failed because its reader has exited.
func isBrokenPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = 109, 232
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EPIPE || (runtime.GOOS == "windows" && (errno == windowsBrokenPipe || errno == windowsNoData))
}
