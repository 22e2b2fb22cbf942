package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/serve"
)

func init() { commands = append(commands, newServe) }

const tokenVariable = "LAMINA_TOKEN"

type serveFlags struct {
	address, tokenFile, certificate, key string
	logRequests                          bool
	options                              serve.Options
}

func newServe(console *Console) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve MODEL...",
		Short: "Serve predictions over HTTP",
		Long: `Serve predictions over HTTP, and load a model again when its file is replaced.

  POST /predict              rows as JSON or CSV, or an image
  POST /models/NAME/predict  the same, for one of several models
  GET  /openapi.json, /metrics, /healthz
       /v2/...               the Open Inference Protocol

NAME is the file's name without its extension, or is given as NAME=FILE. An address other
than loopback needs a token, from $` + tokenVariable + ` or --token-file.`,
		Example: `  lamina serve houses.lamina
  curl localhost:8080/predict -H 'Content-Type: text/csv' --data-binary @new.csv
  lamina serve houses.lamina churn=nightly.lamina --addr :8080 --token-file token.txt`,
		Args: func(cmd *cobra.Command, args []string) error {
			return RequireArgs("MODEL")(cmd, args[:min(1, len(args))])
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), console, args) },
	}
	sizeFlag := func(destination *int64, name, usage string, preset int64) {
		addFuncFlag(cmd, name, "SIZE", usage+" (default "+sysmem.FormatSize(preset)+")", func(text string) (err error) {
			*destination, err = sysmem.ParseSize(text)
			return err
		})
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "addr", "127.0.0.1:8080", "`HOST:PORT` to listen on")
	flags.StringVar(&f.tokenFile, "token-file", "", "`FILE` with the bearer token that requests must carry")
	flags.StringVar(&f.certificate, "tls-cert", "", "serve HTTPS with this PEM certificate `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "`FILE` with the certificate's private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	sizeFlag(&f.options.MaxBody, "max-body", "largest request", serve.DefaultMaxBody)
	flags.IntVar(&f.options.MaxRows, "max-rows", serve.DefaultMaxRows, "at most `N` rows in a request")
	sizeFlag(&f.options.MaxInFlight, "max-in-flight", "requests and responses to hold at once", serve.DefaultMaxInFlight)
	flags.BoolVar(&f.options.AllowIncompatible, "allow-incompatible", false, "load a replaced model even if it would reject requests that the old one accepts")
	flags.BoolVar(&f.logRequests, "log-requests", false, "log every prediction request, not only those that fail")
	return cmd
}

func (f *serveFlags) run(ctx context.Context, console *Console, args []string) (err error) {
	if _, _, err := net.SplitHostPort(f.address); err != nil {
		return Usagef("--addr takes HOST:PORT, such as 127.0.0.1:8080, not %q", f.address)
	}
	if f.options.MaxRows < 1 {
		return Usagef("--max-rows must be at least 1")
	}
	files, err := parseModelArgs(args)
	if err != nil {
		return err
	}
	if f.options.Token, err = f.readToken(); err != nil {
		return err
	}
	var tlsConfig *tls.Config
	if f.certificate != "" {
		pair, err := tls.LoadX509KeyPair(f.certificate, f.key)
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		tlsConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	level := slog.LevelInfo
	if f.logRequests {
		level = slog.LevelDebug
	}
	logOptions := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == "error" {
			attribute.Value = slog.StringValue(console.formatFlags(attribute.Value.String()))
		}
		return attribute
	}}
	var log slog.Handler = slog.NewJSONHandler(console.Err, logOptions)
	if console.isTerminal {
		log = slog.NewTextHandler(console.Err, logOptions)
	}
	f.options.Log, f.options.Version = slog.New(log), Version()

	// With a heap of a few megabytes, net/http's garbage would start a collection every
	// thousand requests. These pages are never touched, and only space the collections out.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)

	handler := serve.New(f.options)
	listener, err := handler.Listen(f.address)
	if errors.Is(err, serve.ErrNeedsToken) {
		return Usagef("%w: set %s or give --token-file", err, tokenVariable)
	} else if err != nil {
		return err
	}
	defer listener.Close()
	for _, file := range files {
		if err := handler.Watch(ctx, file.name, file.path); err != nil {
			return err
		}
	}
	return handler.Serve(ctx, listener, tlsConfig)
}

// readToken has no flag of its own, since any user of the machine can read a command line.
func (f *serveFlags) readToken() (string, error) {
	source := tokenVariable
	text, given := os.LookupEnv(tokenVariable)
	if f.tokenFile != "" {
		content, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		source, text, given = f.tokenFile, string(content), true
	}
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if given && (token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return "", fmt.Errorf("%s must hold a token: one word of ASCII letters, digits or signs", source)
	}
	return token, nil
}

type namedModel struct{ name, path string }

// parseModelArgs reads arguments of the form FILE or NAME=FILE.
func parseModelArgs(args []string) (models []namedModel, err error) {
	usedNames := map[string]string{}
	for _, arg := range args {
		name, path, named := strings.Cut(arg, "=")
		if _, err := os.Stat(arg); err == nil || !named {
			name, path = strings.TrimSuffix(filepath.Base(arg), filepath.Ext(arg)), arg
		}
		if path == "-" {
			return nil, Usagef("serve watches its models, so they must be files and not standard input")
		}
		if other, ok := usedNames[name]; ok {
			return nil, Usagef("%s and %s would both be named %q; give one as NAME=FILE", other, path, name)
		}
		usedNames[name] = path
		models = append(models, namedModel{name, path})
	}
	return models, nil
}
