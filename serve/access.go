package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"strings"

	"github.com/lamina/lamina/internal/loopback"
)

// authorize checks the bearer token or, if none is configured, that r is a loopback request.
func (h *Handler) authorize(w http.ResponseWriter, r *http.Request) error {
	if h.options.Token != "" {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// Comparing digests keeps the token's length out of the timing.
		actual, expected := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(h.options.Token))
		if subtle.ConstantTimeCompare(actual[:], expected[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
			return nil
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		return statusErrorf(http.StatusUnauthorized, `send the server's token in the header "Authorization: Bearer TOKEN"`)
	}
	_, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if isTCP && !h.options.Open && !loopback.IsRequest(r) {
		return statusErrorf(http.StatusForbidden, "this server has no token, so it serves only localhost or a loopback address")
	}
	return nil
}
