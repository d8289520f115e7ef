package engine

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
)

// Binding is an entity of a DB, as one Go type or none.
type Binding struct {
	db    *DB
	table *table
	name  string
	// model is nil for a binding with no Go type.
	model *schema.Model
	links []*link
	fit   atomic.Pointer[fit]
}

// fit is a binding at one generation of the catalog.
type fit struct {
	*layout
	// db is nil in a fit that no binding has.
	db        *DB
	model     *schema.Model
	converter *payload.Converter
	// queries takes the model's field names, and storedQueries the stored ones.
	queries, storedQueries *query.Table
	// partial says that records may have fields which the model lacks.
	partial bool
	// blind says that an index has such a field.
	blind bool
	// callsOut says that reading a record can run the application's code.
	callsOut bool
	err      error
}

// Name returns the entity's name.
func (b *Binding) Name() string { return b.name }

// current returns the binding at the latest generation that the DB has seen.
func (b *Binding) current() (*fit, error) {
	l := b.table.layout.Load()
	f := b.fit.Load()
	if f == nil || f.layout != l {
		f = b.refit(l)
		b.fit.Store(f)
	}
	return f, f.err
}

func (b *Binding) refit(l *layout) *fit {
	f := &fit{layout: l, db: b.db, model: b.model}
	if l.Type == nil {
		f.err = errs.InRecord(b.name, nil, errs.New(errs.ErrSchema, "the store has no such entity"))
		if b.model != nil {
			f.err = fmt.Errorf("%w any more: a migration has dropped it, or the store has lost its data, in which case register it again", f.err)
		}
		return f
	}
	f.converter = payload.New(l.Type, b.model)
	f.storedQueries = query.NewTable(l.Entity, l.Type, l.key, l.indexes, b.db.caps.Ordered)
	f.queries = f.storedQueries
	if b.model == nil {
		return f
	}
	merged, err := catalog.Merge(l.Entity, b.model.Entity)
	f.err = err
	if err == nil && merged.Changed {
		f.err = errs.InRecord(b.name, nil, errs.New(errs.ErrSchema, "the store no longer has all that %s declares: register it again", b.model.Go))
	}
	f.partial = merged.Partial
	for _, x := range l.Indexes {
		f.blind = f.blind || slices.ContainsFunc(x.Fields, func(field string) bool { return !b.model.Entity.Has(field) })
	}
	f.queries = query.NewTable(l.Entity, b.model.Entity.Type, l.key, l.indexes, b.db.caps.Ordered)
	f.callsOut = b.model.Plan == nil || b.model.Plan.CallsOut() || slices.ContainsFunc(l.Codecs, func(c string) bool { return !record.BuiltIn(c) })
	return f
}

// through returns a reader whose visits may decode the entity's records.
func (f *fit) through(r txn.Reader) txn.Reader {
	if f.callsOut {
		return txn.Detached(r)
	}
	return r
}

// indexable returns ErrSchema if a record's document may lack indexed values. A
// plugin's record becomes a document by way of the model.
func (f *fit) indexable(rec record.Record) error {
	if !f.blind || record.BuiltIn(rec.Codec) {
		return nil
	}
	return f.converter.Intact(rec)
}

// fail places an error in the record with a key.
func (f *fit) fail(key []byte, err error) error {
	if err == nil {
		return nil
	}
	return errs.InRecord(f.Name, f.keyValue(key), err)
}

// keyValue returns a key as the model's key type or, failing that, as a plain value.
func (f *fit) keyValue(key []byte) any {
	if value, _, err := doc.FromTuple(nil, f.key.Type, key); err == nil && f.model != nil {
		t := f.model.KeyPlan.Shape.Go
		if p := mem.New(t); new(plan.Decoder).Decode(f.model.KeyPlan, p, value) == nil {
			return mem.Value(t, p).Interface()
		}
	}
	return plainKey(key)
}

// keyValue is that of an entity's latest Go type, if the program has registered one.
func (db *DB) keyValue(entity string, key []byte) any {
	db.mu.Lock()
	t := db.tables[entity]
	db.mu.Unlock()
	if t == nil {
		return plainKey(key)
	}
	f, err := t.latest.Load().current()
	if err != nil {
		return plainKey(key)
	}
	return f.keyValue(key)
}

// describeTarget names, in a message, a record that one of f's refers to.
func (f *fit) describeTarget(entity string, key []byte) string {
	if f.db == nil {
		return entity + " " + errs.Brief(plainKey(key))
	}
	return entity + " " + errs.Brief(f.db.keyValue(entity, key))
}

// plainKey returns a key's one element, or a list of them, or its bytes if it
// is damaged.
func plainKey(key []byte) any {
	var parts []any
	for rest := key; len(rest) > 0; {
		e, after, err := tuple.Next(rest)
		if err != nil {
			return slices.Clone(key)
		}
		parts = append(parts, e.Value())
		rest = after
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return parts
}

// describe names a record in a message.
func (f *fit) describe(key []byte) string {
	return fmt.Sprint(f.Name, " ", errs.Brief(f.keyValue(key)))
}

// goName returns what the program calls stored fields.
func (f *fit) goName(fields ...string) string {
	names := slices.Clone(fields)
	for i := 0; f.model != nil && i < len(names); i++ {
		names[i] = f.model.Entity.Type.GoPath(strings.Split(names[i], "."))
	}
	return strings.Join(names, "+")
}

// appendKey appends the key at p, which has the model's key type.
func (f *fit) appendKey(dst []byte, scratch *[]byte, p mem.Pointer) (_ []byte, err error) {
	if *scratch, err = f.model.KeyPlan.Append((*scratch)[:0], p); err != nil {
		return nil, errs.InRecord(f.Name, nil, errs.InField(f.model.Key.GoPath, err))
	}
	return doc.AppendTuple(dst, f.key.Type, *scratch)
}

// appendKeyOf appends the key of the entity at p.
func (f *fit) appendKeyOf(dst []byte, scratch *[]byte, p mem.Pointer) (_ []byte, err error) {
	if *scratch, err = f.model.Key.Append((*scratch)[:0], p); err != nil {
		return nil, errs.InRecord(f.Name, nil, errs.InField(f.model.Key.GoPath, err))
	}
	return doc.AppendTuple(dst, f.key.Type, *scratch)
}
