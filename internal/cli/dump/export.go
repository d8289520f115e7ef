package dump

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/lines"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// Export writes the named entities, or else all, with their schemas. Each write holds whole lines.
//
// It reads one snapshot, catalog included. If the store has none, it returns ErrConflict,
// and leaves out the last line, when writes may have made the export impossible to import.
func Export(ctx context.Context, w io.Writer, all untyped.Catalog, names ...string) error {
	if len(all) == 0 {
		return export(ctx, w, all, names)
	}
	return all.DB().AtOneMoment(ctx, func(db *core.DB) error {
		current, err := untyped.Load(ctx, db)
		if err != nil {
			return err
		}
		return export(ctx, w, current, names)
	})
}

// CheckEncrypted refuses to export an encrypted entity, unless that is asked for and there are keys for it.
func CheckEncrypted(all untyped.Catalog, names []string, decrypt bool) error {
	entities, err := all.Choose(names)
	if err != nil {
		return err
	}
	for _, e := range entities {
		if e.Encrypted && !decrypt {
			return errs.InRecord(e.Name, nil, errs.New(errs.ErrInvalid,
				"it is encrypted, and an export is in clear: use backup, which keeps it encrypted, or add --decrypt"))
		}
		if err := e.CheckKeys(); err != nil {
			return err
		}
	}
	return nil
}

func export(ctx context.Context, w io.Writer, all untyped.Catalog, names []string) error {
	entities, err := all.Choose(names)
	if err != nil {
		return err
	}
	entities = withHistoryFirst(all, entities)
	if err := checkPages(ctx, entities); err != nil {
		return err
	}
	first, err := firstLine(ctx, all, entities)
	if err != nil {
		return err
	}
	if err := writeDirective(w, first); err != nil {
		return err
	}
	digests := newDigests(entities)
	for _, e := range entities {
		if err := writeRecords(ctx, w, e, digests); err != nil {
			return err
		}
	}
	if err := digests.requireUnchanged(ctx); err != nil {
		return err
	}
	return writeDirective(w, directive{Kind: kindEnd})
}

// withHistoryFirst adds the store's applied migration steps to the chosen entities.
// Without them, a new store would apply the steps to these records again.
func withHistoryFirst(all, chosen untyped.Catalog) untyped.Catalog {
	history, err := all.Find(entity.History)
	if err != nil { // no step was ever applied
		return chosen
	}
	chosen = slices.DeleteFunc(chosen, func(e *untyped.Entity) bool { return e == history })
	return slices.Insert(chosen, 0, history)
}

func checkPages(ctx context.Context, entities untyped.Catalog) error {
	if len(entities) == 0 {
		return nil
	}
	return integrity.CheckPages(ctx, entities.DB(), entities.Names())
}

func firstLine(ctx context.Context, all, chosen untyped.Catalog) (directive, error) {
	first := directive{Kind: kindBegin, Format: baseFormat}
	if len(all) == 0 {
		return first, nil
	}
	retired, err := migration.RetiredNames(ctx, all.DB())
	if err != nil {
		return directive{}, err
	}
	first.Retired = retired
	for _, e := range chosen {
		counter, err := e.Counter(ctx)
		if err != nil {
			return directive{}, errs.InRecord(e.Name, nil, err)
		}
		declared := untyped.Declaration(e.Entity)
		if declared.NeedsAdditionsFormat() {
			first.Format = max(first.Format, additionsFormat)
		}
		if declared.NeedsHistoryFormat() {
			first.Format = max(first.Format, historyFormat)
		}
		if declared.Encrypted || declared.Compressed {
			first.Format = encryptionFormat
		}
		first.Entities = append(first.Entities, schema{Entity: declared, Counter: counter})
	}
	return first, nil
}

func writeRecords(ctx context.Context, w io.Writer, e *untyped.Entity, digests digests) error {
	if err := writeDirective(w, directive{Kind: kindRecords, Entity: e.Name}); err != nil {
		return err
	}
	out := lines.NewWriter(w, func(dst []byte, d untyped.Document) ([]byte, error) { return appendRecord(dst, e, d) })
	err := e.Each(ctx, func(d untyped.Document) error {
		digests.add(e, d)
		return out.Add(d)
	})
	return cmp.Or(out.Flush(), err)
}

func appendRecord(dst []byte, e *untyped.Entity, d untyped.Document) ([]byte, error) {
	line, err := jsondoc.Append(dst, e.Type, d.Value)
	if errors.Is(err, errs.ErrInvalid) { // JSON cannot hold it
		return appendDirective(dst, directive{Kind: kindMsgpack, Document: d.Value})
	}
	if err != nil {
		return nil, e.Fail(d.Key, err)
	}
	return append(line, '\n'), nil
}

func appendDirective(dst []byte, d directive) ([]byte, error) {
	line, err := json.Marshal(d)
	if err != nil {
		return nil, err
	}
	return append(append(dst, line...), '\n'), nil
}

func writeDirective(w io.Writer, d directive) error {
	line, err := appendDirective(nil, d)
	if err != nil {
		return err
	}
	_, err = w.Write(line)
	return err
}
