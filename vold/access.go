package vold

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// accessPolicy decides which requests are served.
type accessPolicy struct {
	// tokenDigest is nil if there is no token. Comparing digests takes the same
	// time whatever the length of the token that a client sends.
	tokenDigest *[sha256.Size]byte

	// A request without the token must pass all three of these.
	networks []netip.Prefix
	hosts    []string
	origins  http.CrossOriginProtection
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

func newAccessPolicy(c Config) *accessPolicy {
	p := &accessPolicy{networks: slices.Clone(c.Networks), hosts: []string{"localhost"}}
	if c.Token != "" {
		p.tokenDigest = new(sha256.Sum256([]byte(c.Token)))
	} else if len(c.Networks) == 0 {
		p.networks = loopback
	}
	for _, host := range c.Hosts {
		p.hosts = append(p.hosts, normalizeHost(host))
	}
	return p
}

// admit returns nil for a request that has the token, or that comes from an
// allowed network and was not sent by a foreign web page in a browser there.
func (p *accessPolicy) admit(r *http.Request) *Error {
	if p.hasToken(r) {
		return nil
	}
	client := peerAddr(r)
	allowed := inNetworks(client, p.networks)
	switch {
	case !allowed && p.tokenDigest != nil:
		return refuse(http.StatusUnauthorized, "the token is missing or wrong: send the header Authorization: Bearer TOKEN")
	case !allowed:
		return refuse(http.StatusForbidden, "the client's address, %s, is in none of the networks that the server allows", client)
	case !p.expectsHost(r):
		return refuse(http.StatusMisdirectedRequest,
			"the server does not expect the Host %q: add it to the allowed hosts, or use a token", truncate(r.Host, 100))
	case p.origins.Check(r) != nil:
		return refuse(http.StatusForbidden, "a web page of another origin cannot write without a token")
	}
	return nil
}

func (p *accessPolicy) hasToken(r *http.Request) bool {
	if p.tokenDigest == nil {
		return false
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimLeft(token, " ")))
	return subtle.ConstantTimeCompare(digest[:], p.tokenDigest[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// expectsHost reports whether the Host header names this server. That stops DNS
// rebinding, in which a web page points its own name at the server so that the
// browser takes the two for one origin.
func (p *accessPolicy) expectsHost(r *http.Request) bool {
	host := normalizeHost(r.Host)
	if slices.Contains(p.hosts, host) {
		return true
	}
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return false
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return addr.IsLoopback() || normalizeAddr(addr) == normalizeAddr(local.AddrPort().Addr())
}

// normalizeHost drops the port and a final dot, and folds case.
func normalizeHost(host string) string {
	if strings.Count(host, ":") == 1 || strings.HasPrefix(host, "[") {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// peerAddr returns the address at the other end of the connection. On a Unix
// socket that is the zero Addr, which is in no network. It ignores
// X-Forwarded-For, which any client can forge.
func peerAddr(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return normalizeAddr(peer.Addr())
}

func inNetworks(addr netip.Addr, networks []netip.Prefix) bool {
	return slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(addr) })
}

// normalizeAddr drops the zone, and turns an IPv4-mapped address into IPv4.
func normalizeAddr(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
