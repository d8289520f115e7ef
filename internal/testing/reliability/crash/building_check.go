package crash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/mapper"
)

// checkIndexes checks the books as they were left. It then finishes the build that
// was under way, and checks them again.
func checkIndexes(ctx context.Context, db *mapper.DB, log *Log) (midway bool, err error) {
	l, err := openLibrary(ctx, db)
	if err != nil {
		return false, err
	}
	midway, err = l.check(ctx, log, log.done)
	if err != nil {
		return false, err
	}
	if err := verify(ctx, db); err != nil {
		return false, err
	}
	if err := l.edit(ctx, log.Add); err != nil {
		return false, err
	}
	begun := newIndexes[:min(log.done+1, len(newIndexes))]
	for _, index := range begun {
		if err := index.build(ctx, db); err != nil {
			return false, err
		}
	}
	stillMidway, err := l.check(ctx, log, len(begun))
	if err != nil {
		return false, err
	}
	if stillMidway {
		return false, errors.New("an index is half built after Register")
	}
	return midway, nil
}

// check asks for all books by each index's condition. The first built of the
// indexes must be in use. It reports whether any index is half built.
func (l library) check(ctx context.Context, log *Log, built int) (midway bool, err error) {
	n, err := l.tallies.read(ctx, editor)
	if err != nil {
		return false, err
	}
	if err := log.checkWriteCount(editor, n); err != nil {
		return false, err
	}
	for i, index := range newIndexes {
		q := l.books.Where(index.all)
		if err := checkQuery(ctx, q, booksAfter(n)); err != nil {
			return false, err
		}
		used := strings.Contains(q.Explain(), "index")
		switch {
		case used && index.wantErr != nil:
			return false, fmt.Errorf("an index that cannot be built is in use: %s", q.Explain())
		case !used && index.wantErr == nil && i < built:
			return false, fmt.Errorf("index %d was built, and is not in use: %s", i+1, q.Explain())
		}
	}
	books, err := catalog.Load(ctx, (*engine.DB)(l.tallies.db).Core().Store, "books")
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(books[0].Indexes, func(x catalog.Index) bool { return x.Building }), nil
}
