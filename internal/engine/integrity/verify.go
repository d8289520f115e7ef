package integrity

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// Verify checks the store's pages and every entity of the catalog, in one snapshot if the
// store has them. It carries on after an entity that it cannot check, so there may be findings beside an error.
func Verify(ctx context.Context, db *core.DB) ([]Finding, error) {
	if err := db.CheckOpen(); err != nil {
		return nil, err
	}
	damage := stores.CheckIntegrity(ctx, db.Driver)
	if damage != nil && !errors.Is(damage, errs.ErrCorrupt) {
		return nil, damage
	}
	var found []Finding
	err := db.AtOneMoment(ctx, func(db *core.DB) (err error) {
		found, err = verifyCatalog(ctx, db)
		return err
	})
	return found, errors.Join(damage, err)
}

func verifyCatalog(ctx context.Context, db *core.DB) ([]Finding, error) {
	entities, err := catalog.All(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entities, func(a, b *catalog.Entity) int { return strings.Compare(a.Name, b.Name) })
	byName := map[string]*catalog.Entity{}
	for _, e := range entities {
		byName[e.Name] = e
	}
	var all []Finding
	var failures error
	for _, e := range entities {
		if ctx.Err() != nil {
			return all, cmp.Or(failures, ctx.Err())
		}
		if e.Type == nil {
			continue
		}
		found, err := verifyIfOpen(ctx, db, e, byName)
		all = append(all, found...)
		failures = errors.Join(failures, err)
	}
	return all, failures
}

// verifyIfOpen verifies an entity, and leaves out what a migration or a copy has closed.
// byName is the catalog as it was when Verify began.
func verifyIfOpen(ctx context.Context, db *core.DB, e *catalog.Entity, byName map[string]*catalog.Entity) ([]Finding, error) {
	if err := e.Readable(); err != nil {
		return nil, err
	}
	read := []string{e.Name}
	found, err := VerifyEntity(ctx, db, e.Name, func(ref entity.Reference) bool {
		target := byName[ref.Entity]
		if target == nil || target.Type == nil || target.Expires != "" { // such a key dangles by design
			return ref.Enforced()
		}
		if target.Readable() != nil {
			return false
		}
		read = append(read, target.Name)
		return true
	})
	if len(found) == 0 {
		return nil, errs.InRecord(e.Name, nil, err)
	}

	// The findings stand only if no entity that was read has been replaced meanwhile.
	latest, loadErr := catalog.Load(ctx, db.Store, read...)
	if loadErr != nil {
		return found, errs.InRecord(e.Name, nil, cmp.Or(err, loadErr))
	}
	for _, now := range latest {
		if now.Readable() != nil || now.Epoch != byName[now.Name].Epoch {
			replaced := errs.New(errs.ErrSchema, "a migration or a copy replaced records while they were checked: verify again")
			return nil, errs.InRecord(e.Name, nil, cmp.Or(err, replaced))
		}
	}
	return found, errs.InRecord(e.Name, nil, err)
}

// VerifyEntity checks an entity's records, its finished indexes, and the references that
// follow chooses. With an error, it returns the findings so far.
func VerifyEntity(ctx context.Context, db *core.DB, name string, follow func(entity.Reference) bool) ([]Finding, error) {
	if err := db.Schemas.Load(ctx, name); err != nil {
		return nil, err
	}
	h, err := db.Schemas.Entity(ctx, name)
	if err != nil {
		return nil, err
	}
	s, err := h.Schema()
	if err != nil {
		return nil, err
	}
	if s.Locked != nil { // or else every record would count as damaged
		return nil, s.Locked
	}
	refs := slices.DeleteFunc(slices.Clone(s.References), func(ref entity.Reference) bool { return !follow(ref) })
	indexes := slices.DeleteFunc(slices.Clone(s.Indexers), func(x *index.Index) bool { return x.Building })
	digest, err := compareIndexes(ctx, db, s, indexes)
	if err != nil {
		return nil, err
	}
	if digest == nil { // the indexes are right
		indexes = nil
	}

	records := recordCheck{db: db, schema: s, indexes: indexes, digest: digest, refs: refs, required: s.Requirements, decodes: true}
	all, err := inspection{db: db, space: name, check: records.run}.run(ctx)
	if err != nil {
		return all, err
	}
	for _, x := range indexes {
		entries := entryCheck{schema: s, index: x, digest: digest}
		found, err := inspection{db: db, space: x.Space, check: entries.run}.run(ctx)
		all = append(all, found...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// CheckRefs checks some records of an entity, and that the targets of some of its
// references exist. It reads once, outside any transaction.
func CheckRefs(ctx context.Context, db *core.DB, s *entity.Schema, refs []entity.Reference, records []stores.Entry) ([]Finding, error) {
	return recordCheck{db: db, schema: s, refs: refs}.run(ctx, db.Store, records)
}
