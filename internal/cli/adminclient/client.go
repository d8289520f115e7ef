// Package adminclient reaches the store of a running program, through its admin handler.
package adminclient

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
)

// The environment's variables.
const (
	// TokenVariable has the handler's token. No argument takes it, since other users can see those.
	TokenVariable = "KVMAP_TOKEN"
	// InsecureVariable, if it is 1, lets the token go over plain HTTP to another machine.
	InsecureVariable = "KVMAP_INSECURE_HTTP"
)

var schemePattern = regexp.MustCompile(`^(?i)https?:`)

// IsURL reports whether a store's URL is that of a running program.
func IsURL(storeURL string) bool { return schemePattern.MatchString(storeURL) }

// IsLoopback reports whether a host's name or address is this machine's own.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	if err != nil {
		return strings.EqualFold(host, "localhost")
	}
	return address.IsLoopback()
}

// Client makes requests to one program.
type Client struct {
	// base has the handler's prefix, without a final slash.
	base      *url.URL
	token     string
	transport *http.Transport
}

// FromEnvironment is New with the token and the choice of the environment's variables.
func FromEnvironment(storeURL string) (*Client, error) {
	return New(storeURL, strings.TrimSpace(os.Getenv(TokenVariable)), os.Getenv(InsecureVariable) == "1")
}

// New makes no request. Only with insecure does it take a URL that would show the token to the network.
func New(storeURL, token string, insecure bool) (*Client, error) {
	// The URL stays out of these messages until it is known to hold no secret.
	base, err := url.Parse(storeURL)
	switch {
	case err != nil || base.Hostname() == "":
		return nil, errs.New(errs.ErrInvalid, "the store's URL is malformed: write it like http://localhost:8080/admin")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errs.New(errs.ErrInvalid, "a program's URL has no login, query or fragment: give the token in $%s", TokenVariable)
	case token == "":
		return nil, errs.New(errs.ErrInvalid, "a running program needs its token: set $%s to the Token of its admin.Config", TokenVariable)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errs.New(errs.ErrInvalid, "$%s has a space or a character outside printable ASCII, as no token does", TokenVariable)
	}
	local := IsLoopback(base.Hostname())
	if base.Scheme == "http" && !local && !insecure {
		return nil, errs.New(errs.ErrInvalid, "the token and the data would cross the network to %s in clear: "+
			"use https or a tunnel, or on a network that you trust set %s=1", base.Hostname(), InsecureVariable)
	}
	base.Path = strings.TrimRight(base.Path, "/")
	base.RawPath = strings.TrimRight(base.RawPath, "/")

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 8
	if local {
		transport.Proxy = nil
	}
	return &Client{base: base, token: token, transport: transport}, nil
}

// URL returns that of a path below the handler's prefix.
func (c *Client) URL(path string) *url.URL {
	u := *c.base
	u.RawPath = cmp.Or(u.RawPath, u.EscapedPath()) + (&url.URL{Path: path}).EscapedPath()
	u.Path += path
	return &u
}

// Authorize adds the token to a request for one of the client's URLs.
func (c *Client) Authorize(r *http.Request) { r.Header.Set("Authorization", "Bearer "+c.token) }

// Transport sends requests to the program. Unlike an [http.Client], it follows no redirect.
func (c *Client) Transport() http.RoundTripper { return c.transport }

// Close closes the connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
