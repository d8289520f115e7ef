package table

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/spelling"
)

// extent is how many cells a row has, without the empty ones at its end.
func extent(cells []Cell) int {
	n := len(cells)
	for n > 0 && len(spelling.Trim(cells[n-1].Text)) == 0 {
		n--
	}
	return n
}

// isBlank reports whether a row is empty, or only a rule such as ---,---.
func isBlank(cells []Cell) bool {
	const minRule = 3 // a shorter one is a missing value
	longest := 0
	for _, cell := range cells {
		text := spelling.Trim(cell.Text)
		if len(text) > 0 && !isRule(text) {
			return false
		}
		longest = max(longest, len(text))
	}
	return longest == 0 || longest >= minRule && len(cells) > 1
}

func isRule(text []byte) bool {
	return (text[0] == '-' || text[0] == '=') && bytes.Count(text, text[:1]) == len(text)
}

// findHeader returns the index of the header among the rows. Titles and notes may come before it.
func (rows sample) findHeader(firstLineKnown bool) (int, error) {
	usualWidth, _ := rows.usual(width)
	usualExtent, _ := rows.usual(extent)
	header := slices.IndexFunc(rows, func(row Row) bool {
		n := extent(row.Cells)
		if bytes.HasPrefix(row.Cells[0].Text, []byte("#")) && len(row.Cells) != usualWidth {
			return false
		}
		return n >= usualExtent || n > 2 && len(row.Cells) >= usualWidth
	})
	if header < 0 {
		return 0, nil
	}
	for header > 0 && rows[header:].beginsWithData() && len(rows[header-1].Cells) >= usualWidth {
		header-- // to a row whose last cells are empty
	}
	if err := rows.checkHeader(header); err != nil || firstLineKnown {
		return header, err
	}
	return header, rows.checkOneHeader(header)
}

// checkHeader returns an error if another reading of the first rows is likely too.
func (rows sample) checkHeader(header int) error {
	line := rows[header].Line
	if rows[header:].beginsWithData() {
		return errLikeRecord(line)
	}
	if header > 0 {
		above := rows[header-1]
		n := extent(above.Cells)
		if n > 1 && n == extent(rows[header].Cells)-1 && above.Line == line-1 && !rows[header:].beginsWithNames() {
			return atLine(above.Line, "it is unclear whether this is the header, since it has a cell less than the rows below it: "+
				"give --header-line %d or --header-line %d", above.Line, line)
		}
	}
	return nil
}

func errLikeRecord(line int) error {
	return atLine(line, "it is unclear whether this is the header, since it looks like the rows below it: "+
		"give --header-line %d if it is, or else --no-header, the header's line or another --delimiter", line)
}

// checkOneHeader returns an error if a row of units, or the true header, seems to follow the header.
func (rows sample) checkOneHeader(header int) error {
	const maxNotes = 10
	line := rows[header].Line
	for i := header + 1; i < min(header+maxNotes, len(rows)-2); i++ {
		followsGap := rows[i].Line > rows[i-1].Line+1
		if (i == header+1 || followsGap) && rows[i:].beginsWithNames() && !sameCells(rows[i].Cells, rows[header].Cells) {
			return atLine(rows[i].Line, "this looks like a second header, with words above numbers or dates: give --header-line %d if it is "+
				"the header, --header-line %d if it is a record, or --first-line %d to leave it out", rows[i].Line, line, rows[i+1].Line)
		}
	}
	return nil
}

// beginsWithData reports whether the first row has numbers or dates wherever the others do.
func (rows sample) beginsWithData() bool {
	typed, words := rows.aboveTypedColumns()
	return typed > 0 && words == 0
}

// beginsWithNames reports whether the first row has words wherever the others have numbers or dates.
func (rows sample) beginsWithNames() bool {
	typed, words := rows.aboveTypedColumns()
	return typed == 0 && words > 0
}

// aboveTypedColumns counts the first row's cells above columns of numbers or dates, by what they are.
func (rows sample) aboveTypedColumns() (typed, words int) {
	for column, cell := range rows[0].Cells {
		text := spelling.Trim(cell.Text)
		switch {
		case len(text) == 0 || spelling.IsPlaceholder(text) || !rows[1:].isTyped(column):
		case spelling.IsTyped(text) || spelling.IsInfinity(text):
			typed++
		default:
			words++
		}
	}
	return typed, words
}

// isTyped reports whether a column has values, and none of them is text.
func (rows sample) isTyped(column int) bool {
	found := false
	for _, row := range rows {
		if column >= len(row.Cells) {
			continue
		}
		text := spelling.Trim(row.Cells[column].Text)
		if len(text) == 0 || spelling.IsPlaceholder(text) {
			continue
		}
		if !spelling.IsTyped(text) {
			return false
		}
		found = true
	}
	return found
}

func sameCells(a, b []Cell) bool {
	return slices.EqualFunc(a, b, func(x, y Cell) bool { return bytes.Equal(withoutByteOrderMark(x.Text), y.Text) })
}

// withoutByteOrderMark is for the first cell of a file that was joined to another. The mark hides its quotes.
func withoutByteOrderMark(text []byte) []byte {
	if rest, found := bytes.CutPrefix(text, []byte("\ufeff")); found {
		return bytes.Trim(rest, `"`)
	}
	return text
}

// isPadded reports whether a space follows each delimiter of a row.
func isPadded(cells []Cell) bool {
	return len(cells) > 1 && !slices.ContainsFunc(cells[1:], func(c Cell) bool { return c.Quoted || !bytes.HasPrefix(c.Text, []byte(" ")) })
}

// allQuoted reports whether the program that wrote the rows puts every cell in quotes.
func (rows sample) allQuoted() bool {
	return !slices.ContainsFunc(rows, func(row Row) bool {
		return slices.ContainsFunc(row.Cells, func(c Cell) bool { return !c.Quoted })
	})
}
