package table

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// sampleRows is how many rows decide the delimiter and the header.
const sampleRows = 200

// sample is the first rows that are not blank.
type sample []Row

// takeSample also returns the error that ended the sample early, if any.
func takeSample(text io.Reader, d dialect, fromLine int) (rows sample, err error) {
	s := newSplitter(text, d)
	for err == nil && len(rows) < sampleRows {
		var b batch
		err = s.fill(&b)
		for _, row := range b.rows {
			if row.Line >= fromLine && !isBlank(row.Cells) && len(rows) < sampleRows {
				rows = append(rows, row)
			}
		}
		if len(rows) > 1 && len(s.rest) > batchBytes { // with a wrong delimiter, a quote may never close
			break
		}
	}
	if errors.Is(err, io.EOF) || len(rows) == sampleRows {
		return rows, nil
	}
	return rows, err
}

// usual returns the most common size of the rows, the greatest of several, and how many have it.
func (rows sample) usual(size func([]Cell) int) (usual, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		n := size(row.Cells)
		counts[n]++
		if counts[n] > count || counts[n] == count && n > usual {
			usual = n
			count = counts[n]
		}
	}
	return usual, count
}

func width(cells []Cell) int { return len(cells) }

// score says how much the rows look like a table of several columns. It is 0 if they do not.
func (rows sample) score() int {
	single := func(row Row) bool { return len(row.Cells) == 1 }
	first := slices.IndexFunc(rows, func(row Row) bool { return !single(row) })
	if first < 0 {
		return 0
	}
	divided := slices.DeleteFunc(slices.Clone(rows), single)
	if first > 0 && (len(divided) < 2 || 2*len(divided) <= len(rows)-first) {
		return 0
	}
	_, alike := divided.usual(width)
	return len(divided) + alike
}

// declaredDelimiter returns that of a first line such as sep=; which Excel reads, or 0.
func declaredDelimiter(text io.Reader) byte {
	head := make([]byte, len("sep=;\n"))
	_, _ = io.ReadFull(text, head) // the sample meets the same error
	if !bytes.EqualFold(head[:4], []byte("sep=")) || head[5] != '\n' && head[5] != '\r' {
		return 0
	}
	return head[4]
}

// findDelimiter returns the delimiter that divides the rows best, or Options.Usual for one column.
func (t *Table) findDelimiter(fromLine int) (byte, error) {
	best := t.opts.Usual
	bestScore := 0
	var rival byte
	var line int
	for _, delimiter := range []byte(",;\t|") {
		// An error only shortens the sample. If the delimiter is chosen, it is met again.
		rows, _ := takeSample(t.open(), dialect{delimiter: delimiter, noQuotes: t.opts.NoQuotes}, fromLine)
		score := rows.score()
		switch {
		case score > bestScore:
			best = delimiter
			bestScore = score
			rival = 0
		case score > 0 && score == bestScore:
			rival = delimiter
			line = rows[0].Line
		}
	}
	switch {
	case rival == 0:
		return best, nil
	case t.opts.Usual == '\t' && (best == '\t' || rival == '\t'):
		return '\t', nil
	}
	return 0, atLine(line, "the delimiter is ambiguous, since both %q and %q divide the rows evenly: name it with --delimiter", best, rival)
}
