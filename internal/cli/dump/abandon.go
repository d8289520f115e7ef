package dump

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

// Abandoned is the imports that [Abandon] has forgotten.
type Abandoned struct {
	Imports []*untyped.ImportState
	// All says that every import was, since a damaged state does not say which it is of.
	All bool
}

// Abandon forgets the unfinished imports into an entity, or for "" all of them. Their records
// stay. With an error, the result has those that were forgotten by then.
func Abandon(ctx context.Context, db *core.DB, entity string) (done Abandoned, _ error) {
	imports, err := untyped.Imports(ctx, db)
	if errors.Is(err, errs.ErrCorrupt) && entity == "" {
		err := untyped.ForgetImports(ctx, db)
		return Abandoned{All: err == nil}, err
	}
	if err != nil {
		return done, err
	}
	imports = slices.DeleteFunc(imports, func(s *untyped.ImportState) bool { return entity != "" && s.Entities[entity] == nil })
	if len(imports) == 0 {
		return done, errs.New(errs.ErrNotFound, "there is no unfinished import to abandon")
	}
	for _, s := range imports {
		if err := untyped.ForgetImport(ctx, db, s); err != nil {
			return done, err
		}
		done.Imports = append(done.Imports, s)
	}
	return done, nil
}
