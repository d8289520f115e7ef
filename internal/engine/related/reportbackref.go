package related

import (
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
	q := &Query{entity: h.To, spec: query.Spec{AnyOrder: true}}
	plan, err := q.plan(h.among(keys))
	if err != nil {
		return err
	}
	return q.each(ctx, source, plan, func(document []byte) error {
		return h.relatedValues(document, func(key []byte) error {
			for _, i := range positions[string(key)] {
				if err := visit(i, document); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
