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
)

// URL is SCHEME://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/PATH][?PARAMETERS].
type URL struct {
	User, Password string
	Addrs          []string // each as HOST:PORT
	Path           string   // without the first slash
	Settings
	// TLS is nil unless the URL has tls=true, tls_ca=FILE, or tls_cert=FILE and tls_key=FILE.
	TLS *tls.Config
	// Params has all of the parameters, each with one value.
	Params url.Values
}

var (
	tlsParams = []string{"tls", "tls_ca", "tls_cert", "tls_key"}

	// The groups are the login, the hosts, the path and the query. An @ after the hosts is
	// refused, since what looks like a host or a path may then be a part of the password.
	urlPattern = regexp.MustCompile(`^[a-z+]+://([^/?#]*@)?([^/?#@]+)(?:/([^?#@]*))?(?:\?([^#@]*))?$`)
	// The groups are a name or IPv4 address, an IPv6 address, and the port.
	hostPattern = regexp.MustCompile(`^(?:([\w.-]+)|\[([0-9A-Fa-f:.]+)\])(?::(\d{1,5}))?$`)

	// errMalformed stands in for the errors of net/url, which quote the URL.
	errMalformed = invalid("the store's URL is malformed: write SCHEME://USER:PASSWORD@HOST:PORT?NAME=VALUE, " +
		"with any of / ? # @ %% in a password or value percent-encoded")
)

// SplitURL takes a URL apart, and leaves its Settings and TLS unset. It is for a driver whose
// client parses the URL too, and would quote a malformed one, password and all.
func SplitURL(text, defaultPort string) (*URL, error) {
	parts := urlPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, errMalformed
	}
	login, err := url.Parse("//" + parts[1] + "host")
	if err != nil {
		return nil, errMalformed
	}
	addrs, err := parseHosts(parts[2], defaultPort)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(parts[4])
	if err != nil {
		return nil, errMalformed
	}
	u := &URL{User: login.User.Username(), Addrs: addrs, Path: parts[3], Params: query}
	u.Password, _ = login.User.Password()
	return u, nil
}

// ParseURL parses a URL, and reads the TLS files that it names. The scheme must be lower-case
// letters and +. params names the driver's own parameters, as for [ReadParams]. The errors quote
// nothing that could be a password.
func ParseURL(text, defaultPort string, params ...string) (*URL, error) {
	u, err := SplitURL(text, defaultPort)
	if err != nil {
		return nil, err
	}
	query := u.Params
	u.Settings, err = ReadParams(query, slices.Concat(tlsParams, params)...)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(tlsParams, query.Has) {
		u.TLS, err = loadTLS(query.Get("tls_ca"), query.Get("tls_cert"), query.Get("tls_key"))
		if err != nil {
			return nil, err
		}
	}
	return u, nil
}

func parseHosts(list, defaultPort string) ([]string, error) {
	var addrs []string
	for host := range strings.SplitSeq(list, ",") {
		parts := hostPattern.FindStringSubmatch(host)
		if parts == nil {
			return nil, errMalformed
		}
		addrs = append(addrs, net.JoinHostPort(cmp.Or(parts[1], parts[2]), cmp.Or(parts[3], defaultPort)))
	}
	return addrs, nil
}

func loadTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, invalid("tls_ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, invalid("tls_ca: %s has no PEM certificate", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, invalid("tls_cert and tls_key must name a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
