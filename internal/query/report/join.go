package report

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// Join leads from a record to the one that a field of it refers to.
type Join struct {
	// Name tells it from the other joins of its entity.
	Name string
	// Ref finds the field, which holds one key.
	Ref *doc.Path
	// AppendKey appends the encoded key for a value of that field, or nothing if it names no record.
	AppendKey func(dst, value []byte) ([]byte, error)
	// Get visits the documents of those related records that exist, in one request.
	Get func(ctx context.Context, keys [][]byte, visit func(i int, document []byte) error) error
}

// resolve replaces the ref cells of rows with the cells of the related records. It makes
// one request for each join.
func (in *input) resolve(ctx context.Context, rows [][]byte) error {
	if len(in.joins) == 0 {
		return nil
	}
	cells := make([][]byte, len(in.paths)+len(in.joins))
	refs := make([][]byte, len(rows))
	related := make([][][]byte, len(in.joins))
	for j, join := range in.joins {
		for i, row := range rows {
			cutCells(cells, row)
			refs[i] = cells[len(in.paths)+j]
		}
		found, err := join.fetch(ctx, refs)
		if err != nil {
			return err
		}
		related[j] = found
	}

	var buffer []byte
	for i, row := range rows {
		start := len(buffer)
		refCells := cutCells(cells[:len(in.paths)], row)
		buffer = append(buffer, row[:len(row)-len(refCells)]...)
		for j := range in.joins {
			buffer = append(buffer, related[j][i]...)
		}
		rows[i] = buffer[start:]
	}
	return nil
}

// fetch returns a resolved row for each value of the ref field. Where there is no
// related record, every cell of it is nil.
func (j *joinedInput) fetch(ctx context.Context, refs [][]byte) ([][]byte, error) {
	keys, keyOf, err := j.distinctKeys(refs)
	if err != nil {
		return nil, err
	}
	found, err := j.read(ctx, keys)
	if err != nil {
		return nil, err
	}
	missing := bytes.Repeat(appendCell(nil, doc.Nil), j.width())
	rows := make([][]byte, len(refs))
	for i, k := range keyOf {
		rows[i] = missing
		if k >= 0 && found[k] != nil {
			rows[i] = found[k]
		}
	}
	return rows, nil
}

// distinctKeys returns the keys that refs hold, and the place of each ref's among them, or -1.
func (j *joinedInput) distinctKeys(refs [][]byte) (keys [][]byte, keyOf []int, err error) {
	keyOf = make([]int, len(refs))
	places := map[string]int{"": -1}
	var key []byte
	for i, ref := range refs {
		key, err = j.AppendKey(key[:0], ref)
		if err != nil {
			return nil, nil, errs.InField(j.Ref.Name, err)
		}
		place, seen := places[string(key)]
		if !seen {
			place = len(keys)
			places[string(key)] = place
			keys = append(keys, bytes.Clone(key))
		}
		keyOf[i] = place
	}
	return keys, keyOf, nil
}

// read returns the resolved row of each key's record, or nil if it has none.
func (j *joinedInput) read(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	fields := j.fields()
	var rows [][]byte
	var places []int
	var buffer []byte
	err := j.Get(ctx, keys, func(i int, document []byte) (err error) {
		start := len(buffer)
		buffer, err = appendRow(buffer, fields, document)
		if err != nil {
			return err
		}
		rows = append(rows, buffer[start:])
		places = append(places, i)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := j.resolve(ctx, rows); err != nil {
		return nil, err
	}
	found := make([][]byte, len(keys))
	for i, place := range places {
		found[place] = rows[i]
	}
	return found, nil
}
