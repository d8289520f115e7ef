package migration

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/txn"
)

// subject is what a helper names: an entity, and perhaps a field or an index of it.
type subject struct {
	entity string
	// kind and part are set if the helper names a field or an index.
	kind nameKind
	part string
	// mayBeRetired says that the entity may be one that a migration took away.
	mayBeRetired bool
}

// nameKind is what an error calls a name.
type nameKind string

const (
	anEntity nameKind = "entity"
	aField   nameKind = "field"
	anIndex  nameKind = "index"
)

// requireExists returns ErrInvalid for a name that the store lacks, which is most likely misspelt.
func (s subject) requireExists(ctx context.Context, tx *txn.Tx) error {
	all, err := catalog.All(ctx, tx)
	if err != nil {
		return err
	}
	var known []string
	for _, e := range all {
		if e.Name == s.entity && (e.Gone == "" || s.mayBeRetired) {
			return s.requirePart(e)
		}
		if e.Type != nil {
			known = append(known, e.Name)
		}
	}
	return subject{entity: s.entity, kind: anEntity}.errAbsent(s.entity, known)
}

func (s subject) requirePart(e *catalog.Entity) error {
	switch {
	case s.kind == anIndex && !slices.ContainsFunc(e.Indexes, func(x catalog.Index) bool { return x.AnswersTo(s.part) }):
		return s.errAbsent(s.part, e.IndexNames())
	case s.kind != aField || e.HasNested(s.part):
		return nil
	case e.Type == nil:
		return s.errAbsent(s.part, nil)
	}
	missing, near := e.FieldsNear(s.part)
	return s.errAbsent(missing, near)
}

// errAbsent suggests one of the known names, above all a path that ends in the given one.
func (s subject) errAbsent(name string, known []string) error {
	if i := slices.IndexFunc(known, func(path string) bool { return strings.HasSuffix(path, "."+name) }); i >= 0 {
		name = known[i]
	}
	err := errs.New(errs.ErrInvalid, "the store has no %s by that stored name%s "+
		"(if it is right, and this store skipped the release that had it, call the helper on m.IfPresent())",
		s.kind, shape.Suggest(name, known))
	return &errs.Error{Entity: s.entity, Field: s.part, Err: err}
}
