package report

import (
	"encoding/binary"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// A row is a series of cells. A cell is one value in msgpack, after its length.
const cellHeader = 4

func appendCell(row, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(row, uint32(len(value))), value...)
}

func cutCell(row []byte) (value, rest []byte) {
	end := cellHeader + int(binary.LittleEndian.Uint32(row))
	return row[cellHeader:end], row[end:]
}

// cutCells fills cells with the first values of a row, and returns the rest of it.
func cutCells(cells [][]byte, row []byte) []byte {
	for i := range cells {
		cells[i], row = cutCell(row)
	}
	return row
}

// input is what a report reads of one entity's records. A record's row has a cell for each
// path, and then one for the ref field of each join. Resolving a join replaces that cell
// with the row of the related record.
type input struct {
	paths []*doc.Path
	joins []*joinedInput
}

// joinedInput is what a report reads through a join.
type joinedInput struct {
	Join
	input
}

func (in *input) pathIndex(p *doc.Path) int { return slices.IndexFunc(in.paths, p.SameValues) }

func (in *input) joinIndex(j Join) int {
	return slices.IndexFunc(in.joins, func(other *joinedInput) bool { return other.Name == j.Name })
}

// add has the input read a field, unless it already does.
func (in *input) add(f Field) {
	for _, j := range f.Joins {
		if in.joinIndex(j) < 0 {
			in.joins = append(in.joins, &joinedInput{Join: j})
		}
		in = &in.joins[in.joinIndex(j)].input
	}
	if in.pathIndex(f.Path) < 0 {
		in.paths = append(in.paths, f.Path)
	}
}

// cellOf returns the place of a field in a resolved row, once all fields have been added.
func (in *input) cellOf(f Field) int {
	cell := 0
	for _, j := range f.Joins {
		i := in.joinIndex(j)
		cell += len(in.paths)
		for _, earlier := range in.joins[:i] {
			cell += earlier.width()
		}
		in = &in.joins[i].input
	}
	return cell + in.pathIndex(f.Path)
}

// width returns the number of cells in a resolved row.
func (in *input) width() int {
	n := len(in.paths)
	for _, j := range in.joins {
		n += j.width()
	}
	return n
}

// fields returns the path of each cell in a row that is not resolved.
func (in *input) fields() []*doc.Path {
	fields := slices.Clone(in.paths)
	for _, j := range in.joins {
		fields = append(fields, j.Ref)
	}
	return fields
}

// appendRow appends a cell for each of a document's values at some paths.
func appendRow(row []byte, paths []*doc.Path, document []byte) ([]byte, error) {
	for _, p := range paths {
		value, err := p.Value(document)
		if err != nil {
			return nil, err
		}
		value, _, err = doc.Split(value)
		if err != nil {
			return nil, errs.InField(p.Name, err)
		}
		row = appendCell(row, value)
	}
	return row, nil
}
