package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/stores"
)

// looseFit can read and write records by a model whose tags may not be the layout's.
func looseFit(l *layout, model *schema.Model) *fit {
	return &fit{layout: l, model: model, converter: payload.New(l.Type, model)}
}

// reshaped is the outcome in which each document is projected onto next.
func reshaped(source, next *catalog.Entity, p projection) (*outcome, error) {
	if source.NeedsType() {
		return nil, errs.InRecord(source.Name, nil, errs.New(errs.ErrUnsupported, "only a Go type can read its plugin codec: use Transform"))
	}
	l, err := newLayout(source)
	if err != nil {
		return nil, errs.InRecord(source.Name, nil, err)
	}
	for i := range next.Indexes {
		next.Indexes[i].Building = false
	}
	o := &opener{fit: looseFit(l, nil)}
	return &outcome{targets: []target{{entry: next}}, convert: func(_ context.Context, c *conversion, e stores.Entry) error {
		document, err := o.openDoc(e)
		if err == nil {
			document, err = p.append(nil, source.Type, next.Type, document, 0)
		}
		rec := o.rec
		if err == nil {
			rec, err = c.fits[0].converter.Rewrite(rec, document)
		}
		if err == nil {
			err = c.emit(0, rec, document)
		}
		return o.fit.fail(e.Key, err)
	}}, nil
}

// RenameField gives a field, named by its stored path, another stored name.
func (m *Migrator) RenameField(ctx context.Context, entity, field, name string) error {
	if name == "" || strings.ContainsAny(name, ".+,$") {
		return m.Fail(&errs.Error{Entity: entity, Field: field, Err: errs.New(errs.ErrInvalid, "the new name is %q: give the field's own stored name, without a path", name)})
	}
	return m.apply(ctx, "rename "+entity+" "+field+" to "+name, subject{entity: entity, kind: "field", part: field}, func(source *catalog.Entity) (*outcome, error) {
		if !source.Holds(field) {
			return nil, nil
		}
		next, renamed, err := source.WithFieldRenamed(field, name)
		if err != nil {
			return nil, err
		}
		return reshaped(source, next, projection{renamed: renamed, was: field[strings.LastIndex(field, ".")+1:]})
	})
}

// DropField removes a field from the catalog and from every record.
func (m *Migrator) DropField(ctx context.Context, entity, field string) error {
	return m.apply(ctx, "drop "+entity+" "+field, subject{entity: entity, kind: "field", part: field}, func(source *catalog.Entity) (*outcome, error) {
		if !source.Holds(field) {
			return nil, nil
		}
		next, err := source.WithoutField(field)
		if err != nil {
			return nil, err
		}
		return reshaped(source, next, projection{})
	})
}

// DropIndex removes the indexes on some stored fields, joined by plus signs.
func (m *Migrator) DropIndex(ctx context.Context, entity, fields string) error {
	return m.apply(ctx, "drop index "+entity+" "+fields, subject{entity: entity, kind: "index", part: fields}, func(source *catalog.Entity) (*outcome, error) {
		next, err := source.WithoutIndex(fields)
		if len(next.Indexes) == len(source.Indexes) {
			return nil, nil
		}
		return &outcome{entry: next}, err
	})
}

// DropEntity removes an entity's records and indexes, and retires its name.
func (m *Migrator) DropEntity(ctx context.Context, entity string) error {
	if err := tag.CheckEntity(entity); err != nil {
		return m.Fail(err)
	}
	return m.apply(ctx, "drop "+entity, subject{entity: entity}, func(source *catalog.Entity) (*outcome, error) {
		if i := slices.IndexFunc(source.Referrers, func(name string) bool { return name != entity }); i >= 0 {
			return nil, errs.InRecord(entity, nil, errs.New(errs.ErrReferenced, "%s has an enforced reference to it: drop that field or entity first", source.Referrers[i]))
		}
		return &outcome{entry: &catalog.Entity{Name: entity, Gone: "dropped it"}}, nil
	})
}

// RenameEntity moves an entity to another name, and retires the old one.
func (m *Migrator) RenameEntity(ctx context.Context, from, to string) error {
	for _, name := range []string{from, to} {
		if err := tag.CheckEntity(name); err != nil {
			return m.Fail(err)
		}
	}
	if from == to {
		return m.Fail(errs.InRecord(from, nil, errs.New(errs.ErrInvalid, "its new name is the same as the old")))
	}
	return m.apply(ctx, "rename "+from+" to "+to, subject{entity: from}, func(source *catalog.Entity) (o *outcome, err error) {
		next, _ := source.Repointed(from, to)
		next.Name = to
		o = new(outcome)
		if source.Type != nil {
			if o, err = reshaped(source, next, projection{}); err != nil {
				return nil, err
			}
		}
		o.rename(from, to)
		return o, nil
	})
}

func (o *outcome) rename(from, to string) {
	o.entry = &catalog.Entity{Name: from, Gone: "renamed it to " + to}
	o.renamed = to
}
