package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/kvmap/kvmap/internal/cli/status"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/mapper"
)

type verdict struct {
	Problems []problem `json:"problems"`
	// More counts the problems beyond maxProblems.
	More       int           `json:"more"`
	Unfinished []status.Work `json:"unfinished"`
	// Failures says what could not be checked, and what is wrong with the store's pages.
	Failures []string `json:"failures"`
	Read     int64    `json:"read"`
}

type problem struct {
	Kind    string `json:"kind"`
	Entity  string `json:"entity"`
	Key     string `json:"key,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// Damage is false for a dangling reference, which is allowed.
	Damage bool `json:"damage"`
}

// busy has each *core.DB with a Verify or a backup under way. A DB may have several handlers.
var busy sync.Map

// alone returns the handler for work on the whole store, of which one runs at a time.
func (s *server) alone(serve endpoint) http.Handler {
	return s.handle(func(ctx context.Context, r *request, out *response) error {
		if _, taken := busy.LoadOrStore(s.db, struct{}{}); taken {
			return errBusy
		}
		defer busy.Delete(s.db)
		return serve(ctx, r, out)
	})
}

func (s *server) verify(ctx context.Context, r *request, out *response) error {
	var v verdict
	err := withProgress(ctx, r, out, func(ctx context.Context) error {
		// A failure of either must not hide the findings.
		loadErr := r.loadCatalog(ctx, s.db)
		unfinished, listErr := status.Unfinished(ctx, s.db)

		r.progress.expect(ctx, s.db, scannedByVerify(r.catalog)...)
		findings, err := integrity.Verify(ctx, s.db)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		v = newVerdict(r.catalog, findings)
		v.Unfinished = unfinished
		if err := errors.Join(loadErr, listErr, status.WithoutClosed(err, unfinished)); err != nil {
			v.Failures = strings.Split(err.Error(), "\n")
		}
		return nil
	})
	if err != nil {
		return err
	}
	v.Read = r.progress.read.Load()
	return send(out, http.StatusOK, v)
}

// scannedByVerify lists a space once for each time that Verify scans it, in a sound store.
func scannedByVerify(all untyped.Catalog) []string {
	var spaces []string
	for _, e := range all {
		spaces = append(spaces, e.Name)
		if len(e.Indexes) > 0 {
			spaces = append(spaces, e.Name)
			spaces = append(spaces, e.IndexSpaces()...)
		}
	}
	return spaces
}

// newVerdict lists damage first, so that dangling references cannot crowd it out.
func newVerdict(all untyped.Catalog, findings []integrity.Finding) verdict {
	var v verdict
	for _, damage := range []bool{true, false} {
		for _, f := range findings {
			if (f.Fault != integrity.DanglingRef) != damage || len(v.Problems) == maxProblems {
				continue
			}
			v.Problems = append(v.Problems, problem{
				Kind:    mapper.ProblemKind(f.Fault).String(),
				Entity:  f.Entity,
				Key:     keyOfError(all, &f.Error),
				Field:   f.Field,
				Message: f.Err.Error(),
				Damage:  damage,
			})
		}
	}
	v.More = len(findings) - len(v.Problems)
	return v
}
