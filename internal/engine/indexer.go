package engine

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// indexer keeps indexes right through one write of several records. It holds
// back claims on unique values until finish, so that the records may swap them.
type indexer struct {
	work             *work
	claims, releases []claim
	was, is          index.Entries
	sealed           []byte
}

// claim is a record's hold on the values of a unique index.
type claim struct {
	fit        *fit
	index      *index.Index
	entry, key []byte
	expires    int64
}

// update changes every index from a record's old state to its next.
func (x *indexer) update(f *fit, key []byte, old, next stored) error {
	for _, in := range f.indexes {
		if err := x.updateOne(f, in, key, old, next); err != nil {
			return err
		}
	}
	return nil
}

func (x *indexer) updateOne(f *fit, in *index.Index, key []byte, old, next stored) error {
	if err := x.was.Derive(in, key, old.document); err != nil {
		return err
	}
	if err := x.is.Derive(in, key, next.document); err != nil {
		return err
	}
	tx := x.work.tx
	for _, e := range x.was.List {
		switch {
		case x.is.Has(e.Key):
		case e.Claim && in.Building: // another record may have the same values, and the entry
			x.releases = append(x.releases, claim{f, in, tx.Own(e.Key), key, 0})
		case !x.tooLong(e):
			tx.Delete(in.Space, e.Key)
		}
	}
	for _, e := range x.is.List {
		switch had := x.was.Has(e.Key); {
		case had && old.expires == next.expires:
		case x.tooLong(e):
			return errs.InField(f.goName(in.Fields...), errs.New(errs.ErrTooLarge,
				"its index entry would have %d bytes, and the store's limit is %d: index a hash or a prefix of the value", len(e.Key), x.work.db.caps.MaxKey))
		case e.Claim && (!had || in.Building):
			x.claims = append(x.claims, claim{f, in, tx.Own(e.Key), key, next.expires})
		default:
			tx.Put(in.Space, e.Key, e.Value(key), next.expires)
		}
	}
	return nil
}

func (x *indexer) tooLong(e index.Entry) bool {
	limit := x.work.db.caps.MaxKey
	return limit > 0 && len(e.Key) > limit
}

// finish settles the claims.
func (x *indexer) finish(ctx context.Context) error {
	w := x.work
	var unsure []stores.Key
	for _, c := range x.releases {
		unsure = append(unsure, stores.Key{Space: c.index.Space, Bytes: c.entry})
	}
	for i := 0; w.careful && i < len(x.claims); i++ {
		unsure = append(unsure, stores.Key{Space: x.claims[i].index.Space, Bytes: x.claims[i].entry})
	}
	if err := w.prefetch(ctx, unsure); err != nil {
		return err
	}
	for _, c := range x.releases {
		if holder, _, _ := w.tx.One(ctx, c.index.Space, c.entry); bytes.Equal(holder.Value, c.key) {
			w.tx.Delete(c.index.Space, c.entry)
		}
	}
	for _, c := range x.claims {
		if w.tx.Presume(c.index.Space, c.entry, false) {
			if holder, _, _ := w.tx.One(ctx, c.index.Space, c.entry); !bytes.Equal(holder.Value, c.key) {
				return c.refusal(holder.Value)
			}
		}
		w.tx.Put(c.index.Space, c.entry, c.key, c.expires)
	}
	x.claims = x.claims[:0]
	x.releases = x.releases[:0]
	return nil
}

func (c claim) refusal(holder []byte) error {
	f := c.fit
	err := errs.New(errs.ErrExists, "it must be unique, and %s has the same value", f.describe(holder))
	if f.model != nil && slices.ContainsFunc(c.index.Fields, func(field string) bool { return !f.model.Entity.Has(field) }) {
		err = errs.New(errs.ErrSchema, "%w, as this program lacks the field: declare it, or drop it with a migration", err)
	}
	return f.fail(c.key, errs.InField(f.goName(c.index.Fields...), err))
}
