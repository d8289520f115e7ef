package untyped

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/stores"
)

// ErrWouldCascade says that a deletion was refused for what it would do to other records.
var ErrWouldCascade = errs.New(errs.ErrReferenced, "that would delete or change the records that refer to it")

// errRollBack ends the transaction of a preview.
var errRollBack = errors.New("the deletion is a preview")

// DeleteOptions says how far a deletion goes.
type DeleteOptions struct {
	// Cascade lets references reach other records. Without it, that is ErrWouldCascade.
	Cascade bool
	// Preview rolls the deletion back, and calls no hooks. It counts cascades whether they are allowed or not.
	Preview bool
	// Check is nil, or is given the document of each record before it is deleted, and may refuse.
	Check func(document []byte) error
}

// Deletion is what a deletion has done, or would do.
type Deletion struct {
	// Deleted counts the records that were asked for, and existed.
	Deleted int `json:"deleted"`
	// Cascades is in the order of the entities' names.
	Cascades []Cascade `json:"cascades,omitempty"`
}

// Cascade is what ondelete tags do to the records of one entity.
type Cascade struct {
	Entity   string `json:"entity"`
	Deleted  int    `json:"deleted"`
	Unlinked int    `json:"unlinked"`
}

// Delete removes the records with some keys, all or none.
func (e *Entity) Delete(ctx context.Context, keys [][]byte, opts DeleteOptions) (Deletion, error) {
	d := e.newDeleter(keys, nil, opts)
	err := d.deleteBatch(ctx, d.keys, e.db.Transact)
	return d.result(), errs.InRecord(e.Name, nil, err)
}

// DeleteWhere removes the records that meet some conditions, and reports how many, also
// with an error. It holds their keys in memory. Each batch is a transaction, which tests
// the conditions again.
func (e *Entity) DeleteWhere(ctx context.Context, conds []query.Cond, opts DeleteOptions) (Deletion, error) {
	var keys [][]byte
	err := e.Select(ctx, query.Spec{Conds: conds, AnyOrder: true}, func(chunk []Document) error {
		for _, d := range chunk {
			keys = append(keys, d.Key)
		}
		return nil
	})
	if err != nil {
		return Deletion{}, err
	}
	d := e.newDeleter(keys, conds, opts)
	hasReferrers := len(e.schema.Referrers) > 0
	if opts.Preview && !hasReferrers {
		return Deletion{Deleted: len(d.keys)}, nil
	}
	if !opts.Preview && hasReferrers {
		// A reference that refuses a late batch must do so before the first is committed.
		trial := e.newDeleter(keys, conds, opts)
		trial.rollBack = true
		if err := trial.deleteInBatches(ctx); err != nil {
			return Deletion{}, err
		}
	}
	err = d.deleteInBatches(ctx)
	return d.result(), err
}

// deleter deletes records in one transaction or several, and counts what that leads to.
type deleter struct {
	DeleteOptions
	entity *Entity
	// keys are sorted and distinct.
	keys [][]byte
	// conds is what a record must still meet, if anything.
	conds    []query.Cond
	rollBack bool

	// The records that the finished batches have reached, each with whether it was deleted
	// or unlinked. Batches that are rolled back may reach one twice.
	deleted int
	reached map[recordID]bool
}

type recordID struct{ entity, key string }

func (e *Entity) newDeleter(keys [][]byte, conds []query.Cond, opts DeleteOptions) *deleter {
	keys = slices.SortedFunc(slices.Values(keys), bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)
	return &deleter{DeleteOptions: opts, entity: e, keys: keys, conds: conds, rollBack: opts.Preview, reached: map[recordID]bool{}}
}

func (d *deleter) deleteInBatches(ctx context.Context) error {
	db := d.entity.db
	size := batch.MaxRecords
	if db.Sharded() {
		size = 1
	}
	_, err := batch.Commit(batch.SizerUpTo(size), d.keys, func(keys [][]byte) (int, error) {
		return 0, d.deleteBatch(ctx, keys, func(ctx context.Context, fn func(*core.Tx) error) error {
			return db.RunBatch(ctx, len(keys), fn)
		})
	})
	return errs.InRecord(d.entity.Name, nil, err)
}

