package dump

import (
	"context"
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
	// InProgram says that the DB is that of a running program, which goes on writing.
	InProgram bool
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

// importer is one run of an import.
type importer struct {
	Options
	Result
	source  Source
	db      *core.DB
	catalog untyped.Catalog
	targets map[string]*target

	// input has the validated records.
	input *spool
	// journal has the changes of each commit, to check their references and to undo them.
	journal *spool
	// found has the keys of an interrupted run's records, to check their references too.
	found *spool

	// unfinished is the imports that the store had at the start.
	unfinished []*untyped.ImportState
	// state is nil until it is in the store, and saved is when it last went there.
	state *untyped.ImportState
	saved time.Time
	// resumed says that this run finishes an interrupted one.
	resumed bool

	// current is the entity whose records are being read.
	current *target
	// inExport says that an export has begun and not ended. The input may have several.
	inExport  bool
	sawExport bool
	// steps is of the export under way, and exports has those that are checked.
	steps   *exportSteps
	exports []*migration.Migrated
	scratch []byte
}

// Import is [ImportFrom] for an export, or for JSON records of Options.Entity.
func Import(ctx context.Context, db *core.DB, r io.Reader, opts Options) (Result, error) {
	return ImportFrom(ctx, db, jsonSource{r}, opts)
}

// ImportFrom reads all of a source and then writes it, in batches. On a store that one process owns,
// nothing else may write meanwhile, unless Options.InProgram is set.
//
// If writing fails or ctx ends, it takes back the records that it wrote, though not the
// schemas and migration steps. If it cannot, or is killed, the next Import of the same
// input finishes it, and one of other input into its entities is ErrUnfinished.
func ImportFrom(ctx context.Context, db *core.DB, source Source, opts Options) (Result, error) {
	im, err := newImporter(db, source, opts)
	if err != nil {
		return Result{}, err
	}
	defer im.close()
	if err := im.run(ctx); err != nil {
		return Result{}, fmt.Errorf("%w\n%w", err, im.takeBack(context.WithoutCancel(ctx), err))
	}
	if err := im.forget(context.WithoutCancel(ctx)); err != nil {
		return Result{}, fmt.Errorf("%w\nall records are imported: run the import again only if the store still lists it as unfinished", err)
	}
	return im.Result, nil
}

// newImporter returns one that the caller must close.
func newImporter(db *core.DB, source Source, opts Options) (_ *importer, err error) {
	im := &importer{Options: opts, source: source, db: db, targets: map[string]*target{}}
	if im.Progress == nil {
		im.Progress = func(string, int) {}
	}
	if im.Input == nil {
		im.Input = new(jsondoc.Input)
	}
	for _, s := range []**spool{&im.input, &im.journal, &im.found} {
		*s, err = newSpool()
		if err != nil {
			im.close()
			return nil, err
		}
	}
	return im, nil
}

func (im *importer) close() {
	for _, s := range []*spool{im.input, im.journal, im.found} {
		if s != nil {
			s.close()
		}
	}
}

// read checks all of the source and holds it back. It writes nothing to the store.
func (im *importer) read(ctx context.Context) (digest string, err error) {
	if err := im.readStore(ctx); err != nil {
		return "", err
	}
	digest, err = im.source.Read(ctx, &Sink{im})
	if err != nil {
		return "", err
	}
	return digest, im.startBlock(nil)
}

func (im *importer) run(ctx context.Context) error {
	digest, err := im.read(ctx)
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

// readStore loads what the import must know of the store before it reads the input.
func (im *importer) readStore(ctx context.Context) (err error) {
	im.catalog, err = untyped.Load(ctx, im.db)
	if err != nil {
		return err
	}
	im.unfinished, err = untyped.Imports(ctx, im.db)
	return err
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

// declare adds the drafts to the catalog, and gives each target its entity as now stored.
func (im *importer) declare(ctx context.Context) (err error) {
	names := slices.Sorted(maps.Keys(im.targets))
	for _, name := range names {
		if t := im.targets[name]; t.draft {
			if err := t.Declare(ctx); err != nil {
				return err
			}
			t.declared = true
		}
	}
	im.catalog, err = untyped.Load(ctx, im.db)
	if err != nil {
		return err
	}
	for _, name := range names {
		e, err := im.catalog.Find(name)
		if err != nil {
			return err
		}
		im.targets[name].Entity = e
	}
	return nil
}
