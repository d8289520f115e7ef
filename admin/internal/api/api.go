// Package api is the JSON API behind the data browser. Package admin puts the check of the
// token, and the limits on time, around it.
//
// Parameters are in the query string. A response is lines of JSON: any number that report
// progress, and then one with the result or an error (respond.go).
//
// JavaScript cannot hold every stored value, so all of them travel as text (cells.go), and a
// key as one string (keys.go). Each request reads the catalog anew, since it may change.
package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mapper"
)

// The limits on requests and responses.
const (
	maxRows = 500
	// maxCell is the most characters of a value in a table or a change.
	maxCell  = 200
	maxLabel = 80
	// maxValue is the most characters of a value in a record.
	maxValue = 64 << 10
	// maxGroups is the most groups to hold in memory, and maxTop the most to send.
	maxGroups = 100_000
	maxTop    = 500
	// maxLinks is the most links for one list of references.
	maxLinks    = 100
	maxProblems = 1000
	// maxTerms is the most conditions, and the most fields to sort by.
	maxTerms = 32
	// maxQuery and maxBody are the most bytes in a query string and in a body.
	maxQuery = 64 << 10
	maxBody  = 1 << 20
	// maxReadTime ends a read that progress keeps alive. Verify, backup and changes have no such limit.
	maxReadTime = 5 * time.Minute
)

type server struct {
	db     *core.DB
	writes bool
}

func newServer(db *mapper.DB, writes bool) *server {
	return &server{db: (*engine.DB)(db).Core(), writes: writes}
}

// New returns the handler for the paths /api/NAME. Without writes, it changes nothing.
func New(db *mapper.DB, writes bool) http.Handler {
	s := newServer(db, writes)
	mux := http.NewServeMux()
	mux.Handle("GET /api/schema", reading(s, s.schema))
	mux.Handle("GET /api/count", reading(s, s.count))
	mux.Handle("GET /api/plan", reading(s, s.plan))
	mux.Handle("GET /api/rows", reading(s, s.rows))
	mux.Handle("GET /api/record", reading(s, s.record))
	mux.Handle("GET /api/groups", reading(s, s.groups))
	mux.Handle("GET /api/changes", s.handle(s.changes))
	mux.Handle("POST /api/verify", s.alone(s.verify))
	mux.Handle("POST /api/backup", s.alone(s.backup))
	mux.Handle("POST /api/record", writing(s, createRecord))
	mux.Handle("PATCH /api/record", writing(s, changeRecord))
	mux.Handle("DELETE /api/record", writing(s, deleteRecord))
	mux.Handle("GET /api/deletion", writing(s, previewDeletion)) // it writes, and rolls back
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		newResponse(w).fail(r.Context(), nil, errs.New(errs.ErrNotFound, "the API has no %s %.100s", r.Method, r.URL.Path))
	})
	return mux
}

// request is what an endpoint works from.
type request struct {
	params   url.Values
	body     io.Reader
	catalog  untyped.Catalog
	progress progress
}

func newRequest(r *http.Request) (*request, error) {
	if len(r.URL.RawQuery) > maxQuery {
		return nil, errs.New(errs.ErrTooLarge, "the query string is longer than the limit of %d KiB", maxQuery>>10)
	}
	// URL.Query would drop a malformed condition, and so select other records.
	params, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "the query string is malformed: %w", err)
	}
	return &request{params: params, body: r.Body}, nil
}

func (r *request) loadCatalog(ctx context.Context, db *core.DB) (err error) {
	r.catalog, err = untyped.Load(ctx, db)
	return err
}

// entity returns the entity that the request names, if its records can be read.
func (r *request) entity() (*untyped.Entity, error) {
	name := r.params.Get("entity")
	if name == "" {
		return nil, errs.New(errs.ErrInvalid, "the parameter entity is missing")
	}
	e, err := r.catalog.Find(name)
	if err != nil {
		return nil, err
	}
	return e, checkReadable(e)
}

func checkReadable(e *untyped.Entity) error {
	if err := e.CheckKeys(); err != nil {
		return errs.New(errLocked, "%w", err)
	}
	return e.Readable()
}

// query returns the entity, with the conditions and the order that the request gives.
func (r *request) query() (*untyped.Entity, query.Spec, error) {
	e, err := r.entity()
	if err != nil {
		return nil, query.Spec{}, err
	}
	spec := query.Spec{Order: r.params["order"]}
	if len(r.params["where"]) > maxTerms || len(spec.Order) > maxTerms {
		return nil, query.Spec{}, errs.New(errs.ErrTooLarge, "a query has at most %d conditions, and as many fields to sort by", maxTerms)
	}
	spec.Conds, err = browse.Conditions(new(jsondoc.Input), e, r.params["where"])
	return e, spec, err
}

// number returns a parameter that is from 1 to most.
func (r *request) number(name string, usual, most int) (int, error) {
	if !r.params.Has(name) {
		return usual, nil
	}
	n, err := strconv.Atoi(r.params.Get(name))
	if err != nil || n < 1 || n > most {
		return 0, errs.New(errs.ErrInvalid, "the parameter %s must be a number from 1 to %d", name, most)
	}
	return n, nil
}
