package migration

import (
	"context"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration/reshape"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/stores"
)

// This file has the helpers that need no Go type. The text that each gives to
// runChange is stored in the journal, so it must not change.

// RenameField gives a field, named by its stored path, another stored name.
func (m *Migrator) RenameField(ctx context.Context, name, field, newName string) error {
	if newName == "" || strings.ContainsAny(newName, ".+,$") {
		err := errs.New(errs.ErrInvalid, "the new name is %q: give the field's own stored name, without a path", newName)
		return m.Fail(&errs.Error{Entity: name, Field: field, Err: err})
	}
	helper := "rename " + name + " " + field + " to " + newName
	named := subject{entity: name, kind: aField, part: field}
	return m.runChange(ctx, helper, named, func(source *catalog.Entity) (*change, error) {
		if !source.HasNested(field) {
			return nil, nil
		}
		next, renamed, err := source.WithFieldRenamed(field, newName)
		if err != nil {
			return nil, err
		}
		oldName := field[strings.LastIndex(field, ".")+1:]
		return m.planProjection(source, next, reshape.Projection{Renamed: renamed, OldName: oldName})
	})
}

// DropField removes a field from the catalog and from every record.
func (m *Migrator) DropField(ctx context.Context, name, field string) error {
	named := subject{entity: name, kind: aField, part: field}
	return m.runChange(ctx, "drop "+name+" "+field, named, func(source *catalog.Entity) (*change, error) {
		if !source.HasNested(field) {
			return nil, nil
		}
		next, err := source.WithoutField(field)
		if err != nil {
			return nil, err
		}
		return m.planProjection(source, next, reshape.Projection{})
	})
}

// DropIndex removes the indexes on some stored fields, joined by plus signs.
func (m *Migrator) DropIndex(ctx context.Context, name, fields string) error {
	named := subject{entity: name, kind: anIndex, part: fields}
	return m.runChange(ctx, "drop index "+name+" "+fields, named, func(source *catalog.Entity) (*change, error) {
		next, err := source.WithoutIndex(fields)
		if err != nil {
			return nil, err
		}
		if len(next.Indexes) == len(source.Indexes) {
			return nil, nil
		}
		return &change{sourceEntry: next}, nil
	})
}

// DropEntity removes an entity's records and indexes, and retires its name.
func (m *Migrator) DropEntity(ctx context.Context, name string) error {
	if err := tag.CheckEntity(name); err != nil {
		return m.Fail(err)
	}
	return m.runChange(ctx, "drop "+name, subject{entity: name}, func(source *catalog.Entity) (*change, error) {
		for _, referrer := range source.Referrers {
			if referrer != name {
				err := errs.New(errs.ErrReferenced, "%s has an enforced reference to it: drop that field or entity first", referrer)
				return nil, errs.InRecord(name, nil, err)
			}
		}
		return &change{sourceEntry: &catalog.Entity{Name: name, Gone: "dropped it"}}, nil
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
	return m.runChange(ctx, "rename "+from+" to "+to, subject{entity: from}, func(source *catalog.Entity) (_ *change, err error) {
		c := new(change)
		if source.Type != nil {
			next, _ := source.WithRefsRetargeted(from, to)
			next.Name = to
			c, err = m.planProjection(source, next, reshape.Projection{})
			if err != nil {
				return nil, err
			}
		}
		c.rename(from, to)
		return c, nil
	})
}

// planProjection returns the change that projects each of the source's documents onto next.
func (m *Migrator) planProjection(source, next *catalog.Entity, projection reshape.Projection) (*change, error) {
	if source.NeedsType() {
		err := errs.New(errs.ErrUnsupported, "only a Go type can read its plugin codec: use Transform")
		return nil, errs.InRecord(source.Name, nil, err)
	}
	s, err := uncheckedSchema(m.db.Keys(), source, nil)
	if err != nil {
		return nil, err
	}
	for i := range next.Indexes {
		next.Indexes[i].Building = false // the conversion enters every record
	}
	p := &projector{opener: entity.Opener{Schema: s}, projection: projection}
	convert := func(_ context.Context, c *conversion, e stores.Entry) error { return s.Fail(e.Key, p.convert(c, e)) }
	return &change{targets: []target{{entry: next}}, convert: convert}, nil
}

// projector converts records without a Go type. Each stays in its codec.
type projector struct {
	opener     entity.Opener
	projection reshape.Projection
}

func (p *projector) convert(c *conversion, e stores.Entry) error {
	document, err := p.opener.OpenDoc(e)
	if err != nil {
		return err
	}
	to := c.schemas[successorTarget]
	document, err = p.projection.Apply(p.opener.Schema.Type, to.Type, document)
	if err != nil {
		return err
	}
	rec, err := to.Converter.Rewrite(p.opener.Record, document)
	if err != nil {
		return err
	}
	return c.add(successorTarget, rec, document)
}
