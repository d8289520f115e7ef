package table

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/spelling"
)

// checkTextHeader is for a first row that no column of numbers or dates shows to be the
// header. It returns an error if the row has a sign of being a title or a record.
func (rows sample) checkTextHeader() error {
	if len(rows) < 2 {
		return nil
	}
	line := rows[0].Line
	if rows.beginsWithTitle() {
		return atLine(line, "it is unclear whether this is the header or a title: give --header-line %d or --header-line %d", line, rows[1].Line)
	}
	for _, row := range rows[1:] {
		isHeaderAgain := len(row.Cells) > 1 && sameCells(row.Cells, rows[0].Cells)
		if !isHeaderAgain && haveAlikeCells(rows[0].Cells, row.Cells) {
			return errLikeRecord(line)
		}
	}
	return nil
}

// beginsWithTitle reports whether the first row is a comment, or one cell that an empty line sets apart.
func (rows sample) beginsWithTitle() bool {
	first := rows[0]
	if bytes.HasPrefix(first.Cells[0].Text, []byte("# ")) {
		return true
	}
	return len(rows) > 2 && extent(first.Cells) == 1 && rows[1].Line-first.Line > rows[2].Line-rows[1].Line
}

// valuePatterns match what values have and names rarely do: an e-mail address, a URL, and a digit at the start.
var valuePatterns = []*regexp.Regexp{
	regexp.MustCompile(`\w@\w`),
	regexp.MustCompile(`^\w+://`),
	regexp.MustCompile(`^[+(]?\d`),
}

// haveAlikeCells reports whether two rows have the same text, or the same sort of value, in some column.
func haveAlikeCells(a, b []Cell) bool {
	for column := range min(len(a), len(b)) {
		x := spelling.Trim(a[column].Text)
		y := spelling.Trim(b[column].Text)
		matchesBoth := func(pattern *regexp.Regexp) bool { return pattern.Match(x) && pattern.Match(y) }
		if len(x) > 0 && bytes.Equal(x, y) || slices.ContainsFunc(valuePatterns, matchesBoth) {
			return true
		}
	}
	return false
}
