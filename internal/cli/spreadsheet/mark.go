package spreadsheet

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// mark goes before text that a spreadsheet would otherwise evaluate or convert.
const mark = '\''

// escapePrefix begins the JSON that stands for text which is not UTF-8.
const escapePrefix = `{"$bytes"`

// Unmark takes off the apostrophe that a [Format] puts before text. It leaves alone one
// that a Format would not have written, as in 'tis.
func Unmark(cell []byte) (text []byte, marked bool) {
	if len(cell) == 0 || cell[0] != mark || !needsMark(cell[1:]) {
		return cell, false
	}
	return cell[1:], true
}

// needsMark looks past any apostrophes, so that text which already seems marked gets one more.
func needsMark(text []byte) bool {
	for len(text) > 0 && text[0] == mark {
		text = text[1:]
	}
	if len(text) == 0 {
		return false
	}
	return startsFormula(text) || isConverted(text) || isBool(text) || bytes.HasPrefix(text, []byte(escapePrefix))
}

func startsFormula(text []byte) bool {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch r {
		case '=', '+', '-', '@', '＝', '＋', '－', '＠':
			return true
		}
		if unicode.IsControl(r) {
			return true
		}
		if !unicode.IsSpace(r) {
			return false
		}
		text = text[size:]
	}
	return false
}

// longestWord is the length of the longest word that may be part of a value.
const longestWord = len("september")

// isValueWord reports whether some ASCII letters may be part of a number, a date or a time.
func isValueWord(word []byte) bool {
	if len(word) > longestWord {
		return false
	}
	var lower [longestWord]byte
	for i, c := range word {
		lower[i] = c | ('a' - 'A')
	}
	switch string(lower[:len(word)]) {
	case "e", "t", "z", "a", "p", "am", "pm",
		"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "sept", "oct", "nov", "dec",
		"january", "february", "march", "april", "june", "july", "august", "september", "october", "november", "december":
		return true
	}
	return false
}

func isBool(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) <= len("false") && (bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")))
}

// isConverted reports whether a spreadsheet may take text for a number, a date or a time.
// That depends on the reader's locale, so it holds for all digits with punctuation.
func isConverted(text []byte) bool {
	hasDigit := false
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r >= '0' && r <= '9':
			hasDigit = true
		case isLetter(text[i]):
			size = wordLength(text[i:])
			isInitial := size == 1 && !hasDigit // as in E5, which is no exponent
			if isInitial || !isValueWord(text[i:i+size]) {
				return false
			}
		case !isValuePunctuation(r):
			return false
		}
		i += size
	}
	return hasDigit
}

func isLetter(c byte) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }

func wordLength(text []byte) int {
	for i, c := range text {
		if !isLetter(c) {
			return i
		}
	}
	return len(text)
}

func isValuePunctuation(r rune) bool {
	switch r {
	case ' ', '.', ',', ':', '/', '-', '+', '%', '(', ')', '$':
		return true
	}
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Sc, unicode.Zs)
}
