package dump

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/kvmap/kvmap/internal/engine/untyped"
)

// spool keeps blocks of rows in a temporary file, to be read in any order. It
// holds in memory only where each block is.
type spool struct {
	file   *tempFile
	blocks []block
	// open is the rows of the block that is being made.
	open []byte
	// openRows counts them.
	openRows int
}

// block is rows of one entity.
type block struct {
	entity string
	offset int64
	size   int
	rows   int
}

// row is a record, or a change: a key with the old value and a checksum.
type row struct {
	untyped.Document
	line int
	sum  uint32
}

func newSpool() (*spool, error) {
	file, err := newTempFile()
	if err != nil {
		return nil, err
	}
	return &spool{file: file}, nil
}

func (s *spool) close() { s.file.close() }

// Drain reads r to its end, into a temporary file, and gives that to use.
func Drain(r io.Reader, use func(*io.SectionReader) error) error {
	s, err := newSpool()
	if err != nil {
		return err
	}
	defer s.close()
	size, err := io.Copy(s.file, r)
	if err != nil {
		return fmt.Errorf("%w\nnothing was imported", err)
	}
	return use(io.NewSectionReader(s.file, 0, size))
}

// addChanges makes a block of changes.
func (s *spool) addChanges(entity string, changes []untyped.Change) error {
	for _, c := range changes {
		s.add(row{Document: untyped.Document{Key: c.Key, Value: c.Old}, line: c.Line, sum: c.Sum})
	}
	return s.endBlock(entity)
}

// changes returns a block that addChanges made.
func (s *spool) changes(b block) ([]untyped.Change, error) {
	changes := make([]untyped.Change, 0, b.rows)
	err := s.read(b, make([]byte, b.size), func(r row) {
		changes = append(changes, untyped.Change{Key: r.Key, Old: r.Value, Sum: r.sum, Line: r.line})
	})
	return changes, err
}

func (s *spool) add(r row) {
	s.openRows++
	s.open = binary.AppendUvarint(s.open, uint64(r.line))
	s.open = binary.AppendUvarint(s.open, uint64(r.sum))
	s.open = binary.AppendUvarint(s.open, uint64(len(r.Key)))
	s.open = append(s.open, r.Key...)
	s.open = binary.AppendUvarint(s.open, uint64(len(r.Value)))
	s.open = append(s.open, r.Value...)
}

// endBlock makes a block of the rows that were added since the last.
func (s *spool) endBlock(entity string) error {
	if len(s.open) == 0 {
		return nil
	}
	offset := s.file.size
	if _, err := s.file.Write(s.open); err != nil {
		return fmt.Errorf("%w: make room, or name another folder for temporary files in TMPDIR", err)
	}
	s.blocks = append(s.blocks, block{entity: entity, offset: offset, size: len(s.open), rows: s.openRows})
	s.openRows = 0
	s.open = s.open[:0]
	return nil
}

// read fills data, which has a block's size, and visits the rows in it. An empty key or value is nil.
func (s *spool) read(b block, data []byte, visit func(row)) error {
	if _, err := s.file.ReadAt(data, b.offset); err != nil {
		return err
	}
	number := func() uint64 {
		v, n := binary.Uvarint(data)
		data = data[n:]
		return v
	}
	part := func() (p []byte) {
		if n := number(); n > 0 {
			p = data[:n:n]
			data = data[n:]
		}
		return p
	}
	for len(data) > 0 {
		var r row
		r.line = int(number())
		r.sum = uint32(number())
		r.Key = part()
		r.Value = part()
		visit(r)
	}
	return nil
}
