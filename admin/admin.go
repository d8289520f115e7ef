// Package admin serves a running program's data over HTTP: a data browser for people,
// and a protocol through which the kvmap command reads, backs up and changes the store.
//
//	handler, err := admin.Handler(db, admin.Config{Token: os.Getenv("KVMAP_TOKEN")})
//	if err != nil {
//		return err
//	}
//	mux.Handle("/admin/", handler)
//
// Then open http://HOST/admin/ in a browser, or run
//
//	KVMAP_TOKEN=… kvmap --store http://HOST/admin query users
//
// Whoever has the token can read every record, those of encrypted entities included.
// Serve the handler on loopback or over TLS. docs/admin.md has the rules and limits.
package admin

import (
	"net/http"
	"strings"

	"github.com/kvmap/kvmap/admin/internal/api"
	"github.com/kvmap/kvmap/admin/internal/page"
	"github.com/kvmap/kvmap/admin/internal/rpc"
	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/tempdir"
	"github.com/kvmap/kvmap/mapper"
)

// minTokenLength is the defence against guessing, since wrong tokens are not throttled.
const minTokenLength = 16

// Config is the settings of a [Handler].
type Config struct {
	// Token is the secret that each request for data must send. It is required, and has 16 or
	// more printable ASCII characters, without spaces. Make it random, as [crypto/rand.Text] does.
	Token string
	// Writes lets the holders of the token change and delete records. Their writes go
	// through the DB, so its cache, hooks and watchers see them.
	Writes bool
}

// Handler returns a handler that serves db. It works under any path prefix, with or without
// [http.StripPrefix]. It returns [mapper.ErrInvalid] if db is nil, or the token is missing, short or malformed.
func Handler(db *mapper.DB, cfg Config) (http.Handler, error) {
	switch {
	case db == nil || (*engine.DB)(db).Core() == nil:
		return nil, errs.New(errs.ErrInvalid, "admin: the DB is nil or was never opened: get one from mapper.Open or mapper.New")
	case cfg.Token == "":
		return nil, errs.New(errs.ErrInvalid, "admin: Config.Token is empty: give a long random secret, such as the output of openssl rand -hex 16")
	case strings.ContainsFunc(cfg.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errs.New(errs.ErrInvalid, "admin: Config.Token has a space, a line break or a character outside ASCII, which a header cannot carry")
	case len(cfg.Token) < minTokenLength:
		return nil, errs.New(errs.ErrInvalid, "admin: Config.Token could be guessed: give %d or more random characters, such as the output of openssl rand -hex 16",
			minTokenLength)
	}
	tempdir.RemoveAbandoned() // such as the backup that this program was making when it was killed
	guard := newGuard(cfg.Token)
	return &router{
		page: page.Handler(),
		api:  guard.protect(browserAPI(db, cfg.Writes)),
		rpc:  guard.protect(rpc.New(db, cfg.Writes)),
	}, nil
}

// browserAPI lets a request give up the right to write, as those do that kvmap ui passes on without --writes.
func browserAPI(db *mapper.DB, writes bool) http.Handler {
	reading := api.New(db, false)
	if !writes {
		return reading
	}
	writing := api.New(db, true)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(adminwire.ReadOnlyHeader) != "" {
			reading.ServeHTTP(w, r)
			return
		}
		writing.ServeHTTP(w, r)
	})
}
