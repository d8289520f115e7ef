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

// gate decides who is served.
type gate struct {
	// token is a digest, so that a comparison takes the same time for any length.
	token    *[sha256.Size]byte
	networks []netip.Prefix
	hosts    []string
	origins  http.CrossOriginProtection
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

func newGate(c Config) *gate {
	g := &gate{networks: slices.Clone(c.Networks), hosts: []string{"localhost"}}
	if c.Token != "" {
		g.token = new(sha256.Sum256([]byte(c.Token)))
	} else if len(c.Networks) == 0 {
		g.networks = loopback
	}
	for _, host := range c.Hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g
}

// admit returns nil for a request that has the token, or else comes from an
// allowed network and not from a web page there.
func (g *gate) admit(r *http.Request) *Error {
	if g.hasToken(r) {
		return nil
	}
	client := clientOf(r)
	allowed := inNetworks(client, g.networks)
	switch {
	case !allowed && g.token != nil:
		return refuse(http.StatusUnauthorized, "the token is missing or wrong: send the header Authorization: Bearer TOKEN")
	case !allowed:
		return refuse(http.StatusForbidden, "the client's address, %s, is in none of the networks that the server allows", client)
	case !g.expects(r):
		return refuse(http.StatusMisdirectedRequest, "the server does not expect the Host %q: add it to the allowed hosts, or use a token", clip(r.Host, 100))
	case g.origins.Check(r) != nil:
		return refuse(http.StatusForbidden, "a web page of another origin cannot write without a token")
	}
	return nil
}

func (g *gate) hasToken(r *http.Request) bool {
	if g.token == nil {
		return false
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimLeft(token, " ")))
	return subtle.ConstantTimeCompare(digest[:], g.token[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// expects keeps out a page whose own name has been pointed at this server, and
// which a browser would therefore take for the same origin.
func (g *gate) expects(r *http.Request) bool {
	host := hostName(r.Host)
	if slices.Contains(g.hosts, host) {
		return true
	}
	addr, err := netip.ParseAddr(host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (addr.IsLoopback() || plain(addr) == plain(local.AddrPort().Addr()))
}

// hostName drops the port, and what else does not tell hosts apart.
func hostName(host string) string {
	if strings.Count(host, ":") == 1 || strings.HasPrefix(host, "[") {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// clientOf returns the peer's address, or on a Unix socket the zero Addr, which
// is in no network. X-Forwarded-For is anybody's to write, and admits nobody.
func clientOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return plain(peer.Addr())
}

func inNetworks(addr netip.Addr, networks []netip.Prefix) bool {
	return slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(addr) })
}

func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
