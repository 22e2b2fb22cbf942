package loopback

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestIsHost(t *testing.T) {
	for host, expected := range map[string]bool{
		"localhost": true, "LOCALHOST:80": true, "127.0.0.1": true, "127.8.0.1:8080": true, "[::1]": true, "[::1]:80": true,
		"": false, ":8080": false, "0.0.0.0:80": false, "[::]:80": false, "192.0.2.1": false, "localhost.example": false,
	} {
		if actual := IsHost(host); actual != expected {
			t.Errorf("IsHost(%q) = %t, expected %t", host, actual, expected)
		}
	}
}

// The addresses are only recorded in the request: nothing is bound or dialed.
func TestIsRequest(t *testing.T) {
	for _, c := range []struct {
		local    net.Addr
		host     string
		expected bool
	}{
		{&net.TCPAddr{IP: net.IPv6loopback}, "localhost:8080", true},
		{&net.TCPAddr{IP: net.IPv6loopback}, "rebound.example", false},
		{&net.TCPAddr{IP: net.ParseIP("192.0.2.1")}, "localhost", false},
		{nil, "localhost", true},
		{nil, "rebound.example", false},
	} {
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, c.local), http.MethodGet, "/", nil)
		if r.Host = c.host; IsRequest(r) != c.expected {
			t.Errorf("local address %v, host %q: expected %t", c.local, c.host, c.expected)
		}
	}
}
