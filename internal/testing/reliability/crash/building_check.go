package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/mapper"
)

func checkIndexes(ctx context.Context, db *mapper.DB, log *Log) (midway bool, err error) {
	l, err := openLibrary(ctx, db)
	if err != nil {
		return false, err
	}
	if midway, err = l.check(ctx, log, log.done); err != nil {
		return false, err
	}
	if err := cmp.Or(verify(ctx, db), l.edit(ctx, log.Add)); err != nil {
		return false, err
	}
	begun := additions[:min(log.done+1, len(additions))]
	for _, a := range begun {
		if err := a.build(ctx, db); err != nil {
			return false, err
		}
	}
	still, err := l.check(ctx, log, len(begun))
	if err == nil && still {
		err = errors.New("an index is half built after Register")
	}
	return midway, err
}

// check asks for all books by each index, of which the first few must be in use.
// It reports whether one is half built.
func (l library) check(ctx context.Context, log *Log, built int) (midway bool, err error) {
	n, err := l.tallies.read(ctx, editor)
	if err := cmp.Or(err, log.admits(editor, n)); err != nil {
		return false, err
	}
	for i, a := range additions {
		q := l.books.Where(a.all)
		if err := finds(ctx, q, editions(n)); err != nil {
			return false, err
		}
		switch used := strings.Contains(q.Explain(), "index"); {
		case used && a.refusal != nil:
			return false, fmt.Errorf("an index that cannot be built is in use: %s", q.Explain())
		case !used && a.refusal == nil && i < built:
			return false, fmt.Errorf("index %d was built, and is not in use: %s", i+1, q.Explain())
		}
	}
	books, err := catalog.Load(ctx, engine.Of(l.tallies.db).Store(), "books")
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(books[0].Indexes, func(x catalog.Index) bool { return x.Building }), nil
}
