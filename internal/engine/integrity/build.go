package integrity

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// FinishBuilds builds the unfinished indexes that the handle's Go type needs. If one
// fails, the others are still built, so that none is left half done.
func FinishBuilds(ctx context.Context, h *core.Handle) error {
	s, err := h.Schema()
	if err != nil {
		return err
	}
	var failures error
	for _, x := range s.Indexers {
		if x.Building && modelNeeds(s, x) {
			failures = errors.Join(failures, build(ctx, h.DB(), s, x))
		}
	}
	if cannotBeIndexed(failures) {
		return errors.Join(failures, abandonFolds(ctx, h.DB(), s))
	}
	if failures != nil {
		return failures
	}
	return finishFolds(ctx, h)
}

// cannotBeIndexed reports whether a build has failed for what the records hold.
func cannotBeIndexed(err error) bool {
	return errors.Is(err, errs.ErrExists) || errors.Is(err, errs.ErrTooLarge)
}

// modelNeeds reports whether the Go type needs an index that x serves, and that no
// finished index does.
func modelNeeds(s *entity.Schema, x *index.Index) bool {
	return slices.ContainsFunc(s.IndexesFor(s.Model.Entity), func(declared catalog.Index) bool {
		served := slices.ContainsFunc(s.Indexes, func(y catalog.Index) bool { return !y.Building && y.Serves(declared) })
		return x.Serves(declared) && !served
	})
}

// build adds the existing records to an index that writers already keep up. It commits
// its progress as it goes, so any process can carry it on. If the records cannot be in
// the index, it removes that from the catalog.
func build(ctx context.Context, db *core.DB, s *entity.Schema, x *index.Index) error {
	b := builder{db: db, schema: s, index: x, sizer: batch.NewSizer()}
	err := b.addRecords(ctx)
	impossible := cannotBeIndexed(err)
	if err != nil && !impossible { // a later try may succeed
		return errs.InRecord(s.Name, nil, err)
	}
	endErr := b.end(ctx, !impossible)
	return errors.Join(errs.InRecord(s.Name, nil, err), errs.InRecord(s.Name, nil, endErr))
}

// builder is one process's work on one unfinished index.
type builder struct {
	db     *core.DB
	schema *entity.Schema
	index  *index.Index
	sizer  *batch.Sizer
}

var progressSealer = record.NewSealer(catalog.BuildSpace)

// progressKey is where catalog.BuildSpace has the key of the last record that was added.
func (b builder) progressKey() []byte { return catalog.Key(b.index.Space) }

func (b builder) loadProgress(ctx context.Context) (lastKey []byte, _ error) {
	keys := []stores.Key{{Space: catalog.BuildSpace, Bytes: b.progressKey(), Fresh: true}}
	err := b.db.Store.Get(ctx, keys, func(_ int, e stores.Entry) error {
		rec, _ := progressSealer.Open(e.Key, e.Value) // if it is damaged, start again
		lastKey = bytes.Clone(rec.Payload)
		return nil
	})
	return lastKey, err
}

func (b builder) saveProgress(tx *core.Tx, lastKey []byte) {
	key := b.progressKey()
	tx.Put(catalog.BuildSpace, key, progressSealer.Append(nil, key, record.Record{Codec: record.Msgpack, Payload: lastKey}), 0)
}

// addRecords starts with short runs, so that a process which lives only briefly still
// makes progress.
func (b builder) addRecords(ctx context.Context) error {
	lastKey, err := b.loadProgress(ctx)
	if err != nil {
		return err
	}
	if b.schema.Writable() == nil { // an earlier try may have died before it freed its index
		if err := dropRemovedIndexes(ctx, b.db, b.schema.Entity); err != nil {
			return err
		}
	}

	const growth = 8
	length := 1
	run := &sortedRun{opener: entity.Opener{Schema: b.schema}, index: b.index}
	rest := stores.Range{Space: b.schema.Name, Resume: lastKey}
	err = batch.Pages(ctx, b.db.Store, rest, batch.NewSizer(), func(page []stores.Entry) error {
		run.add(page)
		if len(run.members) < length && !run.full() {
			return nil
		}
		length = growth * len(run.members)
		return b.flush(ctx, run)
	})
	if err != nil {
		return err
	}
	return b.flush(ctx, run)
}

// flush empties a run into the index. Its last commit saves the progress.
func (b builder) flush(ctx context.Context, run *sortedRun) error {
	defer run.reset()
	run.sort()
	_, err := batch.Commit(b.sizer, run.members, func(members []member) (int, error) {
		keys, size := run.records(members)
		endsRun := members[len(members)-1] == run.members[len(run.members)-1]
		return size, b.db.RunBatch(ctx, len(members), func(tx *core.Tx) error {
			if endsRun {
				b.saveProgress(tx, run.lastKey)
			}
			return tx.AddToIndex(ctx, b.schema, b.index, keys)
		})
	})
	return err
}

// end hands a complete index to the planner, and removes any other.
func (b builder) end(ctx context.Context, complete bool) error {
	removed := false
	err := b.db.EditCatalog(ctx, func(tx *txn.Tx) error {
		loaded, err := catalog.Load(ctx, tx, b.schema.Name)
		if err != nil {
			return err
		}
		e := loaded[0]
		tx.Delete(catalog.BuildSpace, b.progressKey())
		i := slices.IndexFunc(e.Indexes, func(x catalog.Index) bool { return x.ID == b.index.ID })
		removed = i < 0
		switch {
		case removed || !e.Indexes[i].Building: // another process has ended the build
			return nil
		case complete:
			e.Indexes[i].Building = false
		default:
			e.Indexes = slices.Delete(e.Indexes, i, i+1)
			removed = true
		}
		return catalog.Save(tx, e)
	})
	if err != nil {
		return err
	}
	if removed {
		if err := b.db.Store.DropSpace(ctx, b.index.Space); err != nil {
			return err
		}
	}
	return b.db.Schemas.Load(ctx, b.schema.Name)
}
