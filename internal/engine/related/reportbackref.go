package related

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
	"github.com/kvmap/kvmap/internal/txn"
)

// backrefAsJoin is asJoin for a single backref, which goes by the record's own key.
func (h *Hop) backrefAsJoin(source txn.Reader) report.Join {
	key := h.From.Schema.KeyField
	return report.Join{
		Name: h.Name,
		Ref:  key,
		AppendKey: func(dst, value []byte) ([]byte, error) {
			return entity.AppendTarget(dst, key.Type, h.From.Schema.ZeroKey, value)
		},
		Get: func(ctx context.Context, keys [][]byte, visit func(int, []byte) error) error {
			return h.eachReferrer(ctx, source, keys, visit)
		},
	}
}

// eachReferrer visits the documents that refer to some keys, each with the key's position.
func (h *Hop) eachReferrer(ctx context.Context, source txn.Reader, keys [][]byte, visit func(int, []byte) error) error {
	positions := make(map[string][]int, len(keys))
	for i, key := range keys {
		positions[string(key)] = append(positions[string(key)], i)
	}
	documents, err := h.referrers(ctx, source, keys)
	if err != nil {
		return err
	}
	for _, document := range documents {
		err := h.ref.Targets(document, func(key []byte) error {
			for _, i := range positions[string(key)] {
				if err := visit(i, document); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *Hop) referrers(ctx context.Context, source txn.Reader, keys query.Tuples) (documents [][]byte, _ error) {
	s := h.To.Schema
	among := query.Cond{Op: query.In, Field: h.ref.Field, Value: keys}
	plan, err := s.StoredQueries.Plan(query.Spec{Conds: []query.Cond{among}, AnyOrder: true})
	if err != nil {
		return nil, err
	}
	reader, err := h.To.Handle.ReaderFrom(ctx, source)
	if err != nil {
		return nil, err
	}
	reader.Schema = s
	cursor := query.Cursor[[]byte]{Plan: plan, Rows: &referrerRows{entity.Opener{Schema: s}}, Chunk: query.BulkChunk}
	err = reader.Read(ctx, func(source txn.Reader) error {
		for !cursor.Done() {
			chunk, err := cursor.Next(ctx, source)
			if err != nil {
				return err
			}
			documents = append(documents, chunk...)
		}
		return nil
	})
	return documents, err
}

// referrerRows is a query.Rows whose results are copies of the documents.
type referrerRows struct{ entity.Opener }

func (r *referrerRows) Make() ([]byte, error) {
	document, err := r.Doc()
	return bytes.Clone(document), err
}
