package related

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Report binds columns to the entity's paths. It reads nothing, but the report will read
// related records from source.
func (e *Entity) Report(columns []report.Column, source txn.Reader) (*report.Report, error) {
	r, err := report.New(columns, func(c report.Column) (report.Field, error) {
		path, err := e.Resolve(c.Path)
		if err != nil {
			return report.Field{}, err
		}
		field := report.Field{Path: path.Field.Path}
		for _, h := range path.Hops {
			field.Joins = append(field.Joins, h.asJoin(source))
		}
		return field, nil
	})
	return r, errs.InRecord(e.Schema.Name, nil, err)
}

func (h *Hop) asJoin(source txn.Reader) report.Join {
	if h.Backref {
		return h.backrefAsJoin(source)
	}
	ref := h.ref.Path
	zero := doc.ZeroTuple(ref.Type)
	return report.Join{
		Name:      h.Name,
		Ref:       ref,
		AppendKey: func(dst, value []byte) ([]byte, error) { return entity.AppendTarget(dst, ref.Type, zero, value) },
		Get: func(ctx context.Context, keys [][]byte, visit func(int, []byte) error) error {
			reader, err := h.To.reader(ctx, source)
			if err != nil {
				return err
			}
			request := make([]stores.Key, len(keys))
			for i, key := range keys {
				request[i] = stores.Key{Space: h.To.Schema.Name, Bytes: key}
			}
			opener := entity.Opener{Schema: h.To.Schema}
			return reader.Read(ctx, func(source txn.Reader) error {
				return source.Get(ctx, request, func(i int, stored stores.Entry) error {
					inside, err := h.To.Handle.Scope().Open(&opener, stored)
					if err != nil || !inside {
						return err
					}
					document, err := opener.Doc()
					if err != nil {
						return err
					}
					return visit(i, document)
				})
			})
		},
	}
}

// RunReport plans a spec from [report.Report.Spec], and runs the report on its results.
// Of source, the caller sets only how to read. Related records are read from related.
func (e *Entity) RunReport(ctx context.Context, r *report.Report, spec query.Spec, source report.Source, related txn.Reader, visit report.Visitor) error {
	source.Plan = new(query.Plan)
	q, err := Plan(ctx, e, spec, related, source.Plan)
	if err != nil {
		return err
	}
	NotePlan(e.Handle.DB().Observers.Current(ctx), source.Plan, q)
	source.Prepare = func(cursor *query.Cursor[[]byte]) { Attach(q, cursor, related) }
	source.NewOpener = func() report.Opener { return &entity.Opener{Schema: e.Schema} }
	source.Fail = e.Schema.Fail
	return r.Run(ctx, source, visit)
}
