package table

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/spelling"
)

// totalWords are what spreadsheets put before sums, in lower case.
var totalWords = []string{
	"total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "gesamtergebnis", "total général", "somme",
	"total general", "total geral", "totale", "totale complessivo", "totaal", "eindtotaal", "totalt", "summa", "suma", "razem",
	"celkem", "součet", "spolu", "összesen", "yhteensä", "toplam", "итого", "всего", "合計", "合计", "总计",
}

// isTotal reports whether a row begins with one of totalWords.
func isTotal(cells []Cell) bool {
	for _, cell := range cells {
		text := bytes.TrimSuffix(spelling.Trim(cell.Text), []byte(":"))
		if len(text) > 0 {
			return slices.Contains(totalWords, string(bytes.ToLower(text)))
		}
	}
	return false
}
