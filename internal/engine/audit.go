package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

func (f *fit) finding(fault Fault, key []byte, field string, err error) Finding {
	return Finding{Fault: fault, Error: errs.Error{Entity: f.Name, Key: f.keyValue(key), Field: field, Err: err}}
}

// recordAudit checks records, and that their index entries and targets exist.
type recordAudit struct {
	fit     *fit
	indexes []*index.Index
	ledger  *ledger // of the indexes: only the entries that it doubts are looked up
	refs    []reference
}

// expectation is an entry that a record calls for: in an index, or a target.
type expectation struct {
	record stores.Entry
	index  *index.Index
	value  []byte
	ref    *reference
	met    bool
}

func (a recordAudit) run(ctx context.Context, r txn.Reader, records []stores.Entry) (found []Finding, err error) {
	var keys []stores.Key
	var expected []expectation
	expect := func(space string, key []byte, e expectation) {
		keys = append(keys, stores.Key{Space: space, Bytes: bytes.Clone(key), Fresh: true})
		expected = append(expected, e)
	}
	o := examiner{opener: opener{fit: a.fit}}
	for _, e := range records {
		switch err := a.examine(&o, e, expect); {
		case errors.Is(err, payload.ErrNoCodec):
			return nil, err
		case err != nil:
			bad, _ := errors.AsType[*errs.Error](a.fit.fail(e.Key, err))
			found = append(found, Finding{Fault: BadRecord, Error: *bad, entry: e})
		}
	}
	err = r.Get(ctx, keys, func(i int, e stores.Entry) error {
		x := &expected[i]
		x.met = x.index == nil || bytes.Equal(e.Value, x.value) && e.Expires == x.record.Expires
		return nil
	})
	for i, x := range expected {
		if !x.met {
			found = append(found, a.unmet(x, keys[i]))
		}
	}
	return found, err
}

// examiner has the buffers that one record leaves to the next.
type examiner struct {
	opener
	buffer  []byte
	entries index.Entries
}

func (a recordAudit) examine(o *examiner, e stores.Entry, expect func(space string, key []byte, e expectation)) error {
	document, err := o.openDoc(e)
	if err != nil {
		return err
	}
	if err := a.fit.indexable(o.rec); err != nil {
		return errs.New(payload.ErrNoCodec, "%w", err)
	}
	if o.buffer, err = doc.Normalize(o.buffer[:0], a.fit.Type, document); err != nil {
		return err
	}
	if key, err := a.fit.key.AppendTuple(o.buffer[:0], document); record.BuiltIn(o.rec.Codec) && (err != nil || !bytes.Equal(key, e.Key)) {
		return errors.Join(err, errs.New(errs.ErrCorrupt, "the record holds another key than the one that it is stored under"))
	}
	if expires, err := a.fit.expiry(document); err != nil || expires != e.Expires {
		return errors.Join(err, errs.New(errs.ErrCorrupt, "the store's expiry of the record differs from its own"))
	}
	for _, x := range a.indexes {
		if err := o.entries.Derive(x, e.Key, document); err != nil {
			return err
		}
		for _, entry := range o.entries.List {
			if stored := asStored(entry, e); a.ledger.doubts(x, stored) {
				expect(x.Space, stored.Key, expectation{record: e, index: x, value: stored.Value})
			}
		}
	}
	for i := 0; err == nil && i < len(a.refs); i++ {
		err = a.refs[i].targets(document, func(key []byte) error {
			expect(a.refs[i].Entity, key, expectation{record: e, ref: &a.refs[i]})
			return nil
		})
	}
	return err
}

func (a recordAudit) unmet(x expectation, key stores.Key) (found Finding) {
	if x.index != nil {
		found = a.fit.finding(MissingEntry, x.record.Key, a.fit.goName(x.index.Fields...), errs.New(errs.ErrCorrupt, "the record is missing from the index"))
	} else {
		found = a.fit.finding(BrokenRef, x.record.Key, a.fit.goName(x.ref.Field),
			errs.New(errs.ErrNotFound, "it refers to %s, which does not exist", a.fit.describeTarget(key.Space, key.Bytes)))
		if x.ref.OnDelete == "" {
			found.Fault = DanglingRef
		}
	}
	found.entry = x.record
	found.index = x.index
	return found
}

// entryAudit checks that each entry of an index is one that its record has.
type entryAudit struct {
	fit    *fit
	index  *index.Index
	ledger *ledger
}

func (a entryAudit) run(ctx context.Context, r txn.Reader, entries []stores.Entry) (found []Finding, err error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e stores.Entry) bool { return !a.ledger.doubts(a.index, e) })
	// A record with a list has many entries, and is read once for them all.
	var keys []stores.Key
	owners := make([][]byte, len(entries))
	sound := make([]bool, len(entries))
	places := map[string][]int{}
	for i, e := range entries {
		owners[i], _ = a.index.RecordKey(e) // a damaged entry leads to no record
		if places[string(owners[i])] == nil {
			keys = append(keys, stores.Key{Space: a.fit.Name, Bytes: owners[i], Fresh: true})
		}
		places[string(owners[i])] = append(places[string(owners[i])], i)
	}
	o := opener{fit: a.fit}
	var derived index.Entries
	err = a.fit.through(r).Get(ctx, keys, func(_ int, e stores.Entry) error {
		document, err := o.openDoc(e)
		if err == nil {
			err = errors.Join(a.fit.indexable(o.rec), derived.Derive(a.index, e.Key, document))
		}
		// A record that cannot be read is a finding of its own, and keeps its entries.
		for _, i := range places[string(e.Key)] {
			sound[i] = err != nil || derived.Has(entries[i].Key) && e.Expires == entries[i].Expires
		}
		return nil
	})
	for i, e := range entries {
		if !sound[i] {
			stale := a.fit.finding(StaleEntry, owners[i], a.fit.goName(a.index.Fields...), errs.New(errs.ErrCorrupt, "the index has an entry that the record does not"))
			stale.entry = e
			found = append(found, stale)
		}
	}
	return found, err
}
