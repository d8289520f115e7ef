package dump

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/readahead"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

// write sends the spooled records to the store, in the order of the input.
func (im *importer) write(ctx context.Context) error {
	loaders := map[string]*untyped.Loader{}
	for name, t := range im.targets {
		l, err := t.NewLoader(ctx, t.tally, t.keys, im.onlyWriter())
		if err != nil {
			return err
		}
		l.Replace = im.Replace
		l.Resumed = im.resumed
		l.Committed = func(changes, found []untyped.Change) error { return im.committed(ctx, t, changes, found) }
		l.Reject = func(line int, err error) error { return im.reject(im.atRow(name, line, err)) }
		loaders[name] = l
	}
	unread := im.input.blocks
	read := func(b *readBlock) error {
		if len(unread) == 0 {
			b.documents = nil
			return io.EOF
		}
		next := unread[0]
		unread = unread[1:]
		return b.load(im.input, next)
	}
	return readahead.Each(ctx, read, func(b *readBlock) error {
		if len(b.documents) == 0 {
			return nil
		}
		return im.writeBlock(ctx, loaders[b.entity], b)
	})
}

// readBlock is a block of the input, back in memory.
type readBlock struct {
	entity    string
	documents []untyped.Incoming
	// data is the memory that the documents are in.
	data []byte
}

// load reads a block into the memory of the one before.
func (r *readBlock) load(input *spool, b block) error {
	r.entity = b.entity
	r.data = slices.Grow(r.data[:0], b.size)[:b.size]
	r.documents = slices.Grow(r.documents[:0], b.rows)
	return input.read(b, r.data, func(read row) {
		r.documents = append(r.documents, untyped.Incoming{Document: read.Document, Line: read.line})
	})
}

// writeBlock writes a block of the input, and saves how far the import has come.
func (im *importer) writeBlock(ctx context.Context, l *untyped.Loader, b *readBlock) error {
	documents := b.documents
	t := im.targets[b.entity]
	part := im.state.Entities[b.entity]
	for i := range documents {
		documents[i].Done = t.loaded+i < part.Done
	}
	if err := l.Load(ctx, documents); err != nil {
		return err
	}
	t.loaded += len(documents)
	part.Done = max(part.Done, t.loaded)
	return im.save(ctx)
}

func (im *importer) incoming(b block) ([]untyped.Incoming, error) {
	var read readBlock
	err := read.load(im.input, b)
	return read.documents, err
}

// committed notes one of a loader's commits. One that cannot go in the journal is undone
// at once, since takeBack would not know of it.
func (im *importer) committed(ctx context.Context, t *target, changes, found []untyped.Change) error {
	if err := im.journal.addChanges(t.Name, changes); err != nil {
		_, undoErr := t.Undo(context.WithoutCancel(ctx), changes)
		return errors.Join(err, undoErr)
	}
	if err := im.found.addChanges(t.Name, found); err != nil {
		return err
	}
	im.Earlier += len(found)
	im.Imported += len(changes) + len(found)
	im.Progress("written", len(changes)+len(found))
	return im.heartbeat(ctx)
}

// checkRefs runs after all writes, since a record may come before its target.
func (im *importer) checkRefs(ctx context.Context, written *spool) error {
	for _, b := range written.blocks {
		t := im.targets[b.entity]
		if !t.EnforcesRefs() {
			continue
		}
		changes, err := written.changes(b)
		if err != nil {
			return err
		}
		line, err := t.CheckRefs(ctx, changes)
		if line > 0 {
			return im.atRow(b.entity, line, err)
		}
		if err != nil {
			return err
		}
		im.Progress("checked", len(changes))
		if err := im.heartbeat(ctx); err != nil {
			return err
		}
	}
	return nil
}
