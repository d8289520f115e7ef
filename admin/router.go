package admin

import (
	"net/http"
	"path"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
)

// The directories below the handler's prefix.
const (
	assetsDir = "/assets/"
	apiDir    = "/api/"
)

// securityHeaders go on every response. They let the page load only its own files, and keep
// other sites from framing it or embedding an answer.
var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Cache-Control":                "no-store",
}

// router passes each request to a part of the handler. It does not know the prefix under
// which it is mounted, so it goes by the end of the path.
type router struct {
	page http.Handler
	api  http.Handler
	rpc  http.Handler
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	dir, local := splitPath(r)
	switch dir {
	case apiDir:
		rt.api.ServeHTTP(w, withPath(r, local))
	case adminwire.Dir:
		rt.rpc.ServeHTTP(w, withPath(r, local))
	case assetsDir:
		rt.servePage(w, withPath(r, local))
	default:
		rt.servePage(w, withPath(r, "/"))
	}
}

// splitPath returns the last of the handler's directories in a request's path, and the
// path from there on. Both are empty if the request is for the page.
func splitPath(r *http.Request) (dir, local string) {
	// A prefix such as /api/admin looks like a call, but a browser that goes there asks for HTML.
	wantsPage := strings.HasPrefix(r.Header.Get("Accept"), "text/html") && r.Header.Get("Authorization") == ""
	whole := "/" + strings.TrimPrefix(r.URL.Path, "/")
	if wantsPage || strings.HasSuffix(whole, "/") {
		return "", ""
	}
	last := -1
	for _, candidate := range []string{assetsDir, apiDir, adminwire.Dir} {
		if i := strings.LastIndex(whole, candidate); i > last {
			last = i
			dir = candidate
			local = whole[i:]
		}
	}
	return dir, local
}

func withPath(r *http.Request, local string) *http.Request {
	r = r.Clone(r.Context())
	r.URL.Path = local
	r.URL.RawPath = ""
	return r
}

// servePage serves a static file. These hold no data, and so need no token.
func (rt *router) servePage(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, "invalid", "the page takes only GET and HEAD")
		return
	}
	// The page's URLs are relative, so its own must end in a slash. Only RequestURI still
	// has the prefix, and a relative redirect also holds behind a proxy that strips one.
	requested, _, _ := strings.Cut(r.RequestURI, "?")
	if r.URL.Path == "/" && requested != "" && !strings.HasSuffix(requested, "/") {
		w.Header().Set("Location", "./"+path.Base(requested)+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	rt.page.ServeHTTP(w, r)
}
