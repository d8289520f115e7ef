package vold

import (
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// Config is the settings of a [Handler]. The zero Config serves this machine
// alone, and no web page on it.
type Config struct {
	// Lifetime is how long a record lives after a PUT or a POST. 0 means
	// [DefaultLifetime].
	Lifetime time.Duration
	// Encrypt stores the values encrypted, under the DB's [mapper.EncryptionKeys]. Scopes,
	// types, names, sources and expiry times stay readable in the store. New encrypts the
	// records that are already there, and from then on every server needs the keys.
	Encrypt bool

	// Token admits any request with the header Authorization: Bearer TOKEN. It
	// has 16 or more visible ASCII characters.
	Token string
	// Networks admits clients without the token. If there is neither a Token nor
	// a network, it is loopback.
	Networks []netip.Prefix
	// Hosts are the names that a request without the token may have in its Host
	// header, beside localhost and the address that it was sent to.
	Hosts []string

	// TrustedProxies are the networks of reverse proxies that report their clients'
	// addresses, in X-Forwarded-For, Forwarded or X-Real-IP. That address is then
	// the source of a key that names none. Through any other proxy, a write of such
	// a key is refused. This has no bearing on who is admitted.
	TrustedProxies []netip.Prefix

	// Logger gets failures of the store, and each request at debug level. Nil
	// means [slog.Default].
	Logger *slog.Logger
	// Metrics are served at /metrics beside the handler's own. Their names must differ
	// from those, which include the metrics of Go and the process.
	Metrics prometheus.Gatherer
}

func (c Config) check() error {
	switch {
	case c.Lifetime != 0 && c.Lifetime < time.Millisecond:
		return errs.New(mapper.ErrInvalid, "the lifetime is %v: give 1ms or more", c.Lifetime)
	case c.Token != "" && (len(c.Token) < minTokenLength || !isVisibleASCII(c.Token)):
		return errs.New(mapper.ErrInvalid,
			"the token needs %d or more visible ASCII characters: make one with openssl rand -hex 16", minTokenLength)
	case slices.ContainsFunc(c.Networks, isBadNetwork):
		return errs.New(mapper.ErrInvalid, "the allowed networks are %v: write each like 10.0.0.0/8 or fd00::/8", c.Networks)
	case slices.ContainsFunc(c.TrustedProxies, isBadNetwork):
		return errs.New(mapper.ErrInvalid, "the trusted proxies are %v: write each like 10.1.2.3/32 or fd00::/8", c.TrustedProxies)
	case slices.ContainsFunc(c.Hosts, isBadHost):
		return errs.New(mapper.ErrInvalid, "the allowed hosts are %q: write each in full, like vold.example.com", c.Hosts)
	}
	return nil
}

// isBadNetwork also rejects IPv4-mapped networks, which no normalized address is in.
func isBadNetwork(n netip.Prefix) bool { return !n.IsValid() || n.Addr().Is4In6() }

func isBadHost(host string) bool { return host == "" || strings.ContainsAny(host, "/* ") }

func isVisibleASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Listen checks the settings, and listens on a TCP address for [Handler.Serve].
// It refuses an address beyond loopback unless there is a Token or a network.
func (c Config) Listen(addr string) (net.Listener, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, errs.New(mapper.ErrInvalid, "cannot listen on %q, which should be like 127.0.0.1:8080: %w", addr, err)
	}
	if !resolved.IP.IsLoopback() && c.Token == "" && len(c.Networks) == 0 {
		return nil, errs.New(mapper.ErrInvalid,
			"other machines could reach %q: listen on 127.0.0.1, or set a token or the allowed networks", addr)
	}
	return net.Listen("tcp", resolved.String())
}
