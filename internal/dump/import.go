package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/jsondoc"
)

// Options says how to import.
type Options struct {
	// Entity is the one that plain records are for. It is empty for an export.
	Entity string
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
}

type importer struct {
	Options
	Result
	db      *engine.DB
	catalog engine.Catalog
	targets map[string]*target
	// input has the vetted records, and journal the changes of each commit.
	input, journal *spool

	current             *target
	inExport, sawExport bool
	// declined is the entity of this export that the store does not take, and
	// declining says that the records under way are its.
	declined  string
	declining bool
	rows      int // in the open block of input
	scratch   []byte
}

// Import reads all of r and then writes it, in batches. If that fails or ctx ends,
// it takes back the records that it wrote, though not the schemas. On a store that
// one process owns, nothing else may write meanwhile.
func Import(ctx context.Context, db *engine.DB, r io.Reader, opts Options) (_ Result, err error) {
	im := &importer{Options: opts, db: db, targets: map[string]*target{}}
	if im.Progress == nil {
		im.Progress = func(string, int) {}
	}
	if im.Input == nil {
		im.Input = new(jsondoc.Input)
	}
	for _, s := range []**spool{&im.input, &im.journal} {
		if *s, err = newSpool(); err != nil {
			return Result{}, err
		}
		defer (*s).close()
	}
	if err = im.run(ctx, r); err == nil {
		return im.Result, nil
	}
	if failed := im.undo(context.WithoutCancel(ctx)); failed != nil {
		return Result{}, fmt.Errorf("%w\npart of the input stays imported, since taking it back failed too: %w", err, failed)
	}
	if errors.Is(err, errs.ErrUnknownOutcome) {
		return Result{}, fmt.Errorf("%w\nthat one batch may be imported, and nothing else is", err)
	}
	return Result{}, fmt.Errorf("%w\nnothing was imported", err)
}

func (im *importer) run(ctx context.Context, r io.Reader) (err error) {
	if im.catalog, err = im.db.Catalog(ctx); err != nil {
		return err
	}
	if im.Entity != "" {
		im.current = new(target)
		if im.current.Untyped, err = im.catalog.Find(im.Entity); err != nil {
			return err
		}
		im.targets[im.Entity] = im.current
	}
	if err := im.read(ctx, r); err != nil {
		return err
	}
	if im.Entity == "" && !im.sawExport {
		return errs.New(errs.ErrInvalid, "the input is empty")
	}
	if err := im.declare(ctx); err != nil {
		return err
	}
	if err := im.write(ctx); err != nil {
		return err
	}
	return im.checkRefs(ctx)
}

// reject returns the error of a bad record, or nil to go on without it.
func (im *importer) reject(err error) error {
	if im.Skip == nil {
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
	im.catalog, err = im.db.Catalog(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		im.targets[names[i]].Untyped, err = im.catalog.Find(names[i])
	}
	return err
}

func (im *importer) write(ctx context.Context) error {
	loaders := map[string]*engine.Loader{}
	for name, t := range im.targets {
		l, err := t.NewLoader(ctx, t.tally)
		if err != nil {
			return err
		}
		l.Replace, loaders[name] = im.Replace, l
		l.Committed = func(changes []engine.Change) error { return im.committed(ctx, t, changes) }
		l.Reject = func(line int, err error) error { return im.reject(atLine(line, err)) }
	}
	for _, b := range im.input.blocks {
		documents, err := im.incoming(b)
		if err == nil {
			err = loaders[b.entity].Load(ctx, documents)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) incoming(b block) ([]engine.Incoming, error) {
	rows, err := im.input.read(b)
	documents := make([]engine.Incoming, len(rows))
	for i, r := range rows {
		documents[i] = engine.Incoming{Document: r.Document, Line: r.line}
	}
	return documents, err
}

func (im *importer) committed(ctx context.Context, t *target, changes []engine.Change) error {
	for _, c := range changes {
		im.journal.add(row{engine.Document{Key: c.Key, Value: c.Old}, c.Line, c.Sum})
	}
	if err := im.journal.endBlock(t.Name); err != nil {
		return errors.Join(err, t.Undo(context.WithoutCancel(ctx), changes))
	}
	im.Imported += len(changes)
	im.Progress("written", len(changes))
	return nil
}

func (im *importer) checkRefs(ctx context.Context) error {
	for _, b := range im.journal.blocks {
		t := im.targets[b.entity]
		if !t.EnforcesRefs() {
			continue
		}
		changes, err := im.changes(b)
		if err != nil {
			return err
		}
		if line, err := t.CheckRefs(ctx, changes); line > 0 {
			return atLine(line, err)
		} else if err != nil {
			return err
		}
		im.Progress("checked", len(changes))
	}
	return nil
}

func (im *importer) undo(ctx context.Context) error {
	for _, b := range slices.Backward(im.journal.blocks) {
		changes, err := im.changes(b)
		if err == nil {
			err = im.targets[b.entity].Undo(ctx, changes)
		}
		if err != nil {
			return err
		}
		im.Progress("taken back", len(changes))
	}
	return nil
}

func (im *importer) changes(b block) ([]engine.Change, error) {
	rows, err := im.journal.read(b)
	changes := make([]engine.Change, len(rows))
	for i, r := range rows {
		changes[i] = engine.Change{Key: r.Key, Old: r.Value, Sum: r.sum, Line: r.line}
	}
	return changes, err
}