// deleteBatch deletes some of the keys in a transaction that run starts.
func (d *deleter) deleteBatch(ctx context.Context, keys [][]byte, run func(context.Context, func(*core.Tx) error) error) error {
	var deleted int
	var reached map[recordID]bool
	err := run(ctx, func(tx *core.Tx) error {
		deleted = 0
		reached = map[recordID]bool{}
		tx.SkipHooks = d.Preview
		tx.OnCascade = func(entity string, key []byte, isDeleted bool) {
			if !d.isAskedFor(entity, key) {
				id := recordID{entity: entity, key: string(key)}
				reached[id] = reached[id] || isDeleted
			} else if isDeleted && !d.rollBack { // its own batch will not find it
				deleted++
			}
		}
		found, err := d.find(ctx, tx, keys)
		if err != nil {
			return err
		}
		deleted += len(found)
		if err := tx.Apply(ctx, core.Deletions(d.entity.handle, found)...); err != nil {
			return err
		}
		if err := tx.EnforceRefs(ctx); err != nil {
			return err
		}
		if len(reached) > 0 && !d.Cascade && !d.Preview {
			return ErrWouldCascade
		}
		if d.rollBack {
			return errRollBack
		}
		return nil
	})
	if err != nil && err != errRollBack { //nolint:errorlint // a wrapped one says that its reads could not be checked
		return err
	}
	d.deleted += deleted
	for id, isDeleted := range reached {
		d.reached[id] = d.reached[id] || isDeleted
	}
	return nil
}

func (d *deleter) isAskedFor(entity string, key []byte) bool {
	_, found := slices.BinarySearchFunc(d.keys, key, bytes.Compare)
	return found && entity == d.entity.Name
}

// find returns those of some keys whose records exist, and meet the conditions.
func (d *deleter) find(ctx context.Context, tx *core.Tx, keys [][]byte) (found [][]byte, _ error) {
	e := d.entity
	if _, err := tx.Use(ctx, e.handle); err != nil {
		return nil, err
	}
	if len(d.conds) > 0 {
		return d.findMatching(ctx, tx, keys)
	}
	err := tx.Get(ctx, e.storeKeys(keys), func(i int, stored stores.Entry) error {
		found = append(found, keys[i])
		if d.Check == nil { // a damaged record can be deleted
			return nil
		}
		document, err := e.Open(stored)
		if err != nil {
			return err
		}
		return e.Fail(keys[i], d.Check(document))
	})
	return found, err
}

func (d *deleter) findMatching(ctx context.Context, tx *core.Tx, keys [][]byte) ([][]byte, error) {
	e := d.entity
	q, err := related.Bind(e.related, query.Spec{Conds: d.conds})
	if err != nil {
		return nil, err
	}
	plan, err := e.schema.Queries.PlanForKeys(keys, q.Conds())
	if err != nil {
		return nil, err
	}
	rows := &entity.KeyRows{Opener: entity.Opener{Schema: e.schema}}
	cursor := query.Cursor[[]byte]{Plan: plan, Rows: rows, Chunk: query.BulkChunk}
	related.Attach(q, &cursor, tx.JoinSource(ctx))
	return cursor.List(ctx, tx.Tx)
}

func (d *deleter) result() Deletion {
	byEntity := map[string]Cascade{}
	for id, isDeleted := range d.reached {
		c := byEntity[id.entity]
		c.Entity = id.entity
		if isDeleted {
			c.Deleted++
		} else {
			c.Unlinked++
		}
		byEntity[id.entity] = c
	}
	result := Deletion{Deleted: d.deleted}
	for _, name := range slices.Sorted(maps.Keys(byEntity)) {
		result.Cascades = append(result.Cascades, byEntity[name])
	}
	return result
}
