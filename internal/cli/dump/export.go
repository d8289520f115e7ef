package dump

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// Export writes the named entities, or else all, with their schemas. Each write holds whole lines.
func Export(ctx context.Context, w io.Writer, all untyped.Catalog, names ...string) error {
	entities, err := all.Choose(names)
	if err != nil {
		return err
	}
	// Without the applied steps, a new store would apply them to these records again.
	if history, err := all.Find(entity.History); err == nil {
		entities = slices.DeleteFunc(entities, func(u *untyped.Entity) bool { return u == history })
		entities = slices.Insert(entities, 0, history)
	}
	if err := checkPages(ctx, entities); err != nil {
		return err
	}
	retired, err := retiredNames(ctx, all)
	if err != nil {
		return err
	}
	x := exporter{to: w}
	head := directive{Kind: begin, Format: format, Retired: retired}
	for _, u := range entities {
		counter, err := u.Counter(ctx)
		if err != nil {
			return errs.InRecord(u.Name, nil, err)
		}
		head.Entities = append(head.Entities, schema{untyped.Declaration(u.Entity), counter})
	}
	err = x.directive(head)
	for i := 0; err == nil && i < len(entities); i++ {
		u := entities[i]
		err = x.directive(directive{Kind: records, Entity: u.Name})
		if err == nil {
			err = u.Each(ctx, func(d untyped.Document) error { return x.record(u, d) })
		}
	}
	if err == nil {
		err = x.directive(directive{Kind: end})
	}
	if err == nil {
		err = x.flush()
	}
	return err
}

func checkPages(ctx context.Context, entities untyped.Catalog) error {
	if len(entities) == 0 {
		return nil
	}
	return integrity.CheckPages(ctx, entities.DB(), entities.Names())
}

func retiredNames(ctx context.Context, all untyped.Catalog) (migration.Retired, error) {
	if len(all) == 0 {
		return nil, nil
	}
	return migration.RetiredNames(ctx, all.DB())
}

type exporter struct {
	to    io.Writer
	lines []byte
}

func (x *exporter) record(u *untyped.Entity, d untyped.Document) error {
	lines, err := jsondoc.Append(x.lines, u.Type, d.Value)
	switch {
	case err == nil:
		return x.endLine(lines)
	case errors.Is(err, errs.ErrInvalid):
		return x.directive(directive{Kind: msgpack, Document: d.Value})
	}
	return u.Fail(d.Key, err)
}

func (x *exporter) directive(d directive) error {
	line, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return x.endLine(append(x.lines, line...))
}

func (x *exporter) endLine(lines []byte) error {
	x.lines = lines
	x.lines = append(x.lines, '\n')
	if len(x.lines) < bufferSize {
		return nil
	}
	return x.flush()
}

func (x *exporter) flush() error {
	_, err := x.to.Write(x.lines)
	x.lines = x.lines[:0]
	return err
}
