package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// guard admits the requests for data.
type guard struct {
	// tokenDigest is compared in place of the token, so that the time taken does not show its length.
	tokenDigest [sha256.Size]byte
	// running has an element for each request under way.
	running   chan struct{}
	shutdowns shutdowns
}

func newGuard(token string) *guard {
	return &guard{tokenDigest: sha256.Sum256([]byte(token)), running: make(chan struct{}, maxRequests)}
}

// protect passes on the requests that have the token, and holds them to the limits.
func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isFromAnotherSite(r) {
			refuse(w, http.StatusForbidden, "forbidden", "a page of another site cannot make this request")
			return
		}
		if !g.hasToken(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "unauthorized", "the token is missing or wrong")
			return
		}
		if r.ContentLength > maxBody {
			refuse(w, http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the request has %d bytes, and the limit is %d", r.ContentLength, maxBody))
			return
		}
		select {
		case g.running <- struct{}{}:
			defer func() { <-g.running }()
			g.serveWithLimits(next, w, r)
		default:
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusTooManyRequests, "unavailable", fmt.Sprintf("%d requests are under way, which is the limit: try again", maxRequests))
		}
	})
}

// isFromAnotherSite goes by a header that browsers set and pages cannot. It is a second
// defence: without CORS, another site's page cannot send an Authorization header at all.
func isFromAnotherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "same-origin" && site != "none"
}

func (g *guard) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(digest[:], g.tokenDigest[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// refuse answers with an error, in the form that the browser's API has.
func refuse(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": message, "kind": kind}) // fails only if the client has gone
}
