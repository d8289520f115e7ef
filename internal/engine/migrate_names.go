package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/txn"
)

// subject is what an operation names: an entity, and perhaps a field or an index.
type subject struct {
	entity string
	// kind is "field" or "index" if the operation names one, as part.
	kind, part string
	// revives says that the entity may be one that a migration took away.
	revives bool
}

// mustExist refuses a name that the store lacks.
func (s subject) mustExist(ctx context.Context, tx *txn.Tx) error {
	all, err := catalog.All(ctx, tx)
	if err != nil {
		return err
	}
	var known []string
	for _, e := range all {
		if e.Name == s.entity && (e.Gone == "" || s.revives) {
			return s.mustBeIn(e)
		} else if e.Type != nil {
			known = append(known, e.Name)
		}
	}
	return subject{entity: s.entity, kind: "entity"}.absent(s.entity, known)
}

func (s subject) mustBeIn(e *catalog.Entity) error {
	switch {
	case s.kind == "index" && !slices.Contains(e.IndexNames(), s.part):
		return s.absent(s.part, e.IndexNames())
	case s.kind != "field" || e.Holds(s.part):
		return nil
	case e.Type == nil:
		return s.absent(s.part, nil)
	}
	missing, near := e.FieldsNear(s.part)
	return s.absent(missing, near)
}

func (s subject) absent(name string, known []string) error {
	if i := slices.IndexFunc(known, func(path string) bool { return strings.HasSuffix(path, "."+name) }); i >= 0 {
		name = known[i]
	}
	return &errs.Error{Entity: s.entity, Field: s.part, Err: errs.New(errs.ErrInvalid,
		"the store has no %s by that stored name%s (if it is right, and this store skipped the release that had it, call the helper on m.IfPresent())",
		s.kind, shape.Suggest(name, known))}
}

// Unused reports whether no entity has records, leaving the locks and some others aside.
func (db *DB) Unused(ctx context.Context, aside ...string) (bool, error) {
	name, err := db.entityWithRecords(ctx, aside)
	return name == "", err
}
