package engine

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/query"
)

// bindAcross checks a query whose conditions may cross relations.
func (q *Query) bindAcross(ctx context.Context, r *reader) (*related.Query, error) {
	return related.Bind(related.Typed(ctx, q.Collection.Binding, &r.Reader), q.Spec)
}

// planAcross gives a search the plan of such a query, for which it may read related records.
func (q *Query) planAcross(ctx context.Context, s *search) (*related.Query, error) {
	s.plan = query.Plan{}
	return related.Plan(ctx, related.Typed(ctx, q.Collection.Binding, &s.reader.Reader), q.Spec, s.reader.related, &s.plan)
}

// explain describes any query, and reads nothing.
func (q *Query) explain(ctx context.Context) (string, error) {
	var r reader
	if err := r.start(ctx, q.Collection, nil); err != nil {
		return "", err
	}
	across, err := q.bindAcross(ctx, &r)
	if err != nil {
		return "", err
	}
	return across.Explain()
}
