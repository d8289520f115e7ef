package vold

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxyHeaders show that a request has come through a proxy.
var proxyHeaders = []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "Via", "X-Forwarded-Host", "X-Forwarded-Proto"}

// trustedProxies are the networks of the proxies that are trusted to report their
// clients' addresses.
type trustedProxies []netip.Prefix

// sourceOf returns the source for a write's keys that name none. It fails where
// the clients of a proxy would share one, and so overwrite each other.
func (p trustedProxies) sourceOf(r *http.Request) (string, error) {
	peer := peerAddr(r)
	if inNetworks(peer, p) {
		return p.forwardedSource(r.Header)
	}
	for _, name := range proxyHeaders {
		if r.Header[name] != nil {
			return "", fmt.Errorf("the key names no source, and the request came through a proxy (it has the header %s), "+
				"whose clients would overwrite each other: name a source, as in SOURCE/SCOPE/NAME, "+
				"or have the server trust the proxy, by --trust-proxy or Config.TrustedProxies", name)
		}
	}
	if !peer.IsValid() { // a Unix socket
		return "local", nil
	}
	return peer.String(), nil
}

// forwardedSource returns the nearest hop that is not a trusted proxy. Any hops
// listed before it come from the client itself, and may be forged.
func (p trustedProxies) forwardedSource(header http.Header) (string, error) {
	var client netip.Addr
	for _, hop := range slices.Backward(forwardedHops(header)) {
		client, _ = netip.ParseAddr(normalizeHost(strings.Trim(hop, " \t\""))) // an invalid one is refused below
		client = normalizeAddr(client)
		if !inNetworks(client, p) {
			break
		}
	}
	if !client.IsValid() {
		return "", errors.New("the key names no source, and the trusted proxy gave no IP address for its client: " +
			"name a source, as in SOURCE/SCOPE/NAME, or have the proxy set X-Forwarded-For")
	}
	return client.String(), nil
}

// forwardedHops lists the addresses that proxies have reported, the client's first.
func forwardedHops(header http.Header) []string {
	if hops := listElements(header["X-Forwarded-For"]); hops != nil {
		return hops
	}
	hops := listElements(header["Forwarded"])
	if hops == nil {
		return listElements(header["X-Real-Ip"])
	}
	for i, element := range hops {
		hops[i] = forParameter(element)
	}
	return hops
}

// listElements splits the lines of a header at commas. It returns nil for no header.
func listElements(lines []string) []string {
	if lines == nil {
		return nil
	}
	return strings.Split(strings.Join(lines, ","), ",")
}

// forParameter returns the client in an element of a Forwarded header (RFC 7239), or "".
func forParameter(element string) string {
	for pair := range strings.SplitSeq(element, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if strings.EqualFold(name, "for") {
			return value
		}
	}
	return ""
}
