package dump

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// Export writes the named entities, or else all, with their schemas. Each write holds whole lines.
func Export(ctx context.Context, w io.Writer, all engine.Catalog, names ...string) error {
	entities, err := all.Choose(names)
	if err != nil {
		return err
	}
	// Without the applied steps, a new store would apply them to these records again.
	if history, err := all.Find(engine.HistoryEntity); err == nil {
		entities = slices.DeleteFunc(entities, func(u *engine.Untyped) bool { return u == history })
		entities = slices.Insert(entities, 0, history)
	}
	if err := entities.CheckIntegrity(ctx); err != nil {
		return err
	}
	retired, err := all.Retired(ctx)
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
		head.Entities = append(head.Entities, schema{u.Declaration(), counter})
	}
	err = x.directive(head)
	for i := 0; err == nil && i < len(entities); i++ {
		u := entities[i]
		err = x.directive(directive{Kind: records, Entity: u.Name})
		if err == nil {
			err = u.Each(ctx, func(d engine.Document) error { return x.record(u, d) })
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

type exporter struct {
	to    io.Writer
	lines []byte
}

func (x *exporter) record(u *engine.Untyped, d engine.Document) error {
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
