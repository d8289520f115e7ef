package sqlitefile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Source is an SQLite database as a [dump.Source]. It creates an entity for each table.
type Source struct {
	Path string
	// Tables, unless it is empty, names the only ones to import. They may be views and
	// virtual tables too. SkipTables names some to leave out.
	Tables, SkipTables []string
	// Zone is that of the times that have no offset. nil is UTC, in which SQLite writes them.
	Zone *time.Location

	plan *plan
}

// Read implements [dump.Source]. It has ended its transaction by the time it returns.
func (s *Source) Read(ctx context.Context, sink *dump.Sink) (digest string, err error) {
	file, err := openSnapshot(ctx, s.Path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", s.Path, explain(err))
	}
	defer file.close()
	s.plan = &plan{
		snapshot: file,
		zone:     cmp.Or(s.Zone, time.UTC),
		maxKey:   sink.MaxKey(),
		progress: func(rows int) { sink.Progress("surveyed", rows) },
	}
	digest, err = s.read(ctx, sink)
	if ctx.Err() != nil { // SQLite has its own words for that
		return "", ctx.Err()
	}
	if changed := file.checkUnchanged(); changed != nil {
		return "", fmt.Errorf("%s: %w", s.Path, changed)
	}
	return digest, err
}

func (s *Source) read(ctx context.Context, sink *dump.Sink) (digest string, _ error) {
	if err := s.pickTables(ctx); err != nil {
		return "", fmt.Errorf("%s: %w", s.Path, explain(err))
	}
	if err := s.plan.decide(ctx); err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, t := range s.plan.tables {
		if err := json.NewEncoder(hash).Encode(t.entity); err != nil {
			return "", err
		}
		if err := sink.Create(ctx, t.entity); err != nil {
			return "", err
		}
	}
	for _, t := range s.plan.tables {
		if err := s.plan.readRows(ctx, t, sink, hash); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Place implements [dump.Source].
func (s *Source) Place(entity string, row int) string {
	t := s.plan.tables[slices.IndexFunc(s.plan.tables, func(t *table) bool { return t.entity.Name == entity })]
	return fmt.Sprintf("%s %s, row %d", t.kind, t.name, row)
}

const storeAdvice = "to move its records, run kvmap copy DESTINATION --store sqlite:"

// pickTables chooses the tables to import, and says why not the others.
func (s *Source) pickTables(ctx context.Context) error {
	all, err := s.plan.readTables(ctx)
	if err != nil {
		return err
	}
	isApplications := func(t *table) bool { return t.kind != storeTable }
	if len(all) > 0 && !slices.ContainsFunc(all, isApplications) {
		return errs.New(errs.ErrInvalid, "this is a kvmap store: %s%s", storeAdvice, s.Path)
	}
	var names []string
	for _, t := range all {
		names = append(names, t.name)
	}
	for _, name := range slices.Concat(s.Tables, s.SkipTables) {
		if findTable(all, name) == nil {
			return errs.New(errs.ErrNotFound, "there is no table %q%s", name, shape.Suggest(name, names))
		}
	}
	for _, t := range all {
		if why := s.whyNotPicked(t); why != "" {
			s.plan.leftOut = append(s.plan.leftOut, Omission{What: t.kind + " " + t.name, Why: why})
			s.plan.listTriggers(t)
			continue
		}
		s.plan.tables = append(s.plan.tables, t)
	}
	if len(s.plan.tables) == 0 {
		return errs.New(errs.ErrInvalid, "there is no table to import: for the rows of a view or a virtual table, name it with --table")
	}
	return nil
}

func (s *Source) whyNotPicked(t *table) string {
	isThis := func(name string) bool { return sameName(name, t.name) }
	switch {
	case t.kind == storeTable:
		return "these are a kvmap store: " + storeAdvice + s.Path
	case slices.ContainsFunc(s.SkipTables, isThis):
		return "left out by --skip-table"
	case slices.ContainsFunc(s.Tables, isThis):
		return ""
	case t.kind == view:
		return "kvmap has no views: --table imports the rows that one has now"
	case t.kind != plainTable:
		return "only an SQLite module gives these their meaning: --table imports the rows of one"
	case len(s.Tables) > 0:
		return "not named by --table"
	}
	return ""
}

// readRows gives a table's rows to the sink as documents, and writes those to hash.
func (p *plan) readRows(ctx context.Context, t *table, sink *dump.Sink, hash io.Writer) error {
	if _, err := sink.Begin(t.entity.Name); err != nil {
		return err
	}
	if t.entity.Auto {
		sink.RaiseCounter(uint64(t.counter))
	}
	members := t.members()
	from := t.from("t")
	var expressions []string
	for _, m := range members {
		from += m.join
		for _, c := range m.columns {
			expressions = append(expressions, c.read(m.alias))
		}
	}

	var document []byte
	var refusal error // the sink's, which names the row
	number := 0
	err := p.eachRow(ctx, expressions, from, func(row []value) (err error) {
		number++
		document, err = p.appendDocument(document[:0], members, row)
		if err != nil {
			refusal = sink.Reject(number, err)
			return refusal
		}
		_, _ = hash.Write(document) // a hash never fails
		refusal = sink.Add(document, number)
		return refusal
	})
	if err != nil && !errors.Is(err, refusal) {
		return t.fail(err)
	}
	return err
}

// appendDocument takes a row that has the values of each member's columns.
func (p *plan) appendDocument(dst []byte, members []member, row []value) (_ []byte, err error) {
	dst = msgp.AppendMapHeader(dst, uint32(len(members)))
	for _, m := range members {
		dst = msgp.AppendString(dst, m.Name)
		dst, err = p.appendMember(dst, m.columns, row[:len(m.columns)])
		if err != nil {
			return nil, errs.InField(m.Name, err)
		}
		row = row[len(m.columns):]
	}
	return dst, nil
}

// appendMember appends one value, or the struct of a key. A key has no NULL, so one is a
// reference to nothing.
func (p *plan) appendMember(dst []byte, columns []*column, values []value) (_ []byte, err error) {
	if len(columns) == 1 || values[0] == nil {
		return columns[0].appendValue(dst, values[0], p.zone)
	}
	dst = msgp.AppendMapHeader(dst, uint32(len(columns)))
	for i, c := range columns {
		dst = msgp.AppendString(dst, c.field)
		dst, err = c.appendValue(dst, values[i], p.zone)
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}
