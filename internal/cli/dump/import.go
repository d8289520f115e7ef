package dump

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// Options says how to import.
type Options struct {
	// Entity is the one that plain records are for. It is empty for an export.
	Entity string
	// Source names the input, for messages about an import that did not finish.
	Source string
	Input  *jsondoc.Input
	// Replace allows writing over records that have the same key.
	Replace bool
	// Skip, if set, is told of each bad record, and the import goes on without it.
	Skip func(error)
	// Progress, if set, is told that a stage has done n more records.
	Progress func(stage string, n int)
}

// Result counts an import's records.
type Result struct {
	Imported int `json:"imported"`
	Skipped  int `json:"skipped"`
	// Earlier is how many of the imported records an interrupted run had written.
	Earlier int `json:"earlier,omitempty"`
}

type importer struct {
	Options
	Result
	db      *core.DB
	catalog untyped.Catalog
	targets map[string]*target
	// input has the vetted records, and journal the changes of each commit.
	input, journal *spool
	// found has the keys of an interrupted run's records, for checkRefs.
	found *spool

	// unfinished is the imports that the store had at the start.
	unfinished []*untyped.ImportState
	// state is nil until it is in the store, and saved is when it last went there.
	state *untyped.ImportState
	saved time.Time
	// resumed says that this run finishes an interrupted one.
	resumed bool

	current             *target
	inExport, sawExport bool
	// steps is of the export under way, and exports has those that are checked.
	steps   *exportSteps
	exports []*migration.Migrated
	rows    int // in the open block of input
	scratch []byte
}

// Import reads all of r and then writes it, in batches. If that fails or ctx ends,
// it takes back the records that it wrote, though not the schemas and steps. If it cannot,
// or is killed, the next Import of the same input finishes it, and one of other
// input into its entities is ErrUnfinished. On a store that one process owns,
// nothing else may write meanwhile.
func Import(ctx context.Context, db *core.DB, r io.Reader, opts Options) (_ Result, err error) {
	im := &importer{Options: opts, db: db, targets: map[string]*target{}}
	if im.Progress == nil {
		im.Progress = func(string, int) {}
	}
	if im.Input == nil {
		im.Input = new(jsondoc.Input)
	}
	for _, s := range []**spool{&im.input, &im.journal, &im.found} {
		if *s, err = newSpool(); err != nil {
			return Result{}, err
		}
		defer (*s).close()
	}
	if err := im.run(ctx, r); err != nil {
		return Result{}, fmt.Errorf("%w\n%w", err, im.takeBack(context.WithoutCancel(ctx), err))
	}
	if err := im.forget(context.WithoutCancel(ctx)); err != nil {
		return Result{}, fmt.Errorf("%w\nall records are imported: run the import again only if the store still lists it as unfinished", err)
	}
	return im.Result, nil
}

func (im *importer) run(ctx context.Context, r io.Reader) (err error) {
	if im.catalog, err = untyped.Load(ctx, im.db); err != nil {
		return err
	}
	if im.Entity != "" {
		im.current = new(target)
		if im.current.Entity, err = im.catalog.Find(im.Entity); err != nil {
			return err
		}
		im.targets[im.Entity] = im.current
	}
	if im.unfinished, err = untyped.Imports(ctx, im.db); err != nil {
		return err
	}
	digest, err := im.readAndDigest(ctx, r)
	if err != nil {
		return err
	}
	earlier, err := im.earlierRun(ctx, digest)
	if err != nil {
		return err
	}
	if err := im.declare(ctx); err != nil {
		return err
	}
	if err := im.writeSteps(ctx); err != nil {
		return err
	}
	if err := im.begin(ctx, digest, earlier); err != nil {
		return err
	}
	if err := im.write(ctx); err != nil {
		return err
	}
	if err := im.checkRefs(ctx, im.found); err != nil {
		return err
	}
	return im.checkRefs(ctx, im.journal)
}

// readAndDigest is read. It returns a digest of all that decides the records.
func (im *importer) readAndDigest(ctx context.Context, r io.Reader) (string, error) {
	hash := sha256.New()
	zone := ""
	if im.Input.Zone != nil {
		zone = im.Input.Zone.String()
	}
	fmt.Fprintf(hash, "%q %q %t %t\n", im.Entity, zone, im.Input.IgnoreUnknown, im.Input.NullAsZero)
	err := im.read(ctx, io.TeeReader(r, hash))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// reject returns the error of a bad record, or nil to go on without it.
func (im *importer) reject(err error) error {
	if im.Skip == nil || im.readingSteps() {
		return err
	}
	im.Skipped++
	im.Skip(err)
	return nil
}

func (im *importer) declare(ctx context.Context) (err error) {
	names := slices.Sorted(maps.Keys(im.targets))
	for _, name := range names {
		if t := im.targets[name]; t.draft {
			if err := t.Declare(ctx); err != nil {
				return err
			}
		}
	}
	im.catalog, err = untyped.Load(ctx, im.db)
	for i := 0; err == nil && i < len(names); i++ {
		im.targets[names[i]].Entity, err = im.catalog.Find(names[i])
	}
	return err
}

func (im *importer) write(ctx context.Context) error {
	loaders := map[string]*untyped.Loader{}
	for name, t := range im.targets {
		l, err := t.NewLoader(ctx, t.tally, t.keys)
		if err != nil {
			return err
		}
		l.Replace = im.Replace
		l.Resumed = im.resumed
		l.Committed = func(changes, found []untyped.Change) error { return im.committed(ctx, t, changes, found) }
		l.Reject = func(line int, err error) error { return im.reject(atLine(line, err)) }
		loaders[name] = l
	}
	for _, b := range im.input.blocks {
		if err := im.writeBlock(ctx, loaders[b.entity], b); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) writeBlock(ctx context.Context, l *untyped.Loader, b block) error {
	documents, err := im.incoming(b)
	if err != nil {
		return err
	}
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
	rows, err := im.input.read(b)
	documents := make([]untyped.Incoming, len(rows))
	for i, r := range rows {
		documents[i] = untyped.Incoming{Document: r.Document, Line: r.line}
	}
	return documents, err
}

func (im *importer) committed(ctx context.Context, t *target, changes, found []untyped.Change) error {
	if err := im.journal.addChanges(t.Name, changes); err != nil {
		_, failed := t.Undo(context.WithoutCancel(ctx), changes)
		return errors.Join(err, failed)
	}
	if err := im.found.addChanges(t.Name, found); err != nil {
		return err
	}
	im.Earlier += len(found)
	im.Imported += len(changes) + len(found)
	im.Progress("written", len(changes)+len(found))
	return im.heartbeat(ctx)
}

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
		if line, err := t.CheckRefs(ctx, changes); line > 0 {
			return atLine(line, err)
		} else if err != nil {
			return err
		}
		im.Progress("checked", len(changes))
		if err := im.heartbeat(ctx); err != nil {
			return err
		}
	}
	return nil
}
