package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// URL is SCHEME://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/PATH][?PARAMETERS].
type URL struct {
	User, Password string
	Addrs          []string
	Path           string // without the first slash
	Settings
	TLS    *tls.Config // nil for none
	Params url.Values
}

var (
	tlsParams = []string{"tls", "tls_ca", "tls_cert", "tls_key"}

	// An @ after the hosts is refused, since what passes for a host or a path
	// may then be a part of the password.
	urlPattern  = regexp.MustCompile(`^[a-z]+://([^/?#]*@)?([^/?#@]+)(?:/([^?#@]*))?(?:\?([^#@]*))?$`)
	hostPattern = regexp.MustCompile(`^(?:([\w.-]+)|\[([0-9A-Fa-f:.]+)\])(?::(\d{1,5}))?$`)

	errMalformed = errs.New(stores.ErrInvalid,
		"the store's URL is malformed: write SCHEME://USER:PASSWORD@HOST:PORT?NAME=VALUE, with any of / ? # @ %% in a password or value percent-encoded")
)

// ParseURL reads a URL that may have the given parameters beside the shared
// ones. Its errors quote nothing that could be a password.
func ParseURL(text, defaultPort string, params ...string) (*URL, error) {
	parts := urlPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, errMalformed
	}
	login, loginErr := url.Parse("//" + parts[1] + "host")
	query, queryErr := url.ParseQuery(parts[4])
	if loginErr != nil || queryErr != nil {
		return nil, errMalformed
	}
	u := &URL{User: login.User.Username(), Path: parts[3], Params: query}
	u.Password, _ = login.User.Password()
	for host := range strings.SplitSeq(parts[2], ",") {
		addr := hostPattern.FindStringSubmatch(host)
		if addr == nil {
			return nil, errMalformed
		}
		u.Addrs = append(u.Addrs, net.JoinHostPort(addr[1]+addr[2], cmp.Or(addr[3], defaultPort)))
	}
	return u, u.readParams(slices.Concat(tlsParams, params))
}

func (u *URL) readParams(known []string) (err error) {
	if u.Settings, err = ReadParams(u.Params, known...); err != nil || !slices.ContainsFunc(tlsParams, u.Params.Has) {
		return err
	}
	u.TLS, err = loadTLS(u.Params.Get("tls_ca"), u.Params.Get("tls_cert"), u.Params.Get("tls_key"))
	return err
}

func loadTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, errs.New(stores.ErrInvalid, "tls_ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errs.New(stores.ErrInvalid, "tls_ca: %s has no PEM certificate", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, errs.New(stores.ErrInvalid, "tls_cert and tls_key must name a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
