// Package loopback restricts an HTTP server to clients on the same machine.
package loopback

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// IsHost reports whether host, with or without a port, is localhost or a loopback address.
// It does not resolve names, because DNS records can change.
func IsHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}

// IsRequest reports whether r has a loopback Host header and, if it came over TCP, arrived
// on a loopback address. The Host check prevents DNS rebinding.
func IsRequest(r *http.Request) bool {
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return IsHost(r.Host) && (!isTCP || local.IP.IsLoopback())
}
