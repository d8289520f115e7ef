package infer

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxNameLength is in characters. It leaves room for a suffix within the limit of a name tag.
const maxNameLength = 190

// FieldNames returns a distinct stored name for each header, which a name tag can declare.
// A header that is such a name stays as it is, unless an earlier one is the same.
func FieldNames(headers []string) []string {
	names := make([]string, len(headers))
	taken := map[string]bool{}
	for i, header := range headers {
		if header != "" && header == FieldName(header) && !taken[header] {
			names[i] = header
			taken[header] = true
		}
	}
	for i, header := range headers {
		if names[i] != "" {
			continue
		}
		base := FieldName(header)
		if base == "" {
			base = fmt.Sprint("column", i+1)
		}
		names[i] = base
		for n := 2; taken[names[i]]; n++ {
			names[i] = fmt.Sprint(base, "_", n)
		}
		taken[names[i]] = true
	}
	return names
}

// FieldName joins the words of a header with underscores: "Price (EUR)" becomes Price_EUR.
// It is empty if the header has no word.
func FieldName(header string) string {
	words := strings.FieldsFunc(norm.NFC.String(header), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' && r != '-'
	})
	name := []rune(strings.Join(words, "_"))
	return string(name[:min(len(name), maxNameLength)])
}
