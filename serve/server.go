package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/lamina/lamina/internal/loopback"
)

// Limits on clients. Timeouts are variables only so that tests need not wait for them.
const (
	maxHeaderBytes = 64 << 10
	maxConnections = 10_000
)

var (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = 60 * time.Second
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 25 * time.Second // Kubernetes kills after 30.
)

// ErrNeedsToken is wrapped by the error for an address that other machines could reach.
var ErrNeedsToken = errors.New("is not a loopback address, so it needs a token")

// Listen binds a HOST:PORT. Unless the handler has a token or is open, it must be loopback.
func (h *Handler) Listen(address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, err
	}
	if !loopback.IsHost(address) && h.options.Token == "" && !h.options.Open {
		return nil, fmt.Errorf("%s %w", address, ErrNeedsToken)
	}
	return net.Listen("tcp", address)
}

// Serve accepts connections on listener, with TLS if tlsConfig is not nil, and with timeouts for slow
// clients. When ctx ends it closes the listener, drains the requests in flight, and returns nil.
func (h *Handler) Serve(ctx context.Context, listener net.Listener, tlsConfig *tls.Config) error {
	log := h.options.Log
	server := &http.Server{
		Handler: h, TLSConfig: tlsConfig, MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	listener = netutil.LimitListener(listener, maxConnections)
	stopped := make(chan error, 1)
	go func() {
		if tlsConfig == nil {
			log.Info("listening", "url", "http://"+listener.Addr().String())
			stopped <- server.Serve(listener)
		} else {
			log.Info("listening", "url", "https://"+listener.Addr().String())
			stopped <- server.ServeTLS(listener, "", "")
		}
	}()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	log.Info("draining")
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(deadline); err != nil {
		return errors.Join(fmt.Errorf("requests were still in flight after %v", drainTimeout), server.Close())
	}
	log.Info("stopped")
	return nil
}
