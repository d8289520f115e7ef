package engine

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Write says how entities are written.
type Write struct {
	// Insert refuses to replace a record, related ones included.
	Insert bool
	Saving Joins

	// loaded is nil unless the write is a Modify. It has the records that With loaded.
	loaded map[mem.Pointer]bool
}

// Put writes entities: all or none, or on a sharded store each on its own.
func (b *Binding) Put(ctx context.Context, entities []mem.Pointer, how Write) error {
	if err := b.recheck(ctx, how.Saving); err != nil {
		return err
	}
	if (len(entities) > 1 || len(how.Saving) > 0) && b.db.apart(ctx) {
		_, _, err := b.putApart(ctx, entities, how)
		return err
	}
	return b.db.write(ctx, func(w *work) error { return w.save(ctx, b, entities, how) })
}

// Modify reads a record, lets change alter it, and writes it, atomically.
func (b *Binding) Modify(ctx context.Context, key mem.Pointer, with, saving Joins, change func(mem.Pointer) error) (p mem.Pointer, err error) {
	if err := b.recheck(ctx, saving); err != nil {
		return nil, err
	}
	err = b.db.write(ctx, func(w *work) error {
		f, err := w.use(b)
		if err != nil {
			return err
		}
		if p, err = w.get(ctx, b, key, with); err != nil {
			return err
		}
		how := Write{Saving: saving}
		if len(saving) > 0 {
			how.loaded = with.loadedBy(p)
		}
		if err := w.callOut(func() error { return change(p) }); err != nil {
			return err
		}
		if err := f.stillKeyed(p, key); err != nil {
			return err
		}
		if err := w.save(ctx, b, []mem.Pointer{p}, how); err != nil {
			return err
		}
		if len(saving) > 0 { // it sets ref fields, which may be in the key
			if err := f.stillKeyed(p, key); err != nil {
				return err
			}
		}
		return w.reload(ctx, p, with)
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// get reads a record in the transaction, with its relations.
func (w *work) get(ctx context.Context, b *Binding, key mem.Pointer, with Joins) (mem.Pointer, error) {
	if len(with) == 0 || !w.db.sharded() {
		return b.get(ctx, w.tx, key, with)
	}
	p, err := b.get(ctx, w.tx, key, nil)
	if err != nil {
		return nil, err
	}
	return p, b.attach(ctx, w.joinReader(ctx), []mem.Pointer{p}, with)
}

// stillKeyed refuses an entity whose key is not the one that it was read by.
func (f *fit) stillKeyed(p, key mem.Pointer) error {
	var scratch []byte
	was, _ := f.appendKey(nil, &scratch, key) // the read has encoded it already
	if is, err := f.appendKeyOf(nil, &scratch, p); err != nil || !bytes.Equal(was, is) {
		return f.fail(was, errs.InField(f.model.Key.GoPath, errs.New(errs.ErrInvalid, "Modify cannot change the key: delete the record, and put a new one")))
	}
	return nil
}

// errKeyTaken says that a generated key is in use, since another process was
// given it explicitly.
var errKeyTaken = errs.New(errs.ErrConflict, "each generated key was already taken")

// keyAttempts is how often a write generates keys before it gives up.
const keyAttempts = 10

func (w *work) save(ctx context.Context, b *Binding, entities []mem.Pointer, how Write) (err error) {
	for attempt := range keyAttempts {
		err = w.try(func(w *work) error {
			s := saver{graph: graph{work: w}, indexer: indexer{work: w}, insert: how.Insert, loaded: how.loaded, collided: attempt > 0}
			if err := s.collect(b, entities, how.Saving); err != nil {
				return err
			}
			if err := s.prepare(ctx); err != nil {
				return err
			}
			if err := s.store(ctx); err != nil {
				return err
			}
			return w.noteKeys(ctx, explicitKeysOf(nil, s.nodes))
		})
		if err != errKeyTaken { //nolint:errorlint // it is never wrapped
			break
		}
	}
	return errs.InRecord(b.name, nil, err)
}

// saver writes a graph.
type saver struct {
	graph
	indexer indexer
	insert  bool
	loaded  map[mem.Pointer]bool
	encoded []byte
	// apart says that it only prepares the nodes, for a commit each.
	apart bool
	// collided says that a key which an earlier attempt generated was taken.
	collided bool
}

// prepare makes the structs what is to be stored, but for their versions.
func (s *saver) prepare(ctx context.Context) error {
	if err := s.assignKeys(ctx); err != nil {
		return err
	}
	if err := s.reconcileEdges(ctx); err != nil {
		return err
	}
	if err := s.connectKeys(); err != nil {
		return err
	}
	if err := s.checkTwinJoins(); err != nil {
		return err
	}
	if err := s.checkBackrefs(); err != nil {
		return err
	}
	if err := s.findKept(ctx); err != nil {
		return err
	}
	if err := s.validateAll(ctx); err != nil {
		return err
	}
	if err := s.checkRelations(ctx); err != nil {
		return err
	}
	return s.bindLazies()
}

// store writes the nodes, once they are prepared.
func (s *saver) store(ctx context.Context) error {
	var old []stores.Key
	for i := range s.nodes {
		if n := &s.nodes[i]; s.needsOld(n) && (s.work.careful || !s.mustBeNew(n)) && !s.probes(n) {
			old = append(old, stores.Key{Space: n.fit.Name, Bytes: n.key})
		}
	}
	if err := s.work.prefetch(ctx, old); err != nil {
		return err
	}
	if err := s.writeAll(ctx); err != nil {
		return err
	}
	return s.indexer.finish(ctx)
}

func (s *saver) mustBeNew(n *node) bool { return n.generated || n.root && s.insert }

// needsOld reports whether a write depends on the record that it replaces.
func (s *saver) needsOld(n *node) bool {
	return s.mustBeNew(n) || s.mayBeStored(n) || len(n.fit.indexes) > 0 || n.fit.version != nil || n.fit.partial || s.work.db.sharded()
}

// address tells records apart.
type address struct{ entity, key string }

func (n *node) address() address { return address{n.fit.Name, mem.String(n.key)} }

// writeAll writes the nodes in order. Roots with one key count as successive
// writes. Related records with one key are copies, which must agree.
func (s *saver) writeAll(ctx context.Context) error {
	if len(s.nodes) == 1 {
		return s.write(ctx, &s.nodes[0])
	}
	written := make(map[address]*node, len(s.nodes))
	for i := range s.nodes {
		n := &s.nodes[i]
		at := n.address()
		var err error
		if earlier := written[at]; earlier != nil && !n.root {
			if err := s.adopt(n, earlier); err != nil {
				return n.fit.fail(n.key, err)
			}
			continue
		} else if earlier != nil {
			err = s.indexer.finish(ctx)
		}
		written[at] = n
		if err == nil {
			err = s.write(ctx, n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// adopt treats n as written if it is a copy of a node that has been.
func (s *saver) adopt(n, written *node) error {
	if version := n.fit.model.Version; version != nil && !written.kept {
		was, err := version.Append(nil, n.p)
		if err == nil {
			err = s.raise(n, was)
		}
		if err != nil {
			return err
		}
	}
	var documents [2][]byte
	for i, twin := range []*node{n, written} {
		var err error
		if documents[i], err = twin.fit.document(twin.p); err != nil {
			return err
		}
	}
	if !bytes.Equal(documents[0], documents[1]) {
		return errs.New(errs.ErrInvalid, "the write has two copies of this record that differ: make them agree, or share one pointer")
	}
	return nil
}

func (s *saver) write(ctx context.Context, n *node) error {
	if s.work.db.sharded() {
		if err := s.lookAhead(ctx, n); err != nil {
			return err
		}
	}
	f := n.fit
	old, err := s.old(ctx, n)
	if err != nil {
		return err
	}
	n.kept = s.mayBeStored(n) && old.document != nil
	if n.kept {
		return f.fail(n.key, n.requireSame(old))
	}
	if f.model.Version != nil {
		if err := s.advance(n, old); err != nil {
			return f.fail(n.key, err)
		}
	}
	amends := f.partial && old.document != nil || f.version != nil && f.model.Version == nil
	rec, document, err := f.converter.Encode(&s.encoded, n.p, amends || len(f.indexes) > 0 || f.expires != nil)
	if err == nil && amends {
		rec, document, err = f.amend(rec, document, old)
	}
	if err != nil {
		return f.fail(n.key, err)
	}
	return s.work.put(&s.indexer, f, n.key, old, rec, document)
}

// old returns the record that a node replaces.
func (s *saver) old(ctx context.Context, n *node) (old stored, err error) {
	switch f := n.fit; {
	case !s.needsOld(n) || s.mustBeNew(n) && !s.work.tx.Presume(f.Name, n.key, false):
		return old, nil
	case n.generated:
		return old, n.binding.table.counter.abandon(ctx)
	case s.mustBeNew(n):
		return old, f.fail(n.key, errs.ErrExists)
	}
	old, err = s.work.read(ctx, n.fit, n.key)
	if errors.Is(err, errs.ErrCorrupt) && n.fit.version == nil && !n.fit.partial && !s.insert {
		return stored{}, s.work.purgeEntries(ctx, n.fit, n.key) // nothing of the damaged record is needed
	}
	return old, err
}

// amend makes up for what the program does not declare: it keeps the stored
// fields that the model lacks, and raises a version that it has no tag for.
func (f *fit) amend(rec record.Record, document []byte, old stored) (_ record.Record, _ []byte, err error) {
	if f.partial && old.document != nil {
		if document, err = f.keep(rec, document, old); err != nil {
			return rec, nil, err
		}
	}
	if f.model.Version == nil {
		if document, err = f.raiseVersion(document, old); err != nil {
			return rec, nil, err
		}
	}
	rec, err = f.converter.Rewrite(rec, document)
	return rec, document, err
}

func (f *fit) keep(rec record.Record, document []byte, old stored) ([]byte, error) {
	switch {
	case !record.BuiltIn(old.Codec):
		return document, f.converter.Intact(old.Record)
	case !record.BuiltIn(rec.Codec):
		return nil, errs.New(errs.ErrSchema, "the record may have fields that this program lacks, which the codec %s would lose: "+
			"declare them, or drop them with a migration", rec.Codec)
	}
	return doc.Keep(nil, f.Type, f.model.Entity.Type, document, old.document)
}
