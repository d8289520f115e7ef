package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Report is told how many of an entity's records a phase of a long job has done.
type Report func(phase, entity string, done, total int)

// Copy is a copy of entities between two stores. It moves records and index
// entries as they are, so it needs no codec.
type Copy struct {
	From, To  *DB
	Overwrite bool
	Report    Report
}

// transfer is one entity of a copy: its entry in the source, and those of the
// destination before and after.
type transfer struct {
	source, was, next *catalog.Entity
	// entryOnly says that the entity is left without records.
	entryOnly bool
}

// Run copies the named entities, or all if there are none. They are closed to
// programs in the destination until all are verified.
func (c Copy) Run(ctx context.Context, names []string) error {
	entities, history, err := c.plan(ctx, names)
	if err != nil {
		return err
	}
	// The history closes last and opens first, so that no record can be read under
	// the wrong one, wherever the copy is killed.
	transfers := slices.Concat(entities, history)
	if err := c.close(ctx, transfers); err != nil {
		return err
	}
	for _, stage := range []func(context.Context, *transfer) error{c.prepare, c.fill, c.compare, c.audit} {
		for _, t := range transfers {
			if err := stage(ctx, t); err != nil {
				return errs.InRecord(t.source.Name, nil, err)
			}
		}
	}
	if carriesHistory(transfers) {
		if err := c.compareHistories(ctx); err != nil {
			return err
		}
	}
	if err := c.To.markUsed(ctx); err != nil {
		return err
	}
	for _, t := range slices.Concat(history, entities) {
		if err := c.To.setState(ctx, t.source.Name, ""); err != nil {
			return err
		}
	}
	return nil
}

