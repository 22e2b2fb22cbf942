package studio

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/lamina/lamina/internal/loopback"
	"github.com/lamina/lamina/internal/sysmem"
)

// pagePolicy restricts the page to its own origin, and forbids framing it.
const pagePolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// restrictToOwnPage rejects DNS rebinding, by the Host header, and cross-origin requests, by the
// Origin and Sec-Fetch-Site headers.
func restrictToOwnPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !loopback.IsRequest(r):
			http.Error(w, "the studio accepts only localhost and loopback addresses as Host", http.StatusForbidden)
		case isCrossOrigin(r) && !isPageNavigation(r):
			http.Error(w, "the studio rejects cross-origin requests", http.StatusForbidden)
		default:
			w.Header().Set("Content-Security-Policy", pagePolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			next.ServeHTTP(w, r)
		}
	})
}

// isCrossOrigin is stricter than http.CrossOriginProtection, which allows every GET.
func isCrossOrigin(r *http.Request) bool {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	return origin != "" && origin != "http://"+r.Host || site == "cross-site" || site == "same-site"
}

// isPageNavigation lets other sites link to a playground setup.
func isPageNavigation(r *http.Request) bool {
	return r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := statusError{fmt.Errorf("its size exceeds the limit of %s", sysmem.FormatSize(limit)), http.StatusRequestEntityTooLarge}
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	}
	return body, err
}