// plan returns the transfers of the chosen entities, and those of planHistory.
func (c Copy) plan(ctx context.Context, names []string) (entities, history []*transfer, err error) {
	if err := c.mustBeBetweenSteps(ctx); err != nil {
		return nil, nil, err
	}
	all, err := catalog.All(ctx, c.From.store)
	if err != nil {
		return nil, nil, err
	}
	sources, err := chooseSources(all, names)
	if err != nil {
		return nil, nil, err
	}
	var copied []string
	for _, source := range sources {
		if source.Name != HistoryEntity {
			entities = append(entities, &transfer{source: source})
			copied = append(copied, source.Name)
		}
	}
	if carriesHistory(entities) || len(entities) < len(sources) {
		history, err = c.planHistory(ctx, all, copied)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, t := range slices.Concat(entities, history) {
		was, err := catalog.Load(ctx, c.To.store, t.source.Name)
		if err != nil {
			return nil, nil, err
		}
		t.was = was[0]
		if err := errors.Join(t.source.Readable(), c.canHold(ctx, t.source, sources), c.mayReplace(ctx, t)); err != nil {
			return nil, nil, err
		}
	}
	return entities, history, nil
}

// chooseSources returns the named entries, or else all, in the order of their names.
func chooseSources(all []*catalog.Entity, names []string) ([]*catalog.Entity, error) {
	all = slices.SortedFunc(slices.Values(all), func(a, b *catalog.Entity) int { return strings.Compare(a.Name, b.Name) })
	var known []string
	for _, e := range all {
		if e.Type != nil {
			known = append(known, e.Name)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, errs.New(errs.ErrInvalid, "the source has no entity %q%s", name, shape.Suggest(name, known))
		}
	}
	return slices.DeleteFunc(all, func(e *catalog.Entity) bool {
		return e.Type == nil && e.Gone == "" || len(names) > 0 && !slices.Contains(names, e.Name)
	}), nil
}

// canHold refuses an entity whose indexes or references the destination cannot keep.
func (c Copy) canHold(ctx context.Context, e *catalog.Entity, with []*catalog.Entity) error {
	if len(e.Indexes) > 0 && c.To.sharded() {
		return errs.InRecord(e.Name, nil, errs.New(errs.ErrUnsupported, "it has indexes, which a sharded store cannot keep"))
	}
	targets, err := catalog.Load(ctx, c.To.store, e.Enforced()...)
	for _, target := range targets {
		if err == nil && target.Type == nil && !slices.ContainsFunc(with, func(o *catalog.Entity) bool { return o.Name == target.Name }) {
			err = errs.InRecord(e.Name, nil, errs.New(errs.ErrInvalid, "it has an enforced reference to %s, which the destination lacks: copy that too", target.Name))
		}
	}
	return err
}

func (c Copy) mayReplace(ctx context.Context, t *transfer) error {
	was := t.was
	switch {
	case was.State == catalog.Copying:
		return nil
	case was.State != "" || was.Name == HistoryEntity:
		return was.Writable()
	case t.entryOnly:
		return mustBeEmpty(ctx, c.To.store, was.Name, "a program has begun to write it in the destination: stop that program")
	case c.Overwrite:
		return nil
	}
	return mustBeEmpty(ctx, c.To.store, was.Name, "the destination has records of it: ask to overwrite them")
}

// editor returns the runner for edits of the catalog.
func (db *DB) editor() *txn.Runner {
	if db.sharded() {
		return txn.NewRunner(entrywise{db.store}, db.refuted)
	}
	return db.runner
}

func mustBeEmpty(ctx context.Context, r txn.Reader, name, otherwise string) error {
	return txn.Each(ctx, r, stores.Range{Space: name}, func(stores.Entry) error {
		return errs.InRecord(name, nil, errs.New(errs.ErrExists, "%s", otherwise))
	})
}

// close keeps programs out of the destination's entities, or leaves them as they were.
func (c Copy) close(ctx context.Context, transfers []*transfer) error {
	for i, t := range transfers {
		err := c.closeOne(ctx, t)
		if err == nil {
			continue
		}
		for _, t := range transfers[:i+1] {
			if t.was.State == "" {
				err = errors.Join(err, c.To.setState(context.WithoutCancel(ctx), t.was.Name, ""))
			}
		}
		return err
	}
	if slices.ContainsFunc(transfers, func(t *transfer) bool { return t.was.Type != nil }) {
		return c.To.outlastReaders(ctx)
	}
	return nil
}

func (c Copy) closeOne(ctx context.Context, t *transfer) error {
	if err := c.To.setState(ctx, t.was.Name, catalog.Copying); err != nil {
		return err
	}
	source, err := catalog.Load(ctx, c.From.store, t.was.Name)
	switch {
	case err != nil:
		return err
	case source[0].State == catalog.Copying && !t.entryOnly:
		return errs.New(errs.ErrInvalid, "the source and the destination are the same store")
	}
	return c.mayReplace(ctx, t) // a writer may have come first
}

// setState closes an entity for a copy or opens it, unless a migration has it.
func (db *DB) setState(ctx context.Context, name string, state catalog.State) error {
	return db.editor().Run(ctx, func(tx *txn.Tx) error {
		loaded, err := catalog.Load(ctx, tx, name)
		switch e := loaded[0]; {
		case err != nil || e.State == state:
			return err
		case e.State != "" && e.State != catalog.Copying:
			return e.Writable()
		default:
			e.State = state
			return catalog.Save(tx, e)
		}
	})
}

// prepare empties an entity of the destination, and gives it the source's entry.
func (c Copy) prepare(ctx context.Context, t *transfer) error {
	was, err := catalog.Load(ctx, c.To.store, t.source.Name)
	if err != nil {
		return err
	}
	if err := c.To.dropSpaces(ctx, append(was[0].IndexSpaces(), t.source.Name)); err != nil {
		return err
	}
	t.next = t.source.Renumbered(was[0].LastIndex)
	return c.To.editor().Run(ctx, func(tx *txn.Tx) error {
		edit := catalog.NewEdit(tx)
		if err := edit.Replace(ctx, t.next, catalog.Copying); err != nil {
			return err
		}
		return edit.Write()
	})
}

func (db *DB) dropSpaces(ctx context.Context, spaces []string) (err error) {
	for i := 0; err == nil && i < len(spaces); i++ {
		err = db.store.DropSpace(ctx, spaces[i])
	}
	return err
}

// spaces pairs the source's spaces with the destination's, the records first.
func (t *transfer) spaces() (from, to []string) {
	name := []string{t.source.Name}
	return slices.Concat(name, t.source.IndexSpaces()), slices.Concat(name, t.next.IndexSpaces())
}

func (c Copy) fill(ctx context.Context, t *transfer) error {
	if t.entryOnly {
		return nil
	}
	name := t.source.Name
	sealer := record.NewSealer(t.source.Name)
	count, err := c.From.tally(ctx, c.Report, "copying", name, name)
	if err != nil {
		return err
	}
	from, to := t.spaces()
	err = c.From.copySpace(ctx, name, c.To, name, func(page []stores.Entry) error {
		for _, e := range page {
			if _, err := sealer.Open(e.Key, e.Value); err != nil {
				return errs.InRecord(name, c.From.keyValue(name, e.Key), err)
			}
		}
		count(len(page))
		return nil
	})
	for i := 1; err == nil && i < len(from); i++ {
		err = c.From.copySpace(ctx, from[i], c.To, to[i], func([]stores.Entry) error { return nil })
	}
	if err != nil {
		return err
	}
	highest, err := c.From.counterOf(ctx, name)
	if err != nil {
		return err
	}
	return c.To.runner.Run(ctx, func(tx *txn.Tx) error { return raiseCounter(ctx, tx, name, highest) })
}

// tally counts a space, and returns a function that reports n more of it done.
func (db *DB) tally(ctx context.Context, report Report, phase, entity, space string) (func(n int), error) {
	total, err := db.store.Count(ctx, stores.Range{Space: space})
	done := 0
	return func(n int) {
		done += n
		report(phase, entity, done, max(done, total))
	}, err
}

func (db *DB) counterOf(ctx context.Context, entity string) (highest uint64, err error) {
	err = db.runner.Run(ctx, func(tx *txn.Tx) (err error) {
		highest, err = readCounter(ctx, tx, entity)
		return err
	})
	return highest, err
}

// raiseCounter never lowers one, since processes may hold blocks below it.
func raiseCounter(ctx context.Context, tx *txn.Tx, entity string, highest uint64) error {
	stored, err := readCounter(ctx, tx, entity)
	if err == nil && highest > stored {
		writeCounter(tx, entity, highest)
	}
	return err
}

// copySpace shows each page to check before it writes it.
func (db *DB) copySpace(ctx context.Context, from string, dst *DB, to string, check func([]stores.Entry) error) error {
	sizes := newBatcher()
	write := func(batch []stores.Entry) (int, error) {
		writes := make([]stores.Write, len(batch))
		for i, e := range batch {
			writes[i] = stores.Write{Space: to, Key: e.Key, Value: e.Value, Expires: e.Expires}
		}
		return sizeOf(batch), dst.store.Commit(ctx, &stores.Batch{Writes: writes})
	}
	return pages(ctx, db.store, stores.Range{Space: from}, newBatcher(), func(page []stores.Entry) error {
		if err := check(page); err != nil {
			return err
		}
		if !dst.sharded() {
			_, err := commit(sizes, page, write)
			return err
		}
		failures := make([]error, len(page))
		concurrently(len(page), func(i int) { _, failures[i] = write(page[i : i+1]) })
		return cmp.Or(failures...)
	})
}

// Mirror copies every space into an empty store, bookkeeping and all.
func (db *DB) Mirror(ctx context.Context, dst *DB) error {
	spaces, err := db.store.Spaces(ctx)
	for i := 0; err == nil && i < len(spaces); i++ {
		err = db.copySpace(ctx, spaces[i], dst, spaces[i], func([]stores.Entry) error { return nil })
	}
	return err
}

// compare reads the records of both stores back, each against the other.
func (c Copy) compare(ctx context.Context, t *transfer) error {
	if t.entryOnly {
		return nil
	}
	name := t.source.Name
	count, err := c.From.tally(ctx, c.Report, "verifying", name, name)
	if err != nil {
		return err
	}
	lasting, err := c.From.within(ctx, c.To, name, count)
	if err != nil {
		return err
	}
	// If those are all that the copy has, it has none that the source lacks.
	if copied, err := c.To.store.Count(ctx, stores.Range{Space: name}); err != nil || copied == lasting {
		return err
	}
	_, err = c.To.within(ctx, c.From, name, func(int) {})
	return err
}

// within checks that other has each record of an entity, unless it is expiring.
// It returns how many of them never expire.
func (db *DB) within(ctx context.Context, other *DB, name string, count func(int)) (lasting int, err error) {
	const skew = time.Minute // between the clocks of this process and the stores
	err = pages(ctx, db.store, stores.Range{Space: name}, newBatcher(), func(page []stores.Entry) error {
		found := make([]bool, len(page))
		same := make([]bool, len(page))
		err := other.store.Get(ctx, keysOf(name, page), func(i int, e stores.Entry) error {
			found[i], same[i] = true, bytes.Equal(e.Value, page[i].Value) && e.Expires == page[i].Expires
			return nil
		})
		soon := time.Now().Add(skew).UnixMilli()
		for i := 0; err == nil && i < len(page); i++ {
			if e := page[i]; !same[i] && (found[i] || e.Expires == 0 || e.Expires > soon) {
				err = errs.InRecord(name, db.keyValue(name, e.Key), errs.New(errs.ErrConflict, "the copy differs from the source: stop the source's writers, and copy again"))
			} else if e.Expires == 0 {
				lasting++
			}
		}
		count(len(page))
		return err
	})
	return lasting, err
}

// audit checks the indexes of the copy, and the references from and to it.
func (c Copy) audit(ctx context.Context, t *transfer) error {
	now, err := catalog.Load(ctx, c.To.store, t.source.Name)
	if err != nil {
		return err
	}
	err = c.To.editor().Run(ctx, func(tx *txn.Tx) error { return catalog.NewEdit(tx).Check(ctx, t.source.Name) })
	if err != nil {
		return err
	}
	for _, name := range append([]string{t.source.Name}, now[0].Referrers...) {
		if t.source.Type == nil && name == t.source.Name {
			continue
		}
		found, err := c.To.verify(ctx, name, func(r reference) bool { return r.OnDelete != "" })
		switch {
		case len(found) > 0:
			return errs.InRecord(name, found[0].Key, errs.InField(found[0].Field,
				errs.New(errs.ErrCorrupt, "%v (%d problems in all): verify and mend the source, and copy again", found[0].Err, len(found))))
		case err != nil && !errors.Is(err, payload.ErrNoCodec): // such records have been compared byte for byte
			return err
		}
	}
	return nil
}
